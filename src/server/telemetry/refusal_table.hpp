#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "server/telemetry/refusal.hpp"

namespace penstock::telemetry {

/// Counts refusals by a hash, in fixed memory and constant time. A hash leads to a set of four slots. If
/// others fill them, each refusal lowers the smallest weight there by one, and at zero that slot is free. So
/// what is refused often gets a slot and keeps it, even in a flood of one-off keys. Weights fade, so a new
/// flood displaces an old one.
///
/// Replacing a row is the dear part. So once a period has seen `misses_before_sampling` refusals that had no
/// slot, only one in `miss_sample` of the rest competes for one, with the weight of them all.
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
  static constexpr std::size_t misses_before_sampling = 4 * slots;
  static constexpr int miss_sample = 16;

  struct Slot {
    void advance(std::int64_t to_period);
    std::int64_t recent(core::Micros wall) const;

    std::int64_t count = 0;  ///< This and `last` are the row's, kept here so that a count need not touch it.
    core::Micros last{};
    std::int64_t period = 0;
    std::int32_t weight = 0;
    std::int32_t in_period = 0;
    std::int32_t in_last_period = 0;
  };

  /// The weight with which a refusal that has no slot competes for one. Zero if it does not.
  int weight_of_miss(std::int64_t this_period);
  /// The slot of the set at `first` that has the least weight, or has been free for longest.
  std::size_t weakest(std::size_t first, std::int64_t this_period);

  std::vector<std::uint64_t> hashes_;
  std::vector<Slot> slots_;
  std::vector<Refusal> rows_;
  std::int64_t miss_period_ = 0;
  std::uint64_t misses_ = 0;
  std::minstd_rand random_;
};

}  // namespace penstock::telemetry
