#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace penstock::redis {

/// Says when a busy loop should hold its operations back briefly, to send them in a larger batch. A script
/// call costs the store as much as several decisions, so a short wait under load multiplies what it can
/// serve. A lone caller never waits.
class BatchDelay {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;
  static constexpr std::chrono::microseconds longest{500};

  /// Call it at the end of each loop iteration that added to the waiting `operations`, and when the time is
  /// up. `overlaps` says that an earlier call is still in flight. Operations for several `servers` make a
  /// call to each, so it waits for more of them, and longer.
  bool should_wait(std::size_t operations, bool overlaps, TimePoint now, std::size_t servers = 1) {
    if (overlaps) busy_until_ = now + busy_for;
    if (!waiting_) began_ = now;
    const TimePoint until =
        began_ + longest * static_cast<int>(std::clamp<std::size_t>(servers, 1, most_waits));
    const std::size_t plenty = std::max(plenty_in_all, plenty_for_each_server * servers);
    // If every client is already waiting for a reply, no wait can grow the batch. So after several waits that
    // gathered little, it stops waiting for a while.
    if (now >= until) small_batches_ = operations < worthwhile ? small_batches_ + 1 : 0;
    if (operations >= plenty) small_batches_ = 0;
    if (now >= until && small_batches_ >= small_batches_to_give_up) useless_until_ = now + useless_for;
    has_time_left_ = now < until && now < busy_until_ && now >= useless_until_;
    waiting_ = operations < plenty && has_time_left_;
    return waiting_;
  }

  /// Whether the wait ended only because there were plenty. Some of them may then be kept back.
  bool has_time_left() const { return has_time_left_; }
  /// Some operations were kept back, of which the first came at `oldest`.
  void go_on_waiting(TimePoint oldest) {
    waiting_ = true;
    began_ = oldest;
  }

 private:
  static constexpr std::size_t worthwhile = 8;
  static constexpr std::size_t plenty_in_all = 32;
  static constexpr std::size_t plenty_for_each_server = 16;
  static constexpr std::size_t most_waits = 8;
  static constexpr std::size_t small_batches_to_give_up = 4;
  static constexpr std::chrono::milliseconds busy_for{50};
  static constexpr std::chrono::milliseconds useless_for{250};

  bool waiting_ = false;
  bool has_time_left_ = false;
  std::size_t small_batches_ = 0;  ///< In a row.
  TimePoint began_;
  TimePoint busy_until_;
  TimePoint useless_until_;
};

}  // namespace penstock::redis
