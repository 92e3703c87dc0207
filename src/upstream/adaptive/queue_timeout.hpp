#pragma once

#include <optional>

#include "limits/core/time.hpp"

namespace penstock::upstream {

/// How long a request may wait for a slot of a plain upstream. A queue is taken for a burst, and its
/// requests may wait long, until one of them times out. From then on the queue is standing: waiting
/// would only slow the successes down, so the timeout is short, and grows back while nothing is shed.
///
/// It reads no clock and is not thread-safe.
class QueueTimeout {
 public:
  /// A slot was freed after being taken for `held`.
  void on_release(core::Micros now, core::Micros held);
  /// A request was shed because it had waited too long, or because the queue was full.
  void on_shed(core::Micros now) { last_shed_ = now; }

  /// The longest wait, for those already in the queue too. `slots` is the sum of the servers' limits.
  core::Micros timeout(core::Micros now, int slots) const;

 private:
  double mean_held_us_ = 0;
  double mean_gap_us_ = 0;  ///< Between one release and the next.
  core::Micros last_release_{};
  double longest_held_us_ = 0;  ///< Fades with each release.
  int releases_ = 0;            ///< Counted only up to the length of the moving average.
  std::optional<core::Micros> last_shed_;
};

}  // namespace penstock::upstream
