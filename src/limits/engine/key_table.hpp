#pragma once

#include <span>
#include <utility>
#include <vector>

#include "limits/engine/key_slot.hpp"
#include "limits/engine/sip_hash.hpp"

namespace penstock::engine {

/// A hash table in one array, sorted by hash. A key's "home" is its hash scaled to the array's size, and the
/// key lies at or soon after it. A look-up costs about one cache miss even when the array is nine tenths
/// full. Digests are made with a secret, so a client cannot choose keys that collide.
class KeyTable {
 public:
  /// The slot stays valid until the table next changes.
  KeySlot* find(const Digest& digest) {
    const std::uint64_t hash = hash_of(digest);
    for (KeySlot* slot = first_from(hash); slot->hash == hash; ++slot) {
      if (slot->check == check_of(digest)) return slot;
    }
    return nullptr;
  }

  /// Where `find` begins.
  const KeySlot* search_start(const Digest& digest) const { return &slots_[home_index(hash_of(digest))]; }

  /// Adds a key that is absent.
  KeySlot& insert(const Digest& digest);

  /// Removes the slots for which `drop` returns true, in one pass, and shrinks if it is nearly empty.
  template <class Drop>
  void remove_if(Drop drop) {
    std::size_t next = 0;
    for (KeySlot& place : slots_) {
      if (place.hash == KeySlot::vacant) continue;
      const KeySlot slot = std::exchange(place, KeySlot{});
      if (drop(slot)) {
        --size_;
        continue;
      }
      next = std::max(next, home_index(slot.hash));
      slots_[next++] = slot;
    }
    if (size_ < homes_ / 8 && homes_ > min_homes) resize(size_ * 2);
  }

  /// Whether the next insertion will grow the table.
  bool is_crowded() const { return is_small() ? size_ * 2 >= homes_ : size_ * 12 >= homes_ * 11; }
  /// Grows the table unless a good number of insertions will fit.
  void make_room();
  /// Sizes an empty table for so many keys.
  void reserve(std::size_t keys) { resize(keys + keys / 7); }

  std::size_t size() const { return size_; }
  /// Vacant ones included.
  std::span<const KeySlot> slots() const { return slots_; }
  std::span<KeySlot> slots() { return slots_; }

 private:
  static constexpr std::size_t min_homes = 16;

  static std::uint64_t hash_of(const Digest& digest) { return std::min(digest.low, KeySlot::vacant - 1); }
  static std::uint32_t check_of(const Digest& digest) { return static_cast<std::uint32_t>(digest.high); }

  /// A small table is kept half empty: that costs little memory, and most look-ups end at their first slot.
  bool is_small() const { return homes_ < 2048; }

  std::size_t home_index(std::uint64_t hash) const {
    return static_cast<std::size_t>(core::Wide{hash} * homes_ >> 64);
  }

  KeySlot* first_from(std::uint64_t hash) {
    KeySlot* slot = &slots_[home_index(hash)];
    __builtin_prefetch(slot + 1);
    while (slot->hash < hash) ++slot;
    return slot;
  }

  void resize(std::size_t homes);

  std::vector<KeySlot> slots_{1};  // The homes, then any slots pushed past them; the last is always vacant.
  std::size_t homes_ = 0;
  std::size_t size_ = 0;
};

}  // namespace penstock::engine
