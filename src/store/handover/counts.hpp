#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <utility>

#include "limits/engine/memory_store.hpp"

// What one process gives the next, so that no count is lost in an upgrade or a restart.
namespace penstock::store::handover {

/// Raise it with any change to the bytes that this folder writes. Two processes must have the same.
inline constexpr std::uint32_t format_version = 1;

/// The concurrency slots that another process's requests have. Nothing but a settlement frees a slot, so
/// they are tracked in case that process dies.
class OpenSlots {
 public:
  void add(const engine::Digest& key, core::Cost slots);
  void note_decision(const engine::StoreRequest& request);
  void note_settlement(const engine::StoreRequest& request);
  /// Frees those that are left. The store must complete such settlements at once.
  void release(engine::Store& store, core::Instant now);

 private:
  struct Slots {
    engine::Digest key;
    core::Cost count;
  };

  std::map<std::pair<std::uint64_t, std::uint32_t>, Slots> by_key_;
};

/// Gives every key to `write`, in pieces. Nothing may use the store meanwhile.
void write_counts(const engine::MemoryStore& memory, const std::function<void(std::string_view)>& write);

/// Fills a store that has not been used. Throws std::runtime_error if the bytes are of another format, or cut
/// short.
OpenSlots read_counts(std::string_view bytes, engine::MemoryStore& memory, std::size_t max_keys);

}  // namespace penstock::store::handover
