#pragma once

#include <sys/epoll.h>

#include "io/net/descriptor.hpp"
#include "io/net/loop.hpp"

namespace penstock::net {

/// Knows what one descriptor is ready for. The kernel reports only changes, so an event stays ready until
/// its owner says that it is exhausted. The watch must go before the descriptor is closed.
class Watch {
 public:
  /// `hangup`: the peer has stopped sending, but may still be reading. The socket then stays readable.
  /// `reset`: the peer is not reading either. An error on the socket counts as every event.
  enum Event : unsigned { readable = EPOLLIN, writable = EPOLLOUT, hangup = EPOLLRDHUP, reset = EPOLLHUP };

  Watch(Loop& loop, const Descriptor& descriptor, Task on_ready);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  /// Asks for `on_ready` when any of `events` is ready. If one already is, it comes in the next iteration.
  void want(unsigned events) {
    wanted_ = events;
    if (ready() != 0) call_.schedule();
  }
  /// The wanted events that are ready. By the time of a call there may be none.
  unsigned ready() const { return ready_ & wanted_; }
  /// Call this when a read found no more bytes, or a write found no more room.
  void clear_ready(Event event) {
    if (event != readable || (ready_ & hangup) == 0) ready_ &= ~event;
  }

 private:
  friend class Poller;

  void record_events(unsigned events);

  const Descriptor& poller_;
  int number_;
  unsigned wanted_ = 0;
  unsigned ready_ = 0;
  Deferred call_;
};

/// Waits for every watched descriptor of a loop. libuv could, but it has the kernel look at each socket
/// again after every message, and makes several system calls for each new one.
class Poller {
 public:
  /// `other` is the descriptor of another poller, to wait for beside the watches.
  explicit Poller(int other);

  struct Outcome {
    bool other_has_work = false;
    bool batch_is_small = false;  ///< More than one event, but few: the loop has time to spare.
    bool batch_is_full = false;   ///< More watches may be ready.
  };

  /// Schedules the calls of a batch of the watches that have become ready. A negative time is no limit.
  Outcome wait(Millis longest);

 private:
  friend class Watch;
  Descriptor descriptor_{::epoll_create1(EPOLL_CLOEXEC)};
};

}  // namespace penstock::net
