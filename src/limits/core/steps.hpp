#pragma once

#include "limits/core/balance.hpp"
#include "limits/core/bucket.hpp"
#include "limits/core/concurrency.hpp"
#include "limits/core/sliding_log.hpp"
#include "limits/core/windows.hpp"

// Every algorithm is a level that time lowers and costs raise; a cost is admitted when level + cost
// is within the capacity. Levels are rounded up, which changes no decision, since costs and
// capacities are whole. Except for `amend`, call `advance` first, and the other steps with the same `now`.
namespace penstock::core {

/// Calls `step` with the rule's algorithm, as an empty object whose type has that algorithm's steps.
template <class Step>
[[gnu::always_inline]] inline auto with_steps(const Rule& rule, Step step) {
  // A decision comes here several times, and for the default a comparison costs less than a jump table.
  if (rule.algorithm == Algorithm::token_bucket) [[likely]]
    return step(BucketSteps{});
  switch (rule.algorithm) {
    case Algorithm::token_bucket:
    case Algorithm::leaky_bucket:
      return step(BucketSteps{});
    case Algorithm::sliding_log:
      return step(SlidingLogSteps{});
    case Algorithm::sliding_counter:
      return step(SlidingCounterSteps{});
    case Algorithm::fixed_window:
      return step(FixedWindowSteps{});
    case Algorithm::balance:
      return step(BalanceSteps{});
    case Algorithm::concurrency:
      break;
  }
  return step(ConcurrencySteps{});
}

/// Applies the time that has passed: drains a bucket, or moves on to the window that holds `now`.
inline void advance(const Rule& rule, KeyState& key, Instant now) {
  with_steps(rule, [&](auto steps) { steps.advance(rule, key, now); });
}

/// The whole units in use. It is above the capacity when the key is in debt.
inline Cost level(const Rule& rule, const KeyState& key, Instant now) {
  return with_steps(rule, [&](auto steps) { return steps.level(rule, key, now); });
}

/// The shortest wait after which the level is at most `target`; may be `never`.
inline Micros time_to_fall(const Rule& rule, const KeyState& key, Instant now, Cost target) {
  if (target < Cost{}) return never;
  return with_steps(rule, [&](auto steps) {
    return steps.level(rule, key, now) <= target ? Micros{} : steps.time_to_fall(rule, key, now, target);
  });
}

/// Charges `cost`, whether or not it fits.
inline void add(const Rule& rule, KeyState& key, Cost cost) {
  with_steps(rule, [&](auto steps) { steps.add(rule, key, std::min(cost, max_level - key.state.used)); });
}

/// Changes the cost of an earlier charge, in the window where it was made. `rule` is that charge's, and the
/// limit may have changed since. So do not `advance` the key first: time is applied only by decisions.
inline void amend(const Rule& rule, KeyState& key, Instant now, const Amendment& amendment) {
  with_steps(rule, [&](auto steps) { steps.amend(rule, key, now, amendment); });
}

/// Whether `State::stamp` is a wall time, not a steady one.
constexpr bool follows_wall_clock(Algorithm algorithm) {
  return algorithm == Algorithm::fixed_window || algorithm == Algorithm::sliding_counter;
}

}  // namespace penstock::core
