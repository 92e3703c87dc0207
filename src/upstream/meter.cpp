#include "upstream/meter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/check/invariant.hpp"
#include "limits/core/exact.hpp"

namespace penstock::upstream {
namespace {

using engine::Basis;
using engine::Hold;
using engine::Unit;

/// How fast a model is taken to write, when a call that is not streamed gets no response.
constexpr std::int64_t assumed_tokens_per_second = 50;

}  // namespace

engine::Cost cost_under(const engine::Limit& limit, const llm::Tokens& tokens, core::Money usd) {
  const auto input = tokens.input - (limit.count_cached ? 0 : tokens.cached_input);
  switch (limit.unit) {
    case Unit::input_tokens:
      return engine::Cost{input};
    case Unit::output_tokens:
      return engine::Cost{tokens.output};
    case Unit::usd:
      return core::as_cost(usd);
    default:
      return engine::Cost{input + tokens.output};
  }
}

Meter::Meter(const llm::Request& request, const Destination& destination, engine::Usage& usage,
             OutputEstimates& estimates)
    : request_(request),
      estimates_(estimates),
      pricer_(request, destination, estimates),
      average_output_(estimates.of(usage.tenant, destination.model)),
      likely_(tokens_with_output(std::min(average_output_.get(), pricer_.longest_output()))),
      capped_(tokens_with_output(pricer_.output_cap().value_or(average_output_.get()))),
      usage_(usage) {
  usage_.model = destination.model;
  usage_.requests = 1;
}

llm::Tokens Meter::tokens_with_output(std::int64_t each_choice) const {
  return {.input = request_.likely_input,
          .output = core::capped_product(request_.choices, each_choice, core::max_amount)};
}

void Meter::may_fall_back_to(const Destination& destination) {
  fallbacks_.emplace_back(request_, destination, estimates_);
}

std::optional<std::string> Meter::hold(std::span<engine::Charge> charges) {
  check::invariant(step_ <= Step::held, "a meter sizes its holds before the call is admitted");
  const core::Money likely_cost = pricer_.cost_of(likely_);
  worst_case_ = pricer_.worst_case();
  for (const CallPricer& fallback : fallbacks_) worst_case_ = std::max(worst_case_, fallback.worst_case());
  for (engine::Charge& charge : charges) {
    const engine::Limit& limit = *charge.limit;
    if (limit.unit == Unit::requests) continue;
    charge.hold = true;
    if (limit.unit != Unit::usd) {
      size_tokens(charge);
    } else if (auto why = why_unbounded(limit); why && !limit.shadow) {
      return why;
    } else if (why || limit.hold == Hold::estimate) {
      charge.cost = core::as_cost(likely_cost);
    } else {
      size_dollars(charge, likely_cost);
    }
  }
  step_ = Step::held;
  if (under_ceiling_) {
    record(capped_, worst_case_, Basis::kept_hold);
  } else {
    record(likely_, std::min(likely_cost, worst_case_), Basis::estimated);
  }
  return std::nullopt;
}

void Meter::size_dollars(engine::Charge& charge, core::Money likely_cost) {
  const engine::Limit& limit = *charge.limit;
  holds_worst_case_ |= !limit.shadow;
  charge.cost = core::as_cost(worst_case_);
  if (limit.hold == Hold::ceiling) {
    under_ceiling_ |= !limit.shadow;
    return;
  }
  const engine::Cost likely = std::min(core::as_cost(likely_cost), charge.cost);
  charge.cost = std::max(likely, std::min(charge.cost, engine::Cost{core::max_amount}));
  charge.overdraft = charge.cost - likely;
}

void Meter::size_tokens(engine::Charge& charge) const {
  const engine::Limit& limit = *charge.limit;
  const engine::Cost capacity = limit.rule.capacity;
  charge.cost = cost_under(limit, limit.hold == Hold::estimate ? likely_ : capped_, {});
  const bool may_shrink =
      limit.hold == Hold::automatic || (limit.hold == Hold::ceiling && !pricer_.output_cap());
  // Only the prompt can make a call too large: its output may well be short.
  if (!may_shrink || charge.cost <= capacity ||
      cost_under(limit, {.input = likely_.input, .output = 1}, {}) > capacity)
    return;
  charge.cost = capacity;
  if (limit.hold == Hold::automatic)
    charge.overdraft = capacity - std::min(cost_under(limit, likely_, {}), capacity);
}

std::optional<std::string> Meter::why_unbounded(const engine::Limit& limit) const {
  std::optional<NoBound> why = pricer_.why_unbounded(limit.hold);
  for (const CallPricer& fallback : fallbacks_) {
    if (!why) why = fallback.why_unbounded(limit.hold);
  }
  if (!why) return std::nullopt;
  return fmt::format("The dollar limit \"{}\" cannot bound the cost of this call: {}. {}.", limit.name,
                     why->cause, why->remedy);
}

void Meter::admitted(engine::Permit& permit) {
  check::invariant(step_ == Step::held, "a meter is admitted once, after its holds are sized");
  step_ = Step::admitted;
  thread_.adopt();
  permit_ = &permit;
}

void Meter::sent() {
  if (check::invariant(step_ == Step::admitted, "a call is sent after admission and before its response"))
    stage_ = Stage::sent;
}

void Meter::served_by(const Destination& destination) {
  pricer_ = {request_, destination, estimates_};
  usage_.model = destination.model;
}

void Meter::waive(std::size_t index) {
  if (permit_ == nullptr) return;
  waived_.set(index);
  permit_->waive(index);
}

void Meter::never_received() {
  if (check::invariant(stage_ != Stage::responding, "a call with a successful response was received"))
    stage_ = Stage::not_served;
}

void Meter::on_response_head(int status, bool is_event_stream) {
  check::invariant(step_ == Step::admitted, "an admitted call has at most one response");
  step_ = Step::reading;
  usage_.status = status;
  stage_ = status / 100 == 2 ? Stage::responding : Stage::refused;
  if (stage_ == Stage::responding && is_event_stream) {
    reader_ =
        llm::ResponseReader{request_.usage_edit ? llm::Framing::events_hiding_usage : llm::Framing::events};
  }
}

std::string_view Meter::read(std::string_view bytes, bool last) {
  if (!check::invariant(step_ == Step::reading, "a body is read after its head and ends once")) return bytes;
  if (last) step_ = Step::read;
  return reader_.read(bytes, last);
}

bool Meter::complete() const {
  return reported().progress == llm::Progress::complete;
}

Meter::Booking Meter::book(core::Micros open_for) const {
  const llm::ReportedUsage& seen = reported();
  if (stage_ == Stage::not_served || (stage_ == Stage::refused && !seen.is_exact())) return {};
  if (request_.background && seen.is_pending()) return book_estimate(Fate::background, capped_);
  if (request_.endpoint == llm::Endpoint::search) return book_estimate(Fate::estimated, {});
  if (seen.is_exact()) return book_what_was_seen(Fate::reported, 0);
  if (seen.failed)
    return book_what_was_seen(seen.uncounted_pieces == 0 ? Fate::reported : Fate::estimated, 0);
  if (seen.response_status == "cancelled") return book_unknown_fate(open_for);
  if (request_.background && stage_ == Stage::responding) return book_estimate(Fate::background, capped_);
  if (complete()) return book_what_was_seen(Fate::estimated, likely_.input);
  if (!is_abandoned_) return book_unknown_fate(open_for);
  return is_streaming() ? book_what_was_seen(Fate::estimated, likely_.input)
                        : book_estimate(Fate::estimated, capped_);
}

Meter::Booking Meter::book_what_was_seen(Fate fate, std::int64_t likely_input) const {
  llm::Tokens own = reported().own_tokens(likely_input);
  llm::Tokens all = reported().tokens(likely_input);
  if (request_.choices == 0) own.output = all.output = 0;
  if (all == llm::Tokens{}) return {fate};
  return {fate, all, pricer_.cost_of(own, reported())};
}

Meter::Booking Meter::book_estimate(Fate fate, const llm::Tokens& tokens) const {
  return {fate, tokens, {pricer_.cost_of(tokens)}};
}

/// Only a stream shows how far the model got.
Meter::Booking Meter::book_unknown_fate(core::Micros open_for) const {
  const bool is_stream = stage_ == Stage::responding ? is_streaming() : request_.stream;
  const std::int64_t by_time = is_stream ? 0 : open_for * assumed_tokens_per_second / std::chrono::seconds{1};
  llm::Tokens tokens = tokens_with_output(std::min(by_time, pricer_.longest_output()));
  tokens.output = std::max(tokens.output, likely_.output);
  Booking likely = book_estimate(Fate::unknown, tokens);
  Booking seen = book_what_was_seen(Fate::unknown, likely_.input);
  const auto size = [](const Booking& each) {
    return std::pair{each.cost.usd, each.tokens.input + each.tokens.output};
  };
  return size(seen) > size(likely) ? seen : likely;
}

engine::Completion Meter::settle(core::Micros open_for) {
  if (permit_ == nullptr) return engine::Completion::done;
  thread_.verify();
  engine::Permit& permit = *std::exchange(permit_, nullptr);

  Booking booking = book(open_for);
  if (reported().is_exact() && !reported().failed && request_.choices > 0) {
    average_output_.learn(booking.tokens.output / request_.choices);
    pricer_.learn(reported());
  }
  const bool is_open = booking.fate == Fate::unknown || booking.fate == Fate::background;
  const auto keeps_hold = [&](Hold hold) {
    return hold == Hold::ceiling ? is_open : hold == Hold::automatic && booking.fate == Fate::background;
  };

  const auto charges = permit.verdict().charges;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    const engine::Limit& limit = *charges[i].limit;
    if (limit.unit == Unit::requests || waived_[i]) continue;
    auto cost = std::min(cost_under(limit, booking.tokens, booking.cost.usd), engine::Cost{core::max_amount});
    if (limit.unit == Unit::usd && keeps_hold(limit.hold)) cost = std::max(cost, charges[i].cost);
    permit.set_final_cost(i, cost);
    usage_.releasable |= is_open && limit.unit == Unit::usd && cost > engine::Cost{};
  }
  unpriced_ = std::move(booking.cost.unpriced);
  if (holds_worst_case_ && keeps_hold(under_ceiling_ ? Hold::ceiling : Hold::automatic)) {
    record(booking.tokens, std::max(booking.cost.usd, worst_case_), Basis::kept_hold);
  } else {
    const bool is_exact = booking.fate == Fate::reported && unpriced_.empty();
    record(booking.tokens, booking.cost.usd, is_exact ? Basis::reported : Basis::estimated);
  }
  usage_.duration = std::max(usage_.duration, open_for);
  permit.usage() = usage_;
  return permit.settle();
}

void Meter::record(const llm::Tokens& tokens, core::Money usd, engine::Basis basis) {
  usage_.input_tokens = tokens.input;
  usage_.cached_input_tokens = tokens.cached_input;
  usage_.cache_write_tokens = tokens.cache_write;
  usage_.output_tokens = tokens.output;
  usage_.usd = usd;
  usage_.basis = basis;
}

}  // namespace penstock::upstream
