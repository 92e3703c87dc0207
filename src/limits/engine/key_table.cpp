#include "limits/engine/key_table.hpp"

#include <algorithm>

namespace penstock::engine {

KeySlot& KeyTable::insert(const Digest& digest) {
  if (is_crowded()) make_room();
  if (slots_[slots_.size() - 2].hash != KeySlot::vacant) resize(homes_);
  KeySlot* place = first_from(hash_of(digest));
  KeySlot* gap = place;
  while (gap->hash != KeySlot::vacant) ++gap;
  std::move_backward(place, gap, gap + 1);
  ++size_;
  return *place = KeySlot{.hash = hash_of(digest), .check = check_of(digest)};
}

void KeyTable::make_room() {
  if (size_ * (is_small() ? 16 : 8) < homes_ * 7) return;
  // A large table grows by a twelfth, which keeps a key under 40 bytes.
  resize(is_small() ? homes_ * 2 : homes_ + homes_ / 12);
}

void KeyTable::resize(std::size_t homes) {
  constexpr std::size_t spare_tail = 16;
  std::vector<KeySlot> old = std::move(slots_);
  homes_ = std::max(homes, min_homes);

  std::size_t end = 0;
  for (const KeySlot& slot : old) {
    if (slot.hash != KeySlot::vacant) end = std::max(end, home_index(slot.hash)) + 1;
  }
  slots_ = std::vector<KeySlot>(std::max(end, homes_) + spare_tail);
  std::size_t next = 0;
  for (const KeySlot& slot : old) {
    if (slot.hash == KeySlot::vacant) continue;
    next = std::max(next, home_index(slot.hash));
    slots_[next++] = slot;
  }
}

}  // namespace penstock::engine
