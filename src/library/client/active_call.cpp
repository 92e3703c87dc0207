#include "library/client/active_call.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/check/invariant.hpp"
#include "base/text/ascii.hpp"
#include "library/client/chat_format.hpp"
#include "limits/core/spelling.hpp"
#include "limits/engine/system_clock.hpp"

namespace penstock::client {
namespace {

using Kind = ClientError::Kind;

Kind kind_of(llm::ErrorKind kind) {
  switch (kind) {
    case llm::ErrorKind::rate_limited:
      return Kind::rate_limited;
    case llm::ErrorKind::too_large:
      return Kind::too_large;
    case llm::ErrorKind::out_of_credit:
      return Kind::out_of_credit;
    case llm::ErrorKind::transient:
      return Kind::server_error;
    case llm::ErrorKind::rejected:
      break;
  }
  return Kind::rejected;
}

std::string describe_shortfall(const engine::Charge& charge, const engine::Outcome& budget) {
  return fmt::format("the call could cost ${}, and ${} of the budget is left",
                     core::format_dollars(as_money(charge.cost)),
                     core::format_dollars(as_money(budget.remaining + budget.held)));
}

}  // namespace

ActiveCall::ActiveCall(Provider& provider, const Job& job, OnEnd on_end)
    : provider_(provider),
      job_(job),
      on_end_(std::move(on_end)),
      request_(inspect_request(job.request)),
      meter_(provider.meter(request_, usage_)) {
  if (!job.request.timeout) return;
  const core::Micros timeout =
      std::clamp<std::chrono::milliseconds>(*job.request.timeout, {}, std::chrono::days{366});
  deadline_ = engine::system_now().steady + timeout;
  timeout_.emplace(provider.loop(), [this, timeout] {
    fail(Kind::timed_out, fmt::format("no response within {} s", core::format_seconds(timeout)));
  });
  timeout_->start(timeout);
}

bool ActiveCall::begin() {
  if (provider_.settings().budget && !llm::is_metered(request_.endpoint)) {
    fail(Kind::bad_request, "a budget cannot bound the cost of this endpoint");
    return true;
  }
  try {
    permit_ = provider_.hold(meter_, *this);
  } catch (const ClientError& error) {
    fail(error.kind(), error.what());
    return true;
  }
  if (const engine::Verdict& verdict = permit_.verdict(); !verdict.allowed) {
    if (engine::refused_by_holds(verdict.charges[0], verdict.outcomes[0])) return false;
    fail(Kind::over_budget, describe_shortfall(verdict.charges[0], verdict.outcomes[0]));
    return true;
  }
  meter_.admitted(permit_);
  if (meter_.holds_worst_case() && job_.on_hold && !job_.on_hold(meter_.usage().usd)) {
    fail(Kind::cancelled, "the call was cancelled");
  } else {
    send();
  }
  return true;
}

void ActiveCall::send() {
  const core::Micros max_wait =
      deadline_ == core::never ? deadline_ : deadline_ - engine::system_now().steady;
  call_ = provider_.call(job_.request.path, job_.request.body, request_, max_wait, *this);
  // The meter would hide the usage chunk that the edit asks for, but `Reply::body` should include it.
  request_.usage_edit.reset();
}

void ActiveCall::fail(Kind kind, std::string message, std::optional<core::Micros> retry_after) {
  if (reply_.status == 0 && may_have_arrived()) meter_.sent();
  settle();
  const auto key = text::trim(provider_.settings().options.api_key);
  reply_.body = upstream::without_key(reply_.body, key);
  if (retry_after) message += fmt::format(" (retry in {} s)", core::seconds_up(*retry_after));
  const ClientError error{kind, upstream::without_key(message, key), reply_, retry_after};
  report(&error);
}

void ActiveCall::on_head(http::ResponseHead& head) {
  response_.emplace(head, text::trim(provider_.settings().options.api_key), &meter_);
  reply_.status = head.status;
  reply_.request_id =
      head.headers.find("x-request-id").value_or(head.headers.find("request-id").value_or(""));
}

void ActiveCall::on_body(std::string_view bytes) {
  received_ += bytes.size();
  if (received_ > max_response_bytes) {
    fail(Kind::server_error, fmt::format("the response is longer than {} bytes", max_response_bytes));
    return;
  }
  read_body(bytes, false);
}

void ActiveCall::read_body(std::string_view bytes, bool last) {
  if (!response_) return;
  bytes = response_->read(bytes, last);
  if (!response_->is_stream()) {
    reply_.body.append(bytes);
    return;
  }
  while (const auto event = events_.next(bytes)) read_event(event->data);
  if (last) read_event(events_.flush().data);
}

void ActiveCall::on_end(const http::Headers& /*trailers*/) {
  read_body({}, true);
  if (reply_.status / 100 != 2) return fail_with_provider_error(reply_.status, reply_.body);
  if (meter_.is_streaming()) {
    if (!error_event_.empty()) return fail_with_provider_error(reply_.status, error_event_);
    if (reply_.finish_reason.empty() && !meter_.complete())
      return fail(Kind::connection, "the stream ended before the response was complete");
  } else {
    auto parsed = read_response_text(reply_.body);
    if (!parsed) return fail(Kind::server_error, "the response is not JSON; check the base URL");
    if (!parsed->error.empty()) return fail_with_provider_error(reply_.status, parsed->error);
    reply_.text = std::move(parsed->text);
    reply_.finish_reason = std::move(parsed->finish_reason);
    if (job_.on_text) job_.on_text(reply_.text);
  }
  settle();
  report(nullptr);
}

void ActiveCall::on_failure(const http::Failure& failure) {
  if (reply_.status >= 400) return fail_with_provider_error(reply_.status, reply_.body);
  fail(Kind::connection,
       fmt::format("{}: {}", reply_.status == 0 ? "no response" : "the response was cut short",
                   failure.message));
}

void ActiveCall::read_event(std::string_view data) {
  const auto parsed = read_response_text(data);
  if (!parsed) return;
  reply_.body.append(data).append("\n");
  if (!parsed->error.empty()) error_event_ = parsed->error;
  if (!parsed->finish_reason.empty()) reply_.finish_reason = parsed->finish_reason;
  reply_.text += parsed->text;
  if (job_.on_text && !parsed->text.empty()) job_.on_text(parsed->text);
}

void ActiveCall::fail_with_provider_error(int status, std::string_view body) {
  const llm::ProviderError error = llm::read_error(status, body);
  if (const auto refusal = call_->refusal()) {
    reply_.status = 0;
    reply_.body.clear();
    meter_.never_received();
    const bool late = refusal->cause == upstream::Refusal::Cause::out_of_time;
    return fail(late ? Kind::timed_out : kind_of(error.kind), error.message,
                refusal->retry_after == core::never ? std::nullopt : std::optional{refusal->retry_after});
  }
  const auto reason = error.message.empty() ? std::string{http::reason_phrase(status)} : error.message;
  fail(kind_of(error.kind),
       fmt::format("the provider returned {}{}{}: {}", status, error.code.empty() ? "" : " ", error.code,
                   reason),
       call_->responses().last.retry_after);
}

void ActiveCall::settle() {
  meter_.settle(call_ ? engine::system_now().steady - call_->pacing().sent_at().steady : core::Micros{});
  if (!call_) return;
  const engine::Usage& usage = meter_.usage();
  reply_.usage = {usage.input_tokens, usage.cached_input_tokens, usage.output_tokens, usage.usd.count()};
  reply_.cost_is_known = usage.usd > core::Money{} || usage.input_tokens + usage.output_tokens == 0 ||
                         provider_.settings().prices.find(request_.model) != nullptr;
  reply_.attempts = call_->pacing().attempts();
  reply_.waited = call_->pacing().waited();
  call_->used(usage);
  call_->cancel();
}

void ActiveCall::report(const ClientError* error) {
  if (!check::invariant(on_end_ != nullptr, "a call ends once")) return;
  const bool unpriced = error == nullptr && (!reply_.cost_is_known || !meter_.unpriced().empty());
  const OnEnd on_end = std::exchange(on_end_, nullptr);
  on_end({reply_, error, call_ ? call_->responses() : upstream::PacedCall::ResponseStats{}, unpriced});
}

}  // namespace penstock::client
