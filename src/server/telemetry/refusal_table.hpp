#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include "server/telemetry/refusal.hpp"

namespace penstock::telemetry {

/// Counts refusals by a hash, in fixed memory and constant time. A hash leads to a set of four slots. If
/// others fill them, each refusal lowers the smallest weight there by one, and at zero that slot is free. So
/// what is refused often gets a slot and keeps it, even in a flood of one-off keys. Weights fade, so a new
/// flood displaces an old one.
class RefusalTable {
 public:
  static constexpr std::size_t slots = 2048;
  static constexpr core::Micros period = std::chrono::seconds{10};
  /// A row is forgotten once it has been quiet for this long.
  static constexpr core::Micros memory = std::chrono::hours{1};

  struct Counted {
    Refusal* row = nullptr;  ///< Null if it found no slot.
    bool is_new = false;     ///< The row's text is another's, for the caller to replace.
    std::int64_t in_period = 0;
  };

  /// Only the first call allocates.
  Counted count(std::uint64_t hash, core::Micros wall);
  /// The wanted rows, unmerged. Of more than `most`, those that rank highest.
  Refusals find(const std::function<bool(const Refusal&)>& is_wanted, std::size_t most,
                core::Micros wall) const;

 private:
  static constexpr std::size_t ways = 4;

  struct Slot {
    void advance(std::int64_t to_period);
    std::int64_t recent(core::Micros wall) const;

    std::uint64_t hash = 0;
    std::int64_t period = 0;
    std::int32_t weight = 0;
    std::int32_t in_period = 0;
    std::int32_t in_last_period = 0;
  };

  std::vector<Slot> slots_;
  std::vector<Refusal> rows_;
};

}  // namespace penstock::telemetry
