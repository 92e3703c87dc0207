#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>
#include <penstock/calendar.hpp>
#include <stop_token>
#include <utility>

namespace penstock {

/// A source of time in place of the system's. It must be safe to call from several threads.
class Clock {
 public:
  struct Reading {
    std::chrono::microseconds steady{};  ///< Never goes back. Measures buckets and logs.
    WallTime wall;                       ///< Places windows.
  };

  virtual ~Clock() = default;
  virtual Reading now() = 0;
  /// Returns when the steady time is at least `steady`.
  virtual void sleep_until(std::chrono::microseconds steady) = 0;
};

/// A clock for tests. It moves when told to, and a caller that would sleep moves it instead.
class ManualClock final : public Clock {
 public:
  explicit ManualClock(WallTime start = {}) : reading_{.wall = start} {}

  Reading now() override {
    const std::lock_guard lock{mutex_};
    return reading_;
  }

  void sleep_until(std::chrono::microseconds steady) override {
    const std::lock_guard lock{mutex_};
    move_by(steady - reading_.steady);
  }

  void advance(std::chrono::microseconds span) {
    const std::lock_guard lock{mutex_};
    move_by(span);
  }

  /// Steps the wall clock alone, either way.
  void set_wall(WallTime wall) {
    const std::lock_guard lock{mutex_};
    reading_.wall = wall;
  }

 private:
  void move_by(std::chrono::microseconds span) {
    span = std::max(span, std::chrono::microseconds{});
    reading_ = {reading_.steady + span, reading_.wall + span};
  }

  std::mutex mutex_;
  Reading reading_;
};

/// How long a caller will wait: a duration, a time point of any standard clock, or `forever()`. A stop token
/// ends the wait sooner, as in `acquire(stop)` or `acquire({2s, stop})`.
class Deadline {
 public:
  template <class Rep, class Period>
  Deadline(std::chrono::duration<Rep, Period> wait) : wait_(saturated(wait)) {}

  template <class StandardClock, class Duration>
  Deadline(std::chrono::time_point<StandardClock, Duration> time)
      : wait_(
            saturated(Seconds{time.time_since_epoch()} - Seconds{StandardClock::now().time_since_epoch()})) {}

  Deadline(std::stop_token stop) : Deadline(forever(), std::move(stop)) {}
  Deadline(const Deadline& latest, std::stop_token stop) : wait_(latest.wait_), stop_(std::move(stop)) {}

  static Deadline forever() { return std::chrono::microseconds::max(); }

  /// The time that was left when the deadline was made.
  std::chrono::microseconds wait() const { return wait_; }
  const std::stop_token& stop() const { return stop_; }

 private:
  using Seconds = std::chrono::duration<long double>;

  static std::chrono::microseconds saturated(Seconds wait) {
    if (wait > std::chrono::years{100}) return std::chrono::microseconds::max();
    return std::chrono::round<std::chrono::microseconds>(std::max(wait, Seconds{}));
  }

  std::chrono::microseconds wait_;
  std::stop_token stop_;
};

}  // namespace penstock
