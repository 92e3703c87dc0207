#include "tools/trace/formats.hpp"

#include <array>

namespace penstock::trace {
namespace {

constexpr std::string_view w3c_columns =
    "date=date|date-local ip=c-ip forwarded_for=x-forwarded-for|cs(X-Forwarded-For) method=cs-method "
    "path=cs-uri-stem|cs-uri "
    "query=cs-uri-query host=x-host-header|cs-host|cs(Host) status=sc-status user_agent=cs(User-Agent) "
    "referer=cs(Referer) duration=time-taken";

// A layout that extends another comes before it.
constexpr auto format_table = std::to_array<Format>({
    {.name = "Penstock access log",
     .layout =
         R"(client [time] "request" status _ "referer" "user_agent" decision= ? tenant= duration= model= )"
         R"(input_tokens= output_tokens= cached_input_tokens= cache_write_tokens= usd=)"},
    {.name = "ingress-nginx",
     .layout = R"(client [time] "request" status _ "referer" "user_agent" ... duration:0.000 [_])",
     .time_is_end = true},
    {.name = "Traefik",
     .layout = R"(client [time] "request" status _ "referer" "user_agent" _ "_" "_" duration:ms)",
     .duration_unit = TimeUnit::ms},
    {.name = "HAProxy",
     .layout = R"(ip:port [time] _ _ duration:timers status ... "request")",
     .duration_unit = TimeUnit::ms},
    {.name = "Istio",
     .layout =
         R"([time] "request" status ... "_" _ _ duration _ "forwarded_for" "user_agent" "_" "host" "_" )"
         R"(_ _ _ ip)",
     .duration_unit = TimeUnit::ms},
    {.name = "Envoy",
     .layout = R"([time] "request" status _ _ _ duration _ "forwarded_for" "user_agent" "_" "host")",
     .duration_unit = TimeUnit::ms},
    {.name = "AWS ALB",
     .layout = R"(end_time _ ip:port _ _ _ _ status _ _ _ "request" "user_agent" _ _ _ "_" "_" "_" _ time)"},
    {.name = "AWS ELB", .layout = R"(time _ ip:port _ _ duration _ status _ _ _ "request" ? "user_agent")"},
    {.name = "AWS S3",
     .layout = R"([time] ip _ _ _ _ request status _ _ _ duration _ referer user_agent ? _ _ _ _ _ host)",
     .duration_unit = TimeUnit::ms,
     .repeat_words = "REST.COPY.OBJECT_GET|REST.COPY.PART_GET"},
    {.name = "access log",
     .layout = R"(client [time] ... "request" status ? _ "referer" "user_agent" ... "forwarded_for")"},
    {.name = "access log", .layout = R"(client [time] "request")"},  // A line that is cut short.

    {.name = "Docker", .marks = "log stream", .columns = "message=log"},
    {.name = "journald", .marks = "__REALTIME_TIMESTAMP MESSAGE", .columns = "message=MESSAGE"},
    {.name = "Penstock access log", .marks = "time ip decision", .columns = "key=tenant"},
    // Only as CSV do they have `other_tags`.
    {.name = "Penstock call records",
     .marks = "time tenant usd other_tags",
     .columns = "key=tenant",
     .guards_text = true},
    {.name = "Penstock call records", .marks = "time tenant usd", .columns = "key=tenant"},
    {.name = "Caddy",
     .marks = "logger request.proto size",
     .columns = "key= ip=request.client_ip|request.remote_ip|request.remote_addr "
                "forwarded_for=request.headers.X-Forwarded-For user_agent=request.headers.User-Agent "
                "referer=request.headers.Referer",
     .time_is_end = true},
    // Caddy's error and debug lines repeat a request that its access log has too.
    {.name = "Caddy's other lines", .marks = "logger request.proto", .columns = "key= ip="},
    {.name = "Traefik",
     .marks = "StartUTC|StartLocal|DownstreamStatus",
     .columns =
         "time=StartUTC|StartLocal|time ip=ClientHost|ClientAddr forwarded_for=request_X-Forwarded-For "
         "path=RequestPath host=RequestHost status=DownstreamStatus user_agent=request_User-Agent "
         "referer=request_Referer",
     .duration_unit = TimeUnit::ns},
    {.name = "Envoy",
     .marks = "response_flags|upstream_cluster|downstream_remote_address",
     .columns = "time=start_time|@timestamp|timestamp|time ip=downstream_remote_address|client_ip "
                "path=path|x-envoy-origin-path host=authority|:authority status=response_code",
     .duration_unit = TimeUnit::ms},
    {.name = "Cloudflare",
     .marks = "EdgeStartTimestamp",
     .columns = "time=EdgeStartTimestamp end_time=EdgeEndTimestamp method=ClientRequestMethod "
                "path=ClientRequestURI|ClientRequestPath host=ClientRequestHost status=EdgeResponseStatus "
                "user_agent=ClientRequestUserAgent referer=ClientRequestReferer"},
    {.name = "nginx",
     .marks = "remote_addr time_local|time_iso8601|msec",
     .columns = "time=msec|time|timestamp|time_iso8601|time_local request=request",
     .time_is_end = true},
    {.name = "AWS CloudFront",
     .marks = "x-edge-location",
     .columns = w3c_columns,
     .time_is_end = true,
     .date_is_utc = true},
    {.name = "IIS",
     .marks = "sc-substatus|sc-win32-status",
     .columns = w3c_columns,
     .duration_unit = TimeUnit::ms,
     .time_is_end = true,
     .date_is_utc = true},
    {.name = "W3C log",
     .marks = "c-ip|cs-method",
     .columns = w3c_columns,
     .duration_unit = std::nullopt,
     .time_is_end = true,
     .date_is_utc = true},
    {},
});

}  // namespace

std::span<const Format> formats() {
  return format_table;
}

std::string_view usual_columns(Field field) {
  switch (field) {
    case Field::time:
      return "timestamp|@timestamp|ts|datetime|start_time|created_at|time_iso8601|time_local|date|time_ms|"
             "timestamp_ms|created|create_time|*response.created_at|*body.created|*body.created_at|"
             "*response.created";
    case Field::key:
      return "tenant|client|user|user_id|customer";
    case Field::ip:
      return "client_ip|remote_addr|remote_ip|request.client_ip|client";
    case Field::forwarded_for:
      return "x_forwarded_for|http_x_forwarded_for";
    case Field::cost:
      return "weight";
    case Field::usd:
      return "cost_usd";
    case Field::model:
      return "model_version|*response.model|*body.model|*message.model|request.model";
    case Field::input_tokens:
      return "prompt_tokens|context_tokens|input_length|request_tokens|*usage.input_tokens|"
             "*usage.prompt_tokens|*usageMetadata.promptTokenCount";
    case Field::output_tokens:
      return "completion_tokens|generated_tokens|output_length|response_tokens|*usage.output_tokens|"
             "*usage.completion_tokens|*usageMetadata.candidatesTokenCount";
    case Field::cached_input_tokens:
      return "cached_tokens|*prompt_tokens_details.cached_tokens|*input_tokens_details.cached_tokens|"
             "*usageMetadata.cachedContentTokenCount";
    case Field::cache_read_input_tokens:
      return "*usage.cache_read_input_tokens";
    case Field::cache_creation_input_tokens:
      return "*usage.cache_creation_input_tokens";
    case Field::cache_write_1h_tokens:
      return "*cache_creation.ephemeral_1h_input_tokens";
    case Field::tool_prompt_tokens:
      return "*usageMetadata.toolUsePromptTokenCount";
    case Field::thought_tokens:
      return "*usageMetadata.thoughtsTokenCount";
    case Field::duration:
      return "request_time|duration_ms|duration(ms)|latency_ms|latency(ms)|elapsed_ms|response_time_ms";
    case Field::method:
      return "request_method|request.method";
    case Field::path:
      return "target|uri|request_uri|request.uri";
    case Field::host:
      return "request.host|http_host";
    case Field::user_agent:
      return "http_user_agent";
    case Field::referer:
      return "http_referer";
    default:
      return "";
  }
}

}  // namespace penstock::trace
