#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/http/exchange.hpp"
#include "limits/engine/engine.hpp"
#include "server/admission/admission.hpp"
#include "server/gateway/body_buffer.hpp"
#include "server/gateway/metering.hpp"
#include "server/gateway/provider_request.hpp"
#include "server/gateway/worker_config.hpp"
#include "server/telemetry/refusal_log.hpp"
#include "upstream/paced_call.hpp"
#include "upstream/server_call.hpp"

namespace penstock::gateway {

class IdSecrets;

/// Serves paths of Penstock's own, ahead of the routes. Only used if some upstream is an LLM provider.
struct Intercept {
  std::span<const std::string_view> paths;
  /// True if it has taken over the exchange. Otherwise the request is routed as usual.
  std::function<bool(http::Exchange&, policy::Evaluator&)> take;
};

/// What the requests of one worker share.
struct WorkerState {
  net::Loop& loop;
  engine::Engine& engine;
  bans::List& bans;
  upstream::PacingScheduler& scheduler;
  IdSecrets& id_secrets;
  bool store_is_shared = false;  ///< With other nodes.
  Intercept intercept;
  /// Reused from request to request, and never kept across a return to the loop.
  http::RequestHead outbound;
  http::Headers reply_headers;
  upstream::OutputEstimates output_estimates;
  telemetry::RefusalLog* refusals = nullptr;  ///< Null if no one could ask.
};

/// What a policy sees of an exchange, except for its body.
inline policy::Request request_of(const http::Exchange& exchange) {
  const http::RequestHead& head = exchange.request();
  return {head.method, head.target, head.authority, policy::Headers{head.headers}, exchange.peer().address};
}

/// What the parts of the gateway know of one request, and the ways to respond to its client.
struct Context {
  static constexpr int client_left = telemetry::cause::client_left_status;

  Context(WorkerState& shared, admission::Admission::Listener& listener)
      : worker(shared),
        admission(shared.engine, shared.bans, listener),
        server_call(shared.loop, shared.scheduler) {}

  /// Adds what every response carries: the rate-limit headers, and those for CORS.
  void describe(http::Headers& headers) const;
  /// Each of these three sends a whole response, and ends the exchange.
  void reply(Reply given);
  void reject(const admission::Rejection& rejection);
  void refuse();
  /// Ends the exchange after an exception: with 500, or by cutting a response that has begun.
  void fail();
  /// The exchange is over, or is about to be: logs it and lets go of it.
  http::Exchange& release_exchange();

  /// Says why the request gets its response, while the exchange is open.
  void set_cause(std::string_view why) const {
    if (exchange != nullptr) exchange->attribution().cause = why;
  }
  std::string_view cause() const;
  /// Notes how long the latest attempt took to get a response's head, or to fail.
  void time_upstream() const;

  /// Lets go of the permit and the config, ready for another request.
  void clear();

  /// Whose share of a queue or of memory the request uses: its tenant's, or else its address's.
  std::string client_id() const;
  /// Empty if no limit applies.
  engine::Permit& permit() { return admission.permit(); }
  /// Null until the request is decided, and if no limit applies.
  const engine::Verdict* verdict() const { return admission.verdict(); }

  WorkerState& worker;
  std::shared_ptr<WorkerConfig> config;
  http::Exchange* exchange = nullptr;  ///< Null once it is over.
  core::Instant arrived;

  ip::Address client;
  std::string tenant;
  std::string team;
  const policy::Plan* plan = nullptr;
  const policy::Route* route = nullptr;
  const policy::Upstream* upstream = nullptr;
  policy::UpstreamKey upstream_key;  ///< What the latest attempt was sent with.
  net::Millis attempted_at{};        ///< When that attempt began.
  std::string target;                ///< After `strip_prefix`; it begins with a slash.
  BodyBuffer body;                 ///< Filled only if a fact or a meter needs it, or while the request waits.
  std::optional<ParsedCall> call;  ///< Set once the body of a call to a model has been read.
  ModelEdits model_edits;          ///< Filled only for a large body.
  std::optional<text::Edit> sealed_id;  ///< The body's `previous_response_id`, if it is sealed.

  engine::Usage usage;  ///< Of a call to a provider.

  admission::Admission admission;
  std::unique_ptr<Metering> metering;          ///< Null for a plain request.
  upstream::ServerCall server_call;            ///< In use during an attempt at a server of a pool.
  std::shared_ptr<upstream::PacedCall> paced;  ///< Null unless the request has joined its upstream's queue.

  int status = client_left;
  std::uint64_t bytes_sent = 0;

 private:
  void note_refusal() const;
  void respond(int code, http::Headers& headers, std::string_view content);
  void end_metering();

  std::string open_log_line_;  ///< A call's line in the access log, until its cost is known.
};

}  // namespace penstock::gateway
