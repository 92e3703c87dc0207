#include "upstream/quota_tracker.hpp"

#include <algorithm>
#include <cmath>

namespace penstock::upstream {
namespace {

using namespace std::chrono_literals;
using core::in_seconds;

/// Providers state their limits by the minute, and a longer window is not worth spreading calls over.
constexpr Micros usual_period = 60s;
/// The share of a steadily refilled limit that is kept back. A reserve costs no throughput: a bucket loses
/// refill only when it is full.
constexpr double bucket_reserve = 0.2;
/// The share of a window that is left for calls which the readings do not show yet.
constexpr double window_reserve = 0.02;
/// The share of a window that is spread over its time. The rest may go at once.
constexpr double window_spread = 0.75;
/// The share of a window that may go at once beside a program that takes all that it can.
constexpr double window_contested = 0.45;

Micros from_seconds(double seconds) {
  return Micros{
      static_cast<std::int64_t>(std::ceil(std::clamp(seconds, 0.0, in_seconds(core::max_period)) * 1e6))};
}

}  // namespace

void QuotaTracker::read(const llm::Quota& quota, Span span, std::int64_t uncounted) {
  if (!quota.remaining || quota.limit == 0) return;
  advance(span.received);
  const bool is_first = limit_ == 0;
  const auto remaining = static_cast<double>(*quota.remaining);
  limit_ = std::max(quota.limit ? static_cast<double>(*quota.limit) : std::max(limit_, 1.0), remaining);
  const double used = limit_ - remaining;
  const Micros reset_after = std::min(
      quota.reset_after.value_or(from_seconds(in_seconds(usual_period) * used / limit_)), core::max_period);
  const Micros rounding = reset_after % 1s == 0s ? 1s : 50ms;
  const Reset reset{span.sent + reset_after - rounding, span.received + reset_after};
  classify(reset, span.received, reset_after, used);

  if (refills_steadily()) {
    // The refill rate is what is used over the time to reset. Both are rounded, so a nearly full limit gives
    // a poor figure.
    const bool shows_rate = used > limit_ / 20 && reset_after > 0s;
    if (shows_rate || refill_ == 0)
      refill_ = shows_rate ? used / in_seconds(reset_after) : limit_ / in_seconds(usual_period);
    const double left = std::min(
        limit_, remaining + refill_ * in_seconds(span.received - span.sent) - static_cast<double>(uncounted));
    share_.others_took(is_first ? 0 : left_ - left, span.sent);
    share_.saw_left(remaining, span.received);
    left_ = left;
  } else if (span.sent < last_window_end_ && reset.earliest < last_window_end_) {
    return;
  } else {
    taken_by_others_ += left_ - (remaining - static_cast<double>(uncounted));
    left_ = remaining - static_cast<double>(uncounted);
    // Others are greedy if the window is nearly empty, and they would have emptied it early by themselves.
    const double passed = 1 - in_seconds(reset_after) / in_seconds(usual_period);
    const bool others_are_greedy =
        passed >= 0 && remaining < limit_ / 10 && used - spent_in_window_ > std::max(passed, 0.5) * limit_;
    if (others_are_greedy && last_window_end_ != Micros::min())
      competes_until_ = reset.latest + 10 * usual_period;
  }
  left_ = std::max(left_, -limit_);
  narrow_reset(reset);
  last_remaining_ = remaining;
}

void QuotaTracker::spend(std::int64_t amount, Micros now) {
  advance(now);
  left_ = std::clamp(left_ - static_cast<double>(amount), -limit_, limit_);
  spent_in_window_ += static_cast<double>(amount);
  if (amount > 0) share_.spend(static_cast<double>(amount));
}

void QuotaTracker::confirm(std::int64_t amount, const llm::Quota& quota) {
  if (!quota.remaining) return;
  const double remaining = std::min(last_remaining_, static_cast<double>(*quota.remaining));
  const double left = std::min(limit_, left_ + static_cast<double>(amount) - (last_remaining_ - remaining));
  if (refills_steadily()) share_.others_took(left_ - left, Micros::min());
  left_ = left;
  last_remaining_ = remaining;
}

void QuotaTracker::refused(std::int64_t amount, const llm::Quota& quota, Micros now) {
  if (!quota.remaining || !refills_steadily()) return;
  share_.refund(static_cast<double>(amount));
  if (*quota.remaining < amount) share_.ran_empty(now);
}

Micros QuotaTracker::ready_at(std::int64_t amount, Micros now) {
  if (limit_ == 0 || amount == 0) return now;
  advance(now);
  // Sizes are estimates, so whether a call can ever fit is for the provider to say.
  const double wanted = std::min(static_cast<double>(amount), limit_);
  if (!refills_steadily()) return ready_in_window(wanted, now);
  const double reserve = bucket_reserve * std::min(limit_, refill_ * in_seconds(usual_period));
  const double until_reserve = std::min((reserve - left_) / refill_, share_.wait());
  return now + from_seconds(std::max((wanted - left_) / refill_, until_reserve));
}

std::optional<std::int64_t> QuotaTracker::per_minute() const {
  if (like_minute_bucket_ <= 0 && longest_reset_ < usual_period / 2) return std::nullopt;
  return static_cast<std::int64_t>(std::min(limit_, static_cast<double>(core::max_amount)));
}

/// Readings of one reset narrow down its time. A reading of another replaces it.
void QuotaTracker::narrow_reset(const Reset& reset) {
  const bool is_same =
      !reset_is_presumed_ && reset.earliest <= reset_.latest && reset.latest >= reset_.earliest;
  reset_ = is_same ? Reset{std::max(reset.earliest, reset_.earliest), std::min(reset.latest, reset_.latest)}
                   : reset;
  reset_is_presumed_ = false;
}

/// Weighs one reading as evidence that the limit refills steadily.
void QuotaTracker::classify(const Reset& reset, Micros received, Micros reset_after, double used) {
  constexpr int memory = 8;
  reset_has_moved_ |= !reset_is_presumed_ && received < reset_.earliest && reset.earliest > reset_.latest;
  const double expected = in_seconds(usual_period) * used / limit_;
  const bool fits = std::abs(in_seconds(reset_after) - expected) <= 1.5;
  like_minute_bucket_ = std::clamp(like_minute_bucket_ + (fits ? 1 : -1), -memory, memory);
  longest_reset_ = std::max(longest_reset_, reset_after);
}

void QuotaTracker::advance(Micros now) {
  if (refills_steadily()) {
    left_ = std::min(limit_, left_ + refill_ * in_seconds(std::max(now - updated_, 0us)));
    share_.advance(refill_, now);
  } else if (limit_ > 0 && now >= reset_.latest) {
    // Until a reading says otherwise, the new window is as long as the usual one.
    const Micros windows = usual_period * ((now - reset_.latest) / usual_period);
    last_window_end_ = reset_.latest + windows;
    reset_ = {last_window_end_ + usual_period, last_window_end_ + usual_period};
    reset_is_presumed_ = true;
    left_ = last_remaining_ = limit_;
    taken_by_others_ = spent_in_window_ = 0;
  }
  updated_ = std::max(updated_, now);
}

Micros QuotaTracker::ready_in_window(double amount, Micros now) const {
  const double share = window_reserve * limit_;
  // Keep back the fixed reserve, plus a little for this call and for others who use the same key.
  const double spare =
      left_ - share - std::min(amount, share) - std::clamp(taken_by_others_ / 4, 0.0, 2.5 * share);
  if (left_ < amount || spare <= 0) return reset_.latest;
  if (reset_.earliest - now > usual_period) return now;
  if (now < competes_until_ && spent_in_window_ < window_contested * limit_) return now;
  return std::max(
      now, reset_.earliest - from_seconds(in_seconds(usual_period) * spare / (window_spread * limit_)));
}

}  // namespace penstock::upstream
