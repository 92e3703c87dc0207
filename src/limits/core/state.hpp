#pragma once

#include "limits/core/cost_log.hpp"
#include "limits/core/quantity.hpp"
#include "limits/core/rule.hpp"
#include "limits/core/time.hpp"

namespace penstock::core {

/// What one key has used. All zeros is a new key. It does not depend on the rule's size, so a limit
/// can be resized and keep it.
struct State {
  /// Buckets: the level, rounded up. Windows: this window's costs. Logs: the log's sum.
  Cost used;
  /// Buckets: how much of the next unit has drained, in 1/period parts. Counter: last window's costs.
  /// Fixed window: the part of `used` that was carried in or overdrawn.
  std::int64_t carry = 0;
  /// Buckets and logs: the steady time of the last step. Windows: the wall time at which they end.
  Micros stamp{};

  bool operator==(const State&) const = default;
};

/// A key's state with its log, which only `sliding_log` uses.
struct KeyState {
  State state;
  CostLog* log = nullptr;
};

/// A change to the cost of an earlier charge.
struct Amendment {
  Cost change;  ///< Negative for a refund. A positive one may put the key over its capacity.
  State after;  ///< The key's state just after the charge.
  /// The rate of the key's last decision, if the store knows it, and otherwise the charge's own.
  Rate key_rate;
};

}  // namespace penstock::core
