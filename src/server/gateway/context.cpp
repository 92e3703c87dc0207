#include "server/gateway/context.hpp"

#include <utility>

#include "base/check/contain.hpp"
#include "llm/quota_headers.hpp"
#include "server/responses/cors.hpp"
#include "server/responses/identity_headers.hpp"
#include "server/responses/json.hpp"
#include "server/responses/provider.hpp"

namespace penstock::gateway {

void Context::describe(http::Headers& headers) const {
  const policy::Policy& policy = config->policy();
  headers.remove(responses::request_id_header);  // An upstream's echo. The server adds the true one.
  if (const auto* decided = verdict()) {
    responses::add_verdict_headers(headers, metering ? responses::with_retry_advice(*decided) : *decided,
                                   policy.headers);
  }
  if (policy.cors) responses::add_cors_headers(*policy.cors, exchange->request(), headers);
}

void Context::reply(Reply given) {
  respond(given.status, given.headers, given.body);
}

void Context::reject(const admission::Rejection& rejection) {
  if (const admission::Sender* sender = admission.unrouted_sender()) {
    client = sender->address;
    tenant = sender->tenant;
  }
  set_cause(rejection.cause);
  auto error = provider_error(*this, rejection);
  if (error) responses::set_error_headers(error->headers, rejection.status);
  if (error && rejection.retry_after > core::Micros{}) {
    llm::write_retry_advice(rejection.retry_after, [&](std::string_view name, std::string_view value) {
      error->headers.add_unchecked(name, value);
    });
  }
  Reply response = error ? std::move(*error) : responses::problem(rejection.status, rejection.detail);
  responses::set_retry_after(response.headers, rejection.retry_after);
  reply(std::move(response));
}

void Context::refuse() {
  set_cause(telemetry::cause::of(*verdict()));
  if (auto refusal = provider_refusal(*this)) return reply(std::move(*refusal));
  responses::Text problem;
  responses::write_problem(problem, *verdict());
  http::Headers& headers = worker.reply_headers;
  headers.clear();
  headers.add_unchecked("Content-Type", responses::problem_type);
  respond(responses::status_of(*verdict()), headers, problem.view());
}

void Context::fail() {
  if (status == client_left) status = 500;
  set_cause(telemetry::cause::internal);
  release_exchange().fail();
}

std::string_view Context::cause() const {
  const std::string_view given = exchange->attribution().cause;
  return given.empty() ? telemetry::cause::of(status) : given;
}

void Context::time_upstream() const {
  if (exchange == nullptr) return;
  http::Attribution& attribution = exchange->attribution();
  attribution.upstream = upstream->name;
  attribution.upstream_time = worker.loop.now() - attempted_at;
}

// The space keeps an address apart from a tenant that is named like one.
std::string Context::client_id() const {
  return tenant.empty() ? " " + client.client().to_string() : tenant;
}

void Context::respond(int code, http::Headers& headers, std::string_view content) {
  describe(headers);
  status = code;
  bytes_sent = content.size();
  release_exchange().respond(code, headers, content);
}

void Context::end_metering() {
  metering->end_record();
  metering.reset();
  if (open_log_line_.empty()) return;
  check::contain("writing the access log",
                 [&] { config->access_log()->end_call_line(open_log_line_, usage); });
  open_log_line_.clear();
}

void Context::clear() {
  if (paced) end_paced_call(*this);
  if (metering) end_metering();
  admission.reset();
  call.reset();
  sealed_id.reset();
  if (!model_edits.empty()) model_edits.clear();
  body.clear();
  tenant.clear();
  team.clear();
  plan = nullptr;
  route = nullptr;
  upstream = nullptr;
  upstream_key = {};
  status = client_left;
  bytes_sent = 0;
  config.reset();
}

void Context::note_refusal() const {
  if (worker.refusals == nullptr || !telemetry::RefusalLog::is_refusal(cause(), status)) return;
  check::contain("noting a refusal", [&] {
    worker.refusals->add({.id = exchange->id(),
                          .status = status,
                          .cause = cause(),
                          .verdict = verdict(),
                          .upstream = upstream != nullptr ? std::string_view{upstream->name} : "",
                          .address = client,
                          .tenant = tenant,
                          .team = team,
                          .plan = plan != nullptr ? std::string_view{plan->name} : ""},
                         worker.engine.now().wall);
  });
}

http::Exchange& Context::release_exchange() {
  // The server itself responds to a body that is malformed or too slow.
  if (status == client_left && exchange->status() != 0) status = exchange->status();
  if (status >= 400) note_refusal();
  if (AccessLog* log = config->access_log()) {
    // A line that cannot be written must not keep the exchange from ending.
    check::contain("writing the access log", [&] {
      const AccessLog::Entry entry{.request = exchange->request(),
                                   .version = exchange->version(),
                                   .id = exchange->id(),
                                   .client = client,
                                   .tenant = tenant,
                                   .team = team,
                                   .route = route != nullptr ? std::string_view{route->label} : "",
                                   .verdict = verdict(),
                                   .status = status,
                                   .cause = cause(),
                                   .bytes = bytes_sent,
                                   .wall = arrived.wall,
                                   .duration = worker.engine.now().steady - arrived.steady};
      if (metering && metering->is_admitted() && log->shows_usage()) {
        AccessLog::begin_call_line(entry, open_log_line_);
      } else {
        log->write(entry);
      }
    });
  }
  return *std::exchange(exchange, nullptr);
}

}  // namespace penstock::gateway
