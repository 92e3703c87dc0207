#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "limits/engine/engine.hpp"
#include "limits/engine/sip_hash.hpp"

namespace penstock::engine {

/// Keeps the waiting requests for each key in arrival order, across threads. A waiter stands in the line of
/// the one limit that refuses it, so it delays only requests that share that limit and key.
class WaitLines {
 public:
  /// Past this many waiters, a request is decided at once.
  static constexpr std::size_t max_waiters = 100'000;

  class Waiter;

  /// One engine's waiters that have been woken, until its thread polls.
  class Inbox {
   public:
    explicit Inbox(Driver& driver) : driver_(driver) {}

   private:
    friend WaitLines;
    Driver& driver_;
    std::deque<Waiter*> woken_;
  };

  class Waiter {
   public:
    explicit Waiter(Inbox& inbox) : inbox_(inbox) {}
    bool is_in_line() const { return line_.has_value(); }

   private:
    friend WaitLines;
    Inbox& inbox_;
    std::uint64_t arrival_ = 0;
    std::optional<Digest> line_;
    bool is_woken_ = false;
  };

  bool is_empty() const { return count_.load(std::memory_order_relaxed) == 0; }
  bool is_full() const { return count_.load(std::memory_order_relaxed) >= max_waiters; }

  /// If an earlier waiter wants one of these keys, joins that line and returns the charge's index. With
  /// `only_metered`, it does not queue for limits on requests.
  std::optional<std::size_t> join_if_behind(Waiter& waiter, std::span<const Charge> charges,
                                            bool only_metered);
  /// Moves to the charge's line, where it is placed by its first arrival time.
  void join(Waiter& waiter, const Charge& charge);
  /// Leaves its line. If it was first, that wakes the next.
  void leave(Waiter& waiter);
  /// Wakes the first in each charge's line, since something was given back.
  void wake_first(std::span<const Charge> charges);
  /// Wakes the first in every line.
  void wake_each_first();
  /// A waiter that has been woken, or null.
  Waiter* next_woken(Inbox& inbox);

 private:
  using Line = std::map<std::uint64_t, Waiter*>;

  void move(Waiter& waiter, const Digest& line);
  void remove(Waiter& waiter);
  static void wake(Waiter& waiter);

  const SipKey secret_ = SipKey::random();
  std::atomic<std::size_t> count_{0};
  std::mutex mutex_;
  std::uint64_t arrivals_ = 0;
  std::map<Digest, Line> lines_;
};

}  // namespace penstock::engine
