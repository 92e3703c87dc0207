#pragma once

#include "limits/core/rule.hpp"
#include "limits/core/state.hpp"

namespace penstock::core {

/// The requests in flight. Only a settlement frees a slot.
struct ConcurrencySteps {
  /// The retry time given with a refusal. It is a guess: no one knows when a slot will come free, and `never`
  /// would tell the caller to give up.
  static constexpr Micros suggested_wait = std::chrono::seconds{1};

  static void advance(const Rule& /*rule*/, KeyState& key, Instant now) { key.state.stamp = now.steady; }

  static Cost level(const Rule& /*rule*/, const KeyState& key, Instant /*now*/) { return key.state.used; }

  static Micros time_to_fall(const Rule& /*rule*/, const KeyState& /*account*/, Instant /*now*/,
                             Cost /*target*/) {
    return suggested_wait;
  }

  static void add(const Rule& /*rule*/, KeyState& key, Cost cost) { key.state.used += cost; }

  static void amend(const Rule& rule, KeyState& key, Instant now, const Amendment& amendment) {
    advance(rule, key, now);
    key.state.used = std::clamp(key.state.used + amendment.change, Cost{}, max_level);
  }
};

}  // namespace penstock::core
