#include "upstream/adaptive/queue_timeout.hpp"

#include <algorithm>
#include <cstdint>

namespace penstock::upstream {
namespace {

/// A timeout is the longest of four spans, so that it suits fast, slow, narrow and uneven services alike.
struct TimeoutRule {
  double least_us;
  double holds;     ///< In mean times for which a slot is taken.
  double releases;  ///< In mean times between one free slot and the next.
  /// In multiples of the longest recent hold, since one slow request can stall the queue. This span is at
  /// most three times `least_us`.
  double longest_holds;

  core::Micros apply(double mean_held_us, double longest_held_us, double gap_us) const {
    const double span = std::max(mean_held_us * holds, gap_us * releases);
    const double stall = std::min(longest_held_us * longest_holds, 3 * least_us);
    return core::Micros{static_cast<std::int64_t>(std::max({least_us, span, stall}))};
  }
};

/// Outlasts the random queues of a service at 70% load, and a probe by AdaptiveLimit.
constexpr TimeoutRule burst_rule{.least_us = 1e6, .holds = 5, .releases = 100, .longest_holds = 3};
/// Enough for a request that goes to the front of the queue to find a slot.
constexpr TimeoutRule standing_rule{.least_us = 1e5, .holds = 0.5, .releases = 8, .longest_holds = 0.3};

}  // namespace

void QueueTimeout::on_release(core::Micros now, core::Micros held) {
  constexpr int averaged = 64;
  releases_ = std::min(releases_ + 1, averaged);
  mean_held_us_ += (static_cast<double>(held.count()) - mean_held_us_) / releases_;
  // The time before the slot was taken may have been idle.
  const core::Micros gap =
      releases_ == 1 ? held : std::max(std::min(now - last_release_, held), core::Micros{});
  mean_gap_us_ += (static_cast<double>(gap.count()) - mean_gap_us_) / releases_;
  last_release_ = now;
  longest_held_us_ = std::max(longest_held_us_ * 0.998, static_cast<double>(held.count()));
}

core::Micros QueueTimeout::timeout(core::Micros now, int slots) const {
  // Slots are held long while a server works off a backlog, but they come free as often as ever.
  const double gap_us = std::min(mean_held_us_ / std::max(slots, 1), mean_gap_us_);
  const core::Micros burst = burst_rule.apply(mean_held_us_, longest_held_us_, gap_us);
  if (!last_shed_) return burst;
  // It grows back slowly, so that a mild overload cannot fill the queue again between two sheds.
  const core::Micros regained = std::max(now - *last_shed_, core::Micros{}) / 20;
  return std::min(burst, standing_rule.apply(mean_held_us_, longest_held_us_, gap_us) + regained);
}

}  // namespace penstock::upstream
