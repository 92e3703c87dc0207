#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "store/redis/key_operation.hpp"

namespace penstock::redis {

/// The most keys that a node remembers the level of: those that clients can invent, and all of them.
inline constexpr std::size_t max_remembered_client_keys = 100'000;
inline constexpr std::size_t max_remembered_keys = 1'000'000;

/// The last level that a node saw of each key of a durable limit, without what was only held. Safe across
/// threads. A time is the node's steady one unless it is said to be the store's.
class LevelMemory {
 public:
  struct Level {
    core::State state;
    /// On the store's clock. A reset after this time makes the level void.
    Micros seen_at{};
    Micros noted_at{};
  };
  struct Loss {
    std::uint64_t count = 0;
    Micros intact_until{};
  };

  /// `key` gives the location and the rule. With `was_lowered`, the key was reset or refunded on purpose at
  /// `seen_at`, and no level from before then may be put back.
  void note(const KeyOperation& key, const engine::Outcome& outcome, Micros seen_at,
            bool was_lowered = false);
  /// Whether the key is known, or under half of the room for its kind is taken. Keys that were only found in
  /// the store need this, so that they leave room for those that the node charges.
  bool has_room_to_spare(const KeyOperation& key) const;
  /// How much of the limit the key has used by the wall time, if it has used no more since it was seen.
  Cost level_of(const KeyLocation& location, const core::Rule& rule, Micros wall) const;

  /// Limits may have lost what was done after `intact_until`. Tells the node's loops, and returns what puts
  /// back all that was noted since.
  std::vector<KeyOperation> on_loss(Micros intact_until, Micros wall);
  /// The store is known to have lost nothing before this time, or to have been given it back.
  void set_verified_until(Micros time);
  Micros verified_until() const;
  Loss last_loss() const;

  /// Forgets some of the keys that have recovered. Call it a few times a second.
  void sweep(Micros wall);
  void clear();

 private:
  struct Entry {
    KeyOperation key;
    Level latest;
    /// A level falls in a rollback too. So the level before a fall counts until the store has been verified.
    Level before_fall;
    Micros fell_at = Micros::min();
    /// The last level before `latest` that is known to be from a store that had lost nothing.
    Level trusted;
    bool is_backdated = false;  ///< `latest` is: see `backdate`.
    Micros lowered_at{};        ///< On the store's clock.
    Micros lowering_noted_at{};
    std::uint64_t lowered_after_loss = 0;  ///< As `Loss::count`.
  };

  bool is_in_doubt(const Entry& entry) const { return entry.fell_at >= verified_until_; }
  bool trusts_latest(const Entry& entry) const {
    return !entry.is_backdated && entry.latest.noted_at < verified_until_;
  }
  /// Whether the keys, taken so many `times`, would reach a bound that applies to this one.
  bool is_full_for(const KeyOperation& key, std::size_t times = 1) const {
    return times * entries_.size() >= max_remembered_keys ||
           (!key.never_evicted && times * client_keys_ >= max_remembered_client_keys);
  }
  void backdate(Level& level) const;

  mutable std::mutex mutex_;
  std::map<KeyLocation, Entry> entries_;
  std::size_t client_keys_ = 0;
  KeyLocation swept_to_;
  Micros verified_until_{};
  Loss loss_;
  /// Until `mended_by_` the store may show a key as it was at `went_back_to_`.
  Micros went_back_to_{};
  Micros mended_by_ = Micros::min();
};

}  // namespace penstock::redis
