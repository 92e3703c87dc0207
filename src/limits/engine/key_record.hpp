#pragma once

#include "limits/engine/outcome.hpp"

namespace penstock::engine {

/// All that a store in memory knows of one key. Advance `key_state` to `now` before `conclude`.
struct KeyRecord {
  core::KeyState key_state;
  Cost held;  ///< The sum of the key's open holds.

  /// Follows `judge`: takes the charge if the whole request is `admitted`, and fills in the outcome's
  /// figures.
  void conclude(const Charge& charge, bool admitted, Instant now, Outcome& outcome) {
    outcome.taken = admitted && outcome.allowed && charge.cost > Cost{};
    if (outcome.taken) {
      core::add(charge.limit->rule, key_state, charge.cost);
      if (charge.hold) held += std::min(charge.cost, core::max_level - held);
    }
    describe(charge.limit->rule, key_state, held, now, outcome);
  }

  /// Replaces the cost of a charge that was admitted with `outcome`. See `core::amend`.
  void settle(const Charge& charge, const Outcome& outcome, Cost final_cost, const core::Rate& key_rate,
              Instant now) {
    core::amend(charge.limit->rule, key_state, now,
                {final_cost - charge.cost, outcome.settle_token.after, key_rate});
    if (charge.hold) held -= std::min(held, charge.cost);
  }

  /// Forgets what was used. Holds stay counted, since their settlements will still come.
  void reset() {
    key_state.state.used = {};
    key_state.state.carry = 0;
    if (key_state.log != nullptr) key_state.log->drop_through(core::never);
  }
};

/// Threads read the clock before they take a lock, so times arrive out of order. A key must only see time go
/// forward.
inline Instant latest_of(Instant a, Instant b) {
  return a.steady > b.steady ? a : b;
}

}  // namespace penstock::engine
