#pragma once

#include "limits/core/rule.hpp"
#include "limits/core/state.hpp"

namespace penstock::core {

/// The costs admitted in (now - period, now].
struct SlidingLogSteps {
  static void advance(const Rule& rule, KeyState& key, Instant now) {
    key.state.used -= key.log->drop_through(now.steady - rule.rate.period);
    key.state.stamp = now.steady;
  }

  static Cost level(const Rule& /*rule*/, const KeyState& key, Instant /*now*/) { return key.state.used; }

  /// Reads only the newest entry and the oldest ones that sum to the excess.
  static Micros time_to_fall(const Rule& rule, const KeyState& key, Instant now, Cost target) {
    const auto entries = key.log->entries();
    auto last_to_go = entries.end() - 1;
    if (target > Cost{}) {
      Cost excess = key.state.used - target;
      last_to_go = std::find_if(entries.begin(), last_to_go,
                                [&](const LogEntry& entry) { return (excess -= entry.cost) <= Cost{}; });
    }
    return last_to_go->at + rule.rate.period - now.steady;
  }

  static void add(const Rule& /*rule*/, KeyState& key, Cost cost) {
    key.state.used += key.log->add(key.state.stamp, cost);
  }

  /// An entry that no longer counts is dropped by the next `advance`.
  static void amend(const Rule& /*rule*/, KeyState& key, Instant /*now*/, const Amendment& amendment) {
    State& state = key.state;
    state.used += key.log->add(amendment.after.stamp, std::min(amendment.change, max_level - state.used));
    state.stamp = std::max(state.stamp, amendment.after.stamp);
  }
};

}  // namespace penstock::core
