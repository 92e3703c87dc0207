#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "limits/engine/large_record.hpp"

namespace penstock::engine {

/// Steady time in steps of 2^20 µs, about a second. The largest value is never.
using CoarseTime = std::uint32_t;

constexpr CoarseTime coarse_time(Micros steady) {
  return static_cast<CoarseTime>(
      std::clamp<std::int64_t>(steady.count() >> 20, 0, std::numeric_limits<CoarseTime>::max() - 1));
}

/// One key in 32 bytes. It notes when it can be freed and how full it is, so sweeping and eviction need no
/// rule.
struct alignas(32) KeySlot {
  static constexpr std::uint64_t vacant = std::numeric_limits<std::uint64_t>::max();
  /// The `fullness` of a key at its capacity.
  static constexpr unsigned full = 64;
  /// In place of a `fullness`: the key has requests in flight under a concurrency limit. It is pinned.
  static constexpr unsigned in_flight = 127;

  std::uint64_t hash = vacant;  ///< With `check`, 96 bits of the key's digest.
  std::uint32_t check = 0;
  CoarseTime idle_from = 0;  ///< From then on the key is as good as new, unless it `has_holds`.
  std::uint64_t stamp : 54 = 0;
  std::uint64_t fullness : 7 = 0;  ///< The level when last written, rounded up; `full + 1` in debt.
  std::uint64_t drains : 1 = 0;    ///< The level falls evenly from `stamp` to `idle_from`.
  std::uint64_t pinned : 1 = 0;    ///< Never evicted.
  std::uint64_t is_large : 1 = 0;
  union {
    std::uint64_t amounts = 0;  ///< From the lowest bit: the carry's width (6 bits), the carry, `used`.
    LargeRecord* large;         ///< Owned, through a `LargeRecordPool`.
  };

  KeyRecord read() const {
    if (is_large != 0) return {{large->state, &large->log}, large->held};
    const auto width = static_cast<unsigned>(amounts & 63);
    const std::uint64_t both = amounts >> 6;
    const std::uint64_t used = both >> width;
    return {{{Cost{static_cast<std::int64_t>(used)}, static_cast<std::int64_t>(both - (used << width)),
              Micros{static_cast<std::int64_t>(stamp)}}}};
  }

  /// Writes `state` in place, if it fits. The caller must free any `large` record that this replaces.
  bool pack(const core::State& state) {
    const auto used = static_cast<std::uint64_t>(state.used.count());
    const auto carry = static_cast<std::uint64_t>(state.carry);
    const auto time = static_cast<std::uint64_t>(state.stamp.count());
    const auto width = static_cast<unsigned>(std::bit_width(carry));
    if (width + std::bit_width(used) > 58 || std::bit_width(time) > 54) return false;
    amounts = (used << width | carry) << 6 | width;
    stamp = time;
    is_large = 0;
    return true;
  }

  bool has_holds() const { return pinned != 0 && is_large != 0 && large->held > Cost{}; }

  void keep_until(Micros steady) { idle_from = std::max(idle_from, coarse_time(steady) + 1); }

  /// At least the key's true fullness at `now`, a time before `idle_from`.
  unsigned fullness_at(CoarseTime now) const {
    const CoarseTime written = coarse_time(read().key_state.state.stamp);
    if (drains == 0 || now <= written + 1) return fullness;
    return static_cast<unsigned>(core::divide_up(
        core::product(static_cast<unsigned>(fullness), idle_from - now), idle_from - written - 1));
  }
};
static_assert(sizeof(KeySlot) == 32);

}  // namespace penstock::engine
