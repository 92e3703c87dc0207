#pragma once

#include "limits/core/exact.hpp"
#include "limits/core/rule.hpp"
#include "limits/core/state.hpp"

namespace penstock::core {

/// A level that drains continuously. `used` is that level rounded up; its exact value is `used - carry /
/// period`. A leaky bucket reads it as a queue: each request leaves when the level before it has drained.
struct BucketSteps {
  static void advance(const Rule& rule, KeyState& key, Instant now) {
    State& state = key.state;
    const std::int64_t period = rule.rate.period.count();
    // Nothing drains if time went back. A carry left by a rule with a longer period is capped below one unit.
    const Micros elapsed = std::max(now.steady - state.stamp, Micros{});
    const Wide drained = product(elapsed.count(), rule.rate.amount.count()) +
                         static_cast<std::uint64_t>(std::min(state.carry, period - 1));
    if (drained >= product(state.used.count(), period)) {
      state = {.stamp = now.steady};
      return;
    }
    const std::int64_t whole =
        drained < static_cast<std::uint64_t>(period) ? 0 : divide_down(drained, period);
    state = {state.used - Cost{whole}, static_cast<std::int64_t>(drained - product(whole, period)),
             now.steady};
  }

  static Cost level(const Rule& /*rule*/, const KeyState& key, Instant /*now*/) { return key.state.used; }

  static Micros time_to_fall(const Rule& rule, const KeyState& key, Instant /*now*/, Cost target) {
    if (rule.rate.amount == Cost{}) return never;
    const Wide excess = product((key.state.used - target).count(), rule.rate.period.count()) -
                        static_cast<std::uint64_t>(key.state.carry);
    return Micros{divide_up(excess, rule.rate.amount.count())};
  }

  static void add(const Rule& /*rule*/, KeyState& key, Cost cost) { key.state.used += cost; }

  /// By the key's rate, the result is what amending it now would give. But it is dated as early as that
  /// allows, so the refill since the key's last step is still left to the rate of its next decision.
  static void amend(const Rule& rule, KeyState& key, Instant now, const Amendment& amendment) {
    const Rule last{rule.algorithm, amendment.key_rate};
    State& state = key.state;
    const bool is_huge = state.used + std::max(amendment.change, Cost{}) > Cost{max_amount};
    const bool has_past = state.used > Cost{} && !is_huge;
    const State early = amended_at(last, state, has_past ? Instant{state.stamp} : now, amendment);
    state = amended_at(last, state, now, amendment);
    if (drained_alone(last, early, now) == state) {
      state = early;
    } else if (early.used > state.used) {
      date_back(last.rate, state, early);
    }
  }

 private:
  /// What `state` would be now, had nothing else been charged.
  static State drained_alone(const Rule& rule, const State& state, Instant now) {
    KeyState alone{state};
    advance(rule, alone, now);
    return alone.state;
  }

  /// A refund is at most what has not yet drained of the level just after the charge. The rest has drained,
  /// and other requests may have used that room: refunding it too would admit a burst above the capacity.
  /// A leaky bucket refunds only the last request in its queue, since the others have been told their delays.
  static State amended_at(const Rule& rule, const State& before, Instant time, const Amendment& amendment) {
    State state = drained_alone(rule, before, time);
    const Cost change = std::min(amendment.change, max_level - state.used);
    const State left = drained_alone(rule, amendment.after, time);
    if (change < Cost{} && rule.algorithm == Algorithm::leaky_bucket && left != state) return state;
    if (change >= Cost{} || left.used + change > Cost{}) {
      state.used += change;
    } else {
      const bool borrows = state.carry < left.carry;
      state.used -= left.used - Cost{borrows ? 1 : 0};
      state.carry += (borrows ? rule.rate.period.count() : 0) - left.carry;
    }
    return state.used > Cost{} ? state : State{.stamp = state.stamp};
  }

  /// Makes `state` an earlier one that drains to it exactly, no earlier or higher than `bound`. How far back
  /// it goes may be rounded, so that is worked out in doubles, which the Redis script can match.
  static void date_back(const Rate& rate, State& state, const State& bound) {
    const auto real = [](auto number) { return static_cast<double>(number.count()); };
    const std::int64_t period = rate.period.count();
    const double to_drain = real(bound.used - state.used) * real(rate.period) / real(rate.amount);
    const Micros span{
        static_cast<std::int64_t>(std::min(to_drain, real(std::max(state.stamp - bound.stamp, Micros{}))))};
    const Wide level = product(state.used.count(), period) - static_cast<std::uint64_t>(state.carry) +
                       product(span.count(), rate.amount.count());
    const std::int64_t used = divide_up(level, period);
    state = {Cost{used}, static_cast<std::int64_t>(product(used, period) - level), state.stamp - span};
  }
};

}  // namespace penstock::core
