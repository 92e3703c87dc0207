// What passes between a caller and an LLM provider.
#include "base/text/ascii.hpp"
#include "llm/errors.hpp"
#include "llm/gemini_request.hpp"
#include "llm/model_alias.hpp"
#include "llm/quota_headers.hpp"
#include "llm/request.hpp"
#include "llm/response_reader.hpp"
#include "target.hpp"

namespace penstock::fuzz {
namespace {

struct Relayed {
  std::string bytes;
  llm::ReportedUsage reported;
};

Relayed relay(std::string_view input, std::size_t size, llm::Framing framing) {
  llm::ResponseReader reader{framing};
  Relayed relayed;
  in_pieces(input, size, [&](std::string_view piece) { relayed.bytes += reader.read(piece, false); });
  relayed.bytes += reader.read({}, true);
  relayed.reported = reader.reported();
  return relayed;
}

void event_stream(std::string_view input) {
  using enum llm::Framing;
  for (const llm::Framing framing : {plain, events, events_hiding_usage}) {
    const Relayed whole = relay(input, input.size(), framing);
    const Relayed cut = relay(input, 1 + input.size() % 5, framing);
    require(framing == events_hiding_usage || (whole.bytes == input && cut.bytes == input),
            "an answer passes intact");
    require(whole.reported.input == cut.reported.input && whole.reported.output == cut.reported.output,
            "usage does not depend on how an answer is cut");
    const llm::Tokens tokens = whole.reported.tokens(100);
    require(tokens.input >= 0 && tokens.output >= 0, "usage is not negative");
  }
}

void llm_request(std::string_view input) {
  using enum llm::Endpoint;
  for (const llm::Endpoint endpoint : {chat, completions, embeddings, responses, messages}) {
    llm::Request request;
    if (!accepts([&] { request = llm::read_request({endpoint}, input); })) continue;
    require(request.likely_input >= 0 && request.choices >= 0 && request.output_cap.value_or(0) >= 0,
            "sizes are not negative");
    if (!request.usage_edit) continue;
    const std::string edited = text::edited(input, {&*request.usage_edit, 1});
    require(accepts([&] { request = llm::read_request({endpoint}, edited); }) && !request.usage_edit,
            "an edited body is sound, and asks for usage");
  }
}

void gemini_request(std::string_view input) {
  for (const llm::Endpoint endpoint : {llm::Endpoint::gemini_generate, llm::Endpoint::gemini_embed}) {
    llm::Request request;
    if (!accepts([&] { request = llm::read_gemini_request({endpoint, "m"}, input); })) continue;
    require(request.likely_input > 0 && request.choices >= 0 && request.input_bound.value_or(1) > 0,
            "a call has a size");
  }
  require(llm::read_error(429, input).retry_after.value_or(core::Micros{}) >= core::Micros{},
          "a wait is not negative");
}

void model_alias(std::string_view input) {
  const llm::Target chat{llm::Endpoint::chat};
  llm::Request request;
  if (!accepts([&] { request = llm::read_request(chat, input); })) return;
  const auto renamed = text::edited(input, llm::model_edits("POST", "/chat/completions", input, "real"));
  require(accepts([&] { request = llm::read_request(chat, renamed); }) && request.model == "real",
          "a call that can be metered is sent to the model behind its alias");
}

void quota_header(std::string_view input) {
  llm::QuotaHeaders headers;
  const auto name = text::take_until(input, ':');
  headers.read(name, input, std::chrono::seconds{1'800'000'000});
  require(headers.retry_after.value_or(core::Micros{}) >= core::Micros{}, "a wait is not negative");
}

}  // namespace

std::vector<Target> llm_targets() {
  return {
      {"event-stream",
       event_stream,
       {"data: {\"choices\":[{\"delta\":{\"content\":\"hi\"}}]}\r\n\r\n: note\n\n"
        "data: "
        "{\"choices\":[],\"usage\":{\"prompt_tokens\":1,\"completion_tokens\":2,\"total_tokens\":3}}\n\n"
        "data: [DONE]\n\n",
        R"([{"candidates":[{"content":{"parts":[{"text":"hi"}]},"groundingMetadata":{"webSearchQueries":["a"]}}]},)"
        R"({"usageMetadata":{"promptTokenCount":1,"promptTokensDetails":[{"modality":4,"tokenCount":1}]}}])",
        "event: message_start\ndata: "
        "{\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":5,\n"
        "data: \"cache_read_input_tokens\":2,\"output_tokens\":1}}}\n\n"}},
      {"llm-request",
       llm_request,
       {R"({"model":"m","stream":true,"stream_options":{"include_usage":false},"n":2,"max_tokens":9,)"
        R"("messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}],"tools":[{"type":"function"}]})",
        R"({"model":"m","stream":true,"prompt":[[1,2],[3]],"input":["a"],"best_of":3})"}},
      {"gemini-request",
       gemini_request,
       {R"({"contents":[{"parts":[{"text":"hi"},{"inlineData":{"mimeType":"image/png","data":"AA"}}]}],)"
        R"("generation_config":{"maxOutputTokens":"9"},"tools":[{"googleSearch":{}}],"requests":[{"model":"models/m"}]})",
        R"([{"error":{"details":[{"@type":"google.rpc.RetryInfo","retryDelay":"1.5s"}]}}])"}},
      {"model-alias",
       model_alias,
       {R"({"n":1,"model":"fast","messages":[{"model":"x"}]})", R"({"model":null})"}},
      {"quota-header",
       quota_header,
       {"x-ratelimit-reset-tokens:6m0.5s", "retry-after:Sun, 06 Nov 2044 08:49:37 GMT", "retry-after-ms:1.5",
        "anthropic-ratelimit-requests-reset:2027-02-01T00:00:00Z"}},
  };
}

}  // namespace penstock::fuzz
