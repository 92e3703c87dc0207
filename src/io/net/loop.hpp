#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>

// One event loop per thread. Each iteration waits for events, reads the ready sockets, runs timers and
// posted tasks, runs deferred work, and then sends what was written. When only a few sockets are ready, it
// runs deferred work and sends after reading each one.
// Only `Loop::post` and `Loop::stop` may be called from another thread.
// Whatever is made with a loop is destroyed before it, on its thread or while it is not running.
// Throughout src/io/net and src/io/http a callback is never made from inside the call that caused it, and
// its owner may be destroyed at any time, even from inside that callback.
// An exception from a callback is logged and counted (see check::contain), and the loop goes on.
namespace penstock::net {

using Millis = std::chrono::milliseconds;
using Task = std::function<void()>;

struct LoopState;
class DeferredQueue;

class Loop {
 public:
  Loop();
  /// Waits for offloaded work to finish. Posted tasks that have not run are dropped.
  ~Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  /// Runs until `stop`, even with nothing to do. It may be run again.
  void run();
  /// Makes `run` return after this loop iteration. From any thread.
  void stop();
  /// Runs `task` on the loop, in the order posted. From any thread.
  void post(Task task);
  /// Runs `work` on the process's pool of threads, in the order given, then `done` on the loop, even if
  /// `work` threw. Name look-ups do not use this pool, so long work cannot delay them.
  void offload(Task work, Task done);

  /// Destroys `object` at the end of this loop iteration, when none of its methods can still be running.
  void dispose(std::shared_ptr<void> object) noexcept;

  /// The steady clock, as read at the start of this loop iteration.
  Millis now() const;

  /// Checks the rule that a running loop is used only on its own thread.
  void verify_thread() const;

  /// For src/io/net's own use.
  LoopState& state() const { return *state_; }

 private:
  std::unique_ptr<LoopState> state_;
};

/// Calls back once after a wait: never early, and about a millisecond late at most on an idle loop.
class Timer {
 public:
  Timer(Loop& loop, Task on_time);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  /// Replaces any earlier wait.
  void start(std::chrono::microseconds wait);
  void stop();
  bool running() const;

 private:
  struct State;
  State* state_;
};

/// A timeout that costs one write to memory to set or clear, so every request can have one. The loop
/// checks all deadlines ten times a second, so it may fire up to 100 ms late.
class Deadline {
 public:
  Deadline(Loop& loop, Task on_expiry);
  ~Deadline();
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  void expire_in(Millis wait);
  void clear();

 private:
  friend struct LoopState;
  LoopState& loop_;
  Task on_expiry_;
  std::size_t slot_;
};

/// A node of a circular list, in which a DeferredQueue keeps its tasks. Alone, it points to itself.
struct DeferredLink {
  DeferredLink() = default;
  ~DeferredLink() { unlink(); }
  DeferredLink(const DeferredLink&) = delete;
  DeferredLink& operator=(const DeferredLink&) = delete;

  bool linked() const { return next != this; }
  void link_before(DeferredLink& other) {
    next = &other;
    previous = other.previous;
    previous->next = other.previous = this;
  }
  void unlink() {
    previous->next = next;
    next->previous = previous;
    previous = next = this;
  }

  DeferredLink* previous = this;
  DeferredLink* next = this;
};

/// Work for the end of a loop iteration: after a batch of sockets has been read, and before what was
/// written is sent. It suits batching, and allocates nothing.
class Deferred : DeferredLink {
 public:
  Deferred(Loop& loop, Task task);
  Deferred(DeferredQueue& queue, Task task);

  /// The task runs once, however often this is called before it does.
  void schedule() noexcept;

 private:
  friend class DeferredQueue;
  DeferredQueue& queue_;
  Task task_;
};

/// Calls back on the loop each time the process gets a signal.
class Signal {
 public:
  Signal(Loop& loop, int number, Task on_signal);
  ~Signal();
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;

 private:
  struct State;
  State* state_;
};

}  // namespace penstock::net
