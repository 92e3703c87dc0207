#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/http/message.hpp"
#include "limits/engine/engine.hpp"
#include "policy/rules/evaluator.hpp"
#include "server/admission/admission.hpp"
#include "server/gateway/background_fetch.hpp"
#include "server/gateway/tenant_isolation.hpp"
#include "server/responses/problem.hpp"
#include "upstream/meter.hpp"
#include "upstream/provider_response.hpp"

namespace penstock::gateway {

struct Context;

using responses::Reply;

/// What an LLM provider's API adds to the plain relay, for one request. Calls come in the order below,
/// and may stop anywhere. It is destroyed before the request's permit.
class Metering {
 public:
  /// For a request that is routed to a provider.
  explicit Metering(Context& context);

  llm::Endpoint endpoint() const { return target_.endpoint; }
  /// Whether `hold` needs the whole body, which for a metered call is parsed in `Context::call`.
  bool needs_body() const;
  /// Sizes the match's charges, and may edit `Context::body`.
  std::optional<admission::Rejection> hold(const policy::Match& match);
  /// After `hold`, and given the store's verdict on the match's charges: leaves out each fallback that has no
  /// room under its own limits, and sizes the other charges again.
  void skip_full_fallbacks(const engine::Verdict& verdict, const policy::Match& match);
  /// After `hold`: what to record if the call is never settled.
  const engine::Usage& usage() const { return usage_; }
  /// Null unless the endpoint is metered and `hold` has passed.
  const upstream::Meter* meter() const { return meter_ ? &*meter_ : nullptr; }
  /// The client's JWT, if Penstock verified one. Never log it.
  std::string_view token() const { return token_; }
  const TenantIsolation& isolation() const { return isolation_; }
  /// The permit is admitted and `outbound` is about to leave.
  void admitted(http::RequestHead& outbound);

  /// Edits the head to match what `on_body` will pass on.
  void on_head(http::ResponseHead& head);
  /// The bytes to pass on, valid until the next call.
  /// `last` is true once, at the end of a whole response, perhaps with no bytes.
  std::string_view on_body(std::string_view bytes, bool last);
  /// For a client that has left: how much longer the response is worth reading for its usage. It may be
  /// `core::never`. The relay asks again after each piece, and stops at zero.
  core::Micros read_on() const;
  /// The call is over, whole or not. Settles the permit, as `Permit::settle`, unless the call goes on in the
  /// provider's background.
  engine::Completion settle(bool may_have_arrived);
  /// After `settle`. For a call that goes on in the background, returns true, and calls `on_settled` once it
  /// has fetched the usage or given up. That may destroy this.
  bool await_usage(net::Task on_settled);
  /// The request is being ended, so a background call is settled at its hold.
  void forgo_usage() { background_head_.reset(); }
  /// Notes the call's status and duration for its record, unless `settle` has.
  void end_record();
  /// Whether `admitted` has been called, so that the call will have a record.
  bool is_admitted() const { return is_admitted_; }

 private:
  void start_record(const policy::Match& match);
  std::optional<admission::Rejection> hold_call(const policy::Match& match);
  /// Makes the meter. Returns as `Meter::hold` does.
  std::optional<std::string> hold_with_new_meter(const policy::Match& match);
  std::optional<admission::Rejection> admit_unknown(const policy::Match& match);
  std::optional<admission::Rejection> admit_uncountable(const policy::Match& match);
  upstream::Destination destination_of(const policy::Upstream& to, std::string_view model) const;
  void note_serving_model();
  engine::Completion settle_meter();
  void describe(const engine::Verdict& verdict, http::Headers& headers) const;

  Context& context_;
  llm::Api dialect_;  ///< That of the client's SDK.
  llm::Target target_;
  engine::Usage& usage_;  ///< The context's.
  std::string token_;
  TenantIsolation isolation_{context_};
  std::optional<upstream::Meter> meter_;
  std::optional<upstream::ProviderResponse> response_;
  std::optional<http::RequestHead> background_head_;  ///< Of a `background` call, as it left.
  std::unique_ptr<BackgroundFetch> background_;
  core::Micros admitted_at_{};
  bool is_admitted_ = false;
  bool has_ended_ = false;
  bool failed_ = false;  ///< The response has an error status.
};

/// Penstock's own error in the shape that the request's SDK expects; none if it is not for a provider.
std::optional<Reply> provider_error(const Context& context, const admission::Rejection& rejection);
/// The same for a refusal by a limit.
std::optional<Reply> provider_refusal(const Context& context);

}  // namespace penstock::gateway
