#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "limits/core/state.hpp"
#include "limits/engine/sip_hash.hpp"

// A memory store's contents, for another process on the same machine, which has the same steady clock.
namespace penstock::engine {

/// What decides where each key lies. A copy that keeps it can settle what the original admitted.
struct StoreLayout {
  SipKey secret;
  std::vector<std::uint64_t> keys_by_shard;
};

/// One key. The fields mean what `KeySlot`'s do.
struct KeyCopy {
  Digest digest;  ///< Only the bits that find the key.
  core::State state;
  core::Cost held;
  std::uint32_t idle_from = 0;
  std::uint8_t fullness = 0;
  bool drains = false;
  bool pinned = false;
  bool in_flight = false;  ///< `state.used` counts requests in flight, under a concurrency limit.
};

using KeyLog = std::span<const core::LogEntry>;

}  // namespace penstock::engine
