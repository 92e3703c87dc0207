#pragma once

#include "limits/engine/expiry_extension.hpp"
#include "limits/engine/key_copy.hpp"
#include "limits/engine/key_table.hpp"
#include "limits/engine/spin_lock.hpp"

namespace penstock::engine {

/// The keys of the memory store that share one lock: it reads, writes and evicts them. Every call needs the
/// lock.
class alignas(64) Shard {
 public:
  /// A key as it is being decided.
  struct Entry {
    Digest digest;
    KeySlot* slot = nullptr;  ///< Null for a new key.
    KeyRecord record;
  };

  explicit Shard(std::size_t max_keys) : max_keys_(max_keys) {}
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard();

  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }

  /// The later of `now` and every instant given before.
  Instant advance_clock(Instant now) { return latest_ = latest_of(latest_, now); }

  /// Null for a new key. It stays valid until a key is added or dropped.
  KeySlot* find(const Digest& digest) { return table_.find(digest); }
  /// Where the search for a key begins.
  const KeySlot* search_start(const Digest& digest) const { return table_.search_start(digest); }

  /// The key, advanced to `now`. One entry is open at a time. A log changes in place, so an entry with
  /// one must be closed.
  Entry open(const Digest& digest, const core::Rule& rule, Instant now) {
    return open(digest, find(digest), rule, now);
  }
  /// The same, for a caller that has found the slot already.
  Entry open(const Digest& digest, KeySlot* slot, const core::Rule& rule, Instant now) {
    Entry entry = read(digest, slot, rule);
    core::advance(rule, entry.record.key_state, now);
    return entry;
  }
  /// The key as it was last written.
  Entry read(const Digest& digest, KeySlot* slot, const core::Rule& rule) {
    Entry entry{digest, slot};
    if (entry.slot != nullptr) entry.record = entry.slot->read();
    core::KeyState& key_state = entry.record.key_state;
    if (rule.algorithm != core::Algorithm::sliding_log) {
      key_state.log = nullptr;
    } else if (key_state.log == nullptr) {
      key_state.log = &new_log_;
    }
    return entry;
  }

  /// Writes the entry back, unless it is new and unused. `outcome` describes it as it now is.
  void close(const Entry& entry, const Charge& charge, const Outcome& outcome, Instant now);

  /// Settles a charge of the key with this digest. Its rule may be outdated, so the key expires no sooner
  /// than its last decision or `extend_expiry` said.
  void settle(const Digest& digest, const Charge& charge, const Outcome& outcome, Cost final_cost,
              Instant now);

  /// Whether a new key can be added, after evicting others if need be.
  bool has_room(Instant now) { return table_.size() < max_keys_ || evict(now); }
  void sweep(Instant now);
  void extend_expiry(const ExpiryExtension& extension, Instant now);

  /// Vacant ones included.
  std::span<const KeySlot> slots() const { return table_.slots(); }
  void reserve(std::size_t keys) { table_.reserve(keys); }
  /// Adds a key that is absent.
  void add(const KeyCopy& key, KeyLog log);

  std::size_t keys() const { return table_.size(); }
  std::size_t bytes() const;
  std::uint64_t evictions() const { return evictions_; }

 private:
  KeySlot& insert(const Digest& digest, Instant now);
  void write(KeySlot& slot, const KeyRecord& record, const core::Rate* rate);
  void write_large(KeySlot& slot, const KeyRecord& record, const core::Rate* rate);
  bool evict(Instant now);
  template <class Drop>
  void remove_if(Drop drop);

  SpinLock lock_;
  Instant latest_{Micros::min()};
  KeyTable table_;
  CoarseTime first_idle_ = std::numeric_limits<CoarseTime>::max();  // No key is idle before this.
  CoarseTime next_eviction_ = 0;
  std::size_t max_keys_;
  std::uint64_t evictions_ = 0;
  LargeRecordPool large_records_;
  core::CostLog new_log_;  // The log of a key that has no slot yet.
};

}  // namespace penstock::engine
