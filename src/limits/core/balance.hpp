#pragma once

#include <algorithm>

#include "limits/core/rule.hpp"
#include "limits/core/state.hpp"

namespace penstock::core {

/// All that a key has ever spent. Its rule's capacity is all that it has ever been granted.
struct BalanceSteps {
  static void advance(const Rule& /*rule*/, KeyState& key, Instant now) { key.state.stamp = now.steady; }

  static Cost level(const Rule& /*rule*/, const KeyState& key, Instant /*now*/) { return key.state.used; }

  static Micros time_to_fall(const Rule& /*rule*/, const KeyState& /*key*/, Instant /*now*/,
                             Cost /*target*/) {
    return never;
  }

  static void add(const Rule& /*rule*/, KeyState& key, Cost cost) { key.state.used += cost; }

  static void amend(const Rule& rule, KeyState& key, Instant now, const Amendment& amendment) {
    advance(rule, key, now);
    key.state.used = std::clamp(key.state.used + amendment.change, Cost{}, max_level);
  }
};

}  // namespace penstock::core
