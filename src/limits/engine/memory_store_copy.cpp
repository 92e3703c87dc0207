#include <algorithm>

#include "limits/engine/memory_store.hpp"
#include "limits/engine/shard.hpp"

namespace penstock::engine {

StoreLayout MemoryStore::layout() const {
  StoreLayout layout{.secret = secret_};
  for (const auto& shard : shards_) layout.keys_by_shard.push_back(shard->keys());
  return layout;
}

void MemoryStore::for_each_key(const std::function<void(const KeyCopy&, KeyLog)>& visit) const {
  for (std::uint64_t index = 0; index < shards_.size(); ++index) {
    for (const KeySlot& slot : shards_[index]->slots()) {
      if (slot.hash == KeySlot::vacant) continue;
      const KeyRecord record = slot.read();
      const core::CostLog* log = record.key_state.log;
      visit({.digest = {slot.hash, index << 32 | slot.check},
             .state = record.key_state.state,
             .held = record.held,
             .idle_from = slot.idle_from,
             .fullness = static_cast<std::uint8_t>(slot.fullness),
             .drains = slot.drains != 0,
             .pinned = slot.pinned != 0,
             .in_flight = slot.fullness == KeySlot::in_flight},
            log != nullptr ? log->entries() : KeyLog{});
    }
  }
}

void MemoryStore::adopt_layout(const StoreLayout& layout, std::size_t max_keys) {
  secret_ = layout.secret;
  shards_.clear();
  const std::size_t keys_per_shard = std::max<std::size_t>(max_keys / layout.keys_by_shard.size(), 1);
  for (const std::uint64_t keys : layout.keys_by_shard)
    shards_.emplace_back(std::make_unique<Shard>(keys_per_shard))->reserve(keys);
}

void MemoryStore::add_key(const KeyCopy& key, KeyLog log) {
  shard_of(key.digest).add(key, log);
}

}  // namespace penstock::engine
