#pragma once

#include <deque>
#include <unordered_map>

#include "store/redis/link.hpp"

namespace penstock::redis {

inline constexpr int renewals_per_ttl = 4;

/// Keeps one loop's holds and slots alive in the store, and sees that each settlement gets there.
class OpenHolds {
 public:
  explicit OpenHolds(Link& link) : link_(link) {}

  /// Sends `renewal` from time to time, until the hold is settled.
  void keep_alive(KeyOperation renewal);
  /// Stops renewing the hold, and leaves its settlement to the caller.
  void hand_over(const ChargeId& id) { open_.erase(key_of(id)); }
  bool is_kept_alive(const ChargeId& id) const { return open_.contains(key_of(id)); }
  /// Calls `tried` after the first attempt. If that fails, a hold's settlement is kept and sent again. Any
  /// other must not run twice, so it is sent again once its receipt shows that it did not run.
  void settle(const KeyOperation& settlement, std::function<void()> tried = {});
  /// The same at a later tick, for what a failure left to do.
  void settle_later(KeyOperation settlement);

  /// Call it a few times a second.
  void tick();
  bool idle() const { return unsent_.empty() && link_.receipts().idle(); }

 private:
  struct Open {
    KeyOperation renewal;
    resp::Clock::time_point renewed_at;
  };

  /// `loop` is random, so the ids of two stores do not meet.
  static std::uint64_t key_of(const ChargeId& id) { return id.loop + id.serial; }

  Link& link_;
  std::unordered_map<std::uint64_t, Open> open_;
  std::deque<KeyOperation> unsent_;
  resp::Clock::time_point unverified_at_;  ///< The last tick at which the store may have lost data.
};

}  // namespace penstock::redis
