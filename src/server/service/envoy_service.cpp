#include "server/service/envoy_service.hpp"

#include <google/protobuf/util/json_util.h>

#include <stdexcept>

#include "io/http/whole_body.hpp"
#include "rate_limit_service.pb.h"
#include "server/admission/admission.hpp"
#include "server/responses/problem.hpp"
#include "server/service/awaited_exchange.hpp"
#include "server/service/check_bans.hpp"
#include "server/service/grpc.hpp"
#include "server/service/respond.hpp"

namespace penstock::service {
namespace {

constexpr std::string_view service_name = "envoy.service.ratelimit.v3.RateLimitService";
constexpr std::string_view rate_limit_path = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
constexpr std::string_view health_path = "/grpc.health.v1.Health/Check";

/// Fails the call if the message is not one of this type.
bool parse_message(http::Exchange& exchange, std::string_view bytes, google::protobuf::Message& message) {
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return true;
  grpc::fail(exchange, grpc::Code::internal, "the request is not a valid message");
  return false;
}

}  // namespace

EnvoyService::EnvoyService(ServiceContext& context)
    : context_(context),
      request_(std::make_unique<wire::RateLimitRequest>()),
      response_(std::make_unique<wire::RateLimitResponse>()) {}

EnvoyService::~EnvoyService() = default;

void EnvoyService::handle_call(http::Exchange& exchange) {
  const std::string_view path = exchange.request().path();
  if (path == health_path) return read_call<&EnvoyService::check_health>(exchange);
  if (path != rate_limit_path)
    return grpc::fail(exchange, grpc::Code::unimplemented, "there is no such method");
  if (!check_listener_token(exchange, context_.token())) {
    return grpc::fail(exchange, grpc::Code::unauthenticated,
                      "send this listener's token as the metadata 'authorization: Bearer TOKEN'");
  }
  read_call<&EnvoyService::should_rate_limit>(exchange);
}

void EnvoyService::handle_json(http::Exchange& exchange, std::string_view body) {
  prepare_request(body.size());
  const auto status = google::protobuf::util::JsonStringToMessage({body.data(), body.size()}, request_.get());
  if (!status.ok())
    throw std::invalid_argument("the body is not a rate limit request: " + status.message().as_string());
  decide(exchange, Encoding::json);
}

template <EnvoyService::Method method>
void EnvoyService::read_call(http::Exchange& exchange) {
  const auto run = [this](http::Exchange& call, std::string_view body) {
    const grpc::Frame frame = grpc::read_frame(body);
    if (frame.code != grpc::Code::ok) return grpc::fail(call, frame.code, frame.text);
    try {
      (this->*method)(call, frame.text);
    } catch (const std::invalid_argument& error) {
      grpc::fail(call, grpc::Code::invalid_argument, error.what());
    }
  };
  http::read_whole_body(exchange, grpc::prefix_bytes + grpc::max_message_bytes, run,
                        [](http::Exchange& call) {
                          grpc::fail(call, grpc::Code::resource_exhausted, "a message is at most 256 KB");
                        });
}

void EnvoyService::should_rate_limit(http::Exchange& exchange, std::string_view message) {
  prepare_request(message.size());
  if (parse_message(exchange, message, *request_)) decide(exchange, Encoding::grpc);
}

void EnvoyService::check_health(http::Exchange& exchange, std::string_view message) {
  wire::HealthCheckRequest request;
  if (!parse_message(exchange, message, request)) return;
  if (const std::string& name = request.service();
      !name.empty() && name != "ratelimit" && name != service_name) {
    return grpc::fail(exchange, grpc::Code::not_found, "there is no such service");
  }
  wire::HealthCheckResponse response;
  response.set_status(wire::HealthCheckResponse::SERVING);
  grpc::reply(exchange, response.SerializeAsString());
}

// A reused protobuf message never frees its memory, so it is replaced after a large request.
void EnvoyService::prepare_request(std::size_t size) {
  constexpr std::size_t usual_size = 1024;
  if (std::exchange(last_request_size_, size) > usual_size)
    request_ = std::make_unique<wire::RateLimitRequest>();
}

void EnvoyService::decide(http::Exchange& exchange, Encoding encoding) {
  const std::span<const engine::Charge> charges = reuse_or_make(check_).read(*request_, context_);
  // The limits of a descriptor file cannot ban, and their keys name no address or tenant.
  const bool has_own_limits = request_->domain() == policy::own_domain;
  if (const auto refusal =
          has_own_limits ? find_barred_key(context_, charges, check_->clients()) : std::nullopt) {
    response_->Clear();
    response_->set_overall_code(wire::RateLimitResponse::OVER_LIMIT);
    for (int i = 0; i < request_->descriptors_size(); ++i)
      response_->add_statuses()->set_code(wire::RateLimitResponse::OVER_LIMIT);
    const core::Micros wait = refusal->kind == bans::Kind::ban ? refusal->retry_after : core::never;
    exchange.attribution().cause = admission::cause_of(refusal->kind);
    return respond(exchange, encoding, {.allowed = false, .retry_after = wait});
  }
  when_decided(
      context_, exchange, context_.acquire(charges, {.pin = check_}),
      [this, encoding, has_own_limits, envoy_check = check_](http::Exchange& client, const auto& pending) {
        if (has_own_limits) ban_spent_keys(context_, pending->permit.verdict());
        response_->Clear();
        envoy_check->write_response(pending->permit, context_.now(), *response_);
        client.attribution().cause = telemetry::cause::of(pending->permit.verdict());
        respond(client, encoding, pending->permit.verdict());
      });
}

// When the store fails and a limit says to deny, gRPC answers "over limit": on an error Envoy would admit.
void EnvoyService::respond(http::Exchange& exchange, Encoding encoding, const engine::Verdict& verdict) {
  encoded_.clear();
  if (encoding == Encoding::grpc) {
    response_->AppendToString(&encoded_);
    return grpc::reply(exchange, encoded_);
  }
  if (!google::protobuf::util::MessageToJsonString(*response_, &encoded_).ok()) {
    return respond_problem(exchange, 500, "The response cannot be written as JSON");
  }
  const int refusal = verdict.unavailable ? 503 : 429;
  http::Headers headers{{"Content-Type", json_type}};
  responses::add_verdict_headers(headers, verdict, context_.policy().headers);
  exchange.respond(response_->overall_code() == wire::RateLimitResponse::OK ? 200 : refusal, headers,
                   encoded_);
}

}  // namespace penstock::service
