#pragma once

#include <algorithm>

#include "limits/core/exact.hpp"
#include "limits/core/rule.hpp"
#include "limits/core/state.hpp"

// Windows aligned to the wall clock. When the clock steps back or the period changes, a key keeps its
// costs and moves to the window that now holds the time, so it gains nothing and waits no longer than
// that window.
namespace penstock::core {

/// Whether the key's costs are from an earlier window. If the period has been lengthened since they were
/// charged, they count in the new, longer window that contains their old one.
inline bool has_left_window(const Rule& rule, State& state, Instant now) {
  if (now.wall < state.stamp) return false;
  if (state.used > Cost{}) state.stamp = window_end(rule, state.stamp - Micros{1});
  return now.wall >= state.stamp;
}

/// Readies a key that is empty, or has not reached the charge's window, for a cost that is added there.
template <class Steps>
void catch_up(const Rule& rule, KeyState& key, Instant now, const Amendment& amendment) {
  State& state = key.state;
  if (amendment.change <= Cost{}) return;
  if (state.used == Cost{} && state.carry == 0) {
    state.stamp = amendment.after.stamp;
  } else if (state.stamp < amendment.after.stamp && state.stamp <= now.wall) {
    Steps::advance(rule, key, now);
  }
}

/// Whether the amendment belongs in the key's window. After a change of period, that window may or may not
/// have kept the charge. Then a further cost counts, and a refund does not.
inline bool is_in_window(const Rule& rule, const State& state, Instant now, const Amendment& amendment) {
  const Micros end = amendment.after.stamp;
  const Micros period = amendment.key_rate.period;
  if (end == state.stamp) return true;
  if (amendment.change <= Cost{}) return std::min(end, state.stamp) > now.wall && period >= rule.rate.period;
  return end > now.wall || (period > rule.rate.period && end > state.stamp - period);
}

/// Whether the charge was made in the window before the key's.
inline bool is_in_last_window(const Rule& rule, const State& state, const Amendment& amendment) {
  return amendment.key_rate.period == rule.rate.period &&
         window_end(rule, amendment.after.stamp) == state.stamp;
}

/// `carry` follows what charges overdraw, so that lowering the capacity below what is used makes no debt.
struct FixedWindowSteps {
  static void advance(const Rule& rule, KeyState& key, Instant now) {
    State& state = key.state;
    const Micros old_end = state.stamp;
    if (has_left_window(rule, state, now)) {
      const bool carries = state.carry > 0 && window_end(rule, old_end) > now.wall;
      if (rule.carries_excess && old_end == rule.lapsed_grant.until) state.used -= rule.lapsed_grant.amount;
      state.used = carries ? to_carry(rule, state) : Cost{};
      state.carry = state.used.count();
    }
    state.stamp = window_end(rule, now.wall);
  }

  static Cost level(const Rule& /*rule*/, const KeyState& key, Instant /*now*/) { return key.state.used; }

  static Micros time_to_fall(const Rule& rule, const KeyState& key, Instant now, Cost target) {
    const State& state = key.state;
    const bool outlasts_window = state.carry > 0 && to_carry(rule, state) > target;
    return (outlasts_window ? window_end(rule, state.stamp) : state.stamp) - now.wall;
  }

  /// `change` may be negative.
  static void add(const Rule& rule, KeyState& key, Cost change) {
    State& state = key.state;
    const Cost excess_before = excess(rule, state);
    state.used = std::max(state.used + change, Cost{});
    if (!rule.carries_excess && state.carry == 0) return;
    const Cost growth = excess(rule, state) - excess_before;
    const Cost counted = rule.carries_excess ? growth : std::min(growth, Cost{});
    state.carry = std::clamp(Cost{state.carry} + counted, Cost{}, state.used).count();
  }

  /// A refund for a charge of the last window comes off what that window carried into this one.
  static void amend(const Rule& rule, KeyState& key, Instant now, const Amendment& amendment) {
    catch_up<FixedWindowSteps>(rule, key, now, amendment);
    State& state = key.state;
    const Cost change = std::min(amendment.change, max_level - state.used);
    if (is_in_window(rule, state, now, amendment)) return add(rule, key, change);
    const Cost refund = std::min(Cost{} - change, Cost{state.carry} - excess(rule, state));
    if (refund <= Cost{} || state.stamp <= now.wall || !is_in_last_window(rule, state, amendment)) return;
    state.carry -= refund.count();
    add(rule, key, Cost{} - refund);
  }

 private:
  static Cost excess(const Rule& rule, const State& state) {
    return std::max(state.used - rule.capacity, Cost{});
  }
  static Cost to_carry(const Rule& rule, const State& state) {
    return std::min({Cost{state.carry}, excess(rule, state), rule.capacity});
  }
};

/// This window's costs, plus the last window's weighted by how much of it is still within a period.
struct SlidingCounterSteps {
  static void advance(const Rule& rule, KeyState& key, Instant now) {
    State& state = key.state;
    if (has_left_window(rule, state, now)) {
      state.carry = now.wall - state.stamp < rule.rate.period ? state.used.count() : 0;
      state.used = {};
    }
    state.stamp = window_end(rule, now.wall);
  }

  static Cost level(const Rule& rule, const KeyState& key, Instant now) {
    const State& state = key.state;
    const Wide weighted = product(state.carry, (state.stamp - now.wall).count());
    return state.used + Cost{divide_up(weighted, rule.rate.period.count())};
  }

  static Micros time_to_fall(const Rule& rule, const KeyState& key, Instant now, Cost target) {
    const State& state = key.state;
    const Micros period = rule.rate.period;
    // The previous window's costs (`fading`) count for less as time passes. This is how long before the
    // current window's end they have fallen to `room`.
    const auto lead = [period](std::int64_t fading, Cost room) {
      return Micros{divide_down(product(room.count(), period.count()), fading)};
    };
    const Micros to_end = state.stamp - now.wall;
    if (state.used <= target) return to_end - lead(state.carry, target - state.used);
    return to_end + period - lead(state.used.count(), target);
  }

  static void add(const Rule& /*rule*/, KeyState& key, Cost cost) { key.state.used += cost; }

  static void amend(const Rule& rule, KeyState& key, Instant now, const Amendment& amendment) {
    catch_up<SlidingCounterSteps>(rule, key, now, amendment);
    State& state = key.state;
    if (is_in_window(rule, state, now, amendment)) {
      state.used = std::clamp(state.used + amendment.change, Cost{}, max_level);
    } else if (is_in_last_window(rule, state, amendment)) {
      state.carry = std::clamp(Cost{state.carry} + amendment.change, Cost{}, max_level).count();
    }
  }
};

}  // namespace penstock::core
