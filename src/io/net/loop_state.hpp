#pragma once

#include <uv.h>

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "base/check/owner_thread.hpp"
#include "io/net/buffer.hpp"
#include "io/net/loop.hpp"
#include "io/net/resolver.hpp"
#include "io/net/socket.hpp"
#include "io/net/watch.hpp"

namespace penstock::net {

/// Scheduled `Deferred`s, oldest first.
class DeferredQueue {
 public:
  bool empty() const { return !end_.linked(); }
  /// Runs those scheduled before this call.
  void run() {
    run([] {});
  }
  /// The same, calling `after_each` after every task.
  void run(auto after_each) {
    if (empty()) return;
    batch_end_.link_before(end_);
    while (end_.next != &batch_end_) {
      run_first();
      after_each();
    }
    batch_end_.unlink();
  }

 private:
  friend class Deferred;
  void run_first();

  DeferredLink end_;
  DeferredLink batch_end_;  ///< In the list during `run`. Tasks scheduled meanwhile come after it.
};

/// What the parts of src/io/net share within one loop.
struct LoopState {
  struct Expiry {
    Millis at;
    Deadline* deadline;
  };

  /// The most that one read takes.
  static constexpr std::size_t read_size = std::size_t{256} << 10;
  /// Room to decrypt one read, plus a TLS record that earlier reads began.
  static constexpr std::size_t plain_size = 2 * read_size;

  explicit LoopState(Loop& loop);

  Millis now() {
    if (!running) uv_update_time(&uv);
    return Millis{uv_now(&uv)};
  }
  void verify_thread() const {
    if (running) thread.verify();
  }
  void run_iteration();
  void run_posted();
  void sweep();
  void finish_iteration();
  void flush();
  bool queues_are_empty() const {
    return deferred.empty() && outgoing_flushes.empty() && accepted_flushes.empty() && disposed.empty() &&
           closed_sockets.empty();
  }
  void destroy_disposed();

  uv_loop_t uv{};  ///< For timers, signals, posted tasks and work off the loop.
  Poller poller;
  uv_async_t wake{};
  uv_timer_t sweeper{};
  check::OwnerThread thread;
  bool running = false;
  bool stopping = false;
  bool closing = false;
  std::size_t offloaded = 0;

  std::mutex posted_mutex;  ///< Guards the next two.
  bool stop_asked = false;
  std::vector<Task> posted;

  std::vector<Expiry> expiries;
  DeferredQueue ready;
  DeferredQueue deferred;
  // All writes to upstreams are sent first, then all writes to clients. A process at the other end is then
  // woken once for a burst of messages, not once for each.
  DeferredQueue outgoing_flushes;
  DeferredQueue accepted_flushes;
  BufferPool buffers;
  std::unique_ptr<char[]> wire_scratch = std::make_unique_for_overwrite<char[]>(read_size);
  std::unique_ptr<char[]> plain_scratch = std::make_unique_for_overwrite<char[]>(plain_size);
  Resolver resolver;
  /// Sockets whose Stream is closed, and which are still sending.
  Socket::List closing_sockets;
  Socket::List closed_sockets;  ///< Destroyed with `disposed`.
  std::vector<std::shared_ptr<void>> disposed;
};

/// Closes `state->handle`, whose `data` is `state`, and deletes `state` once libuv is done with it.
template <class State>
void close_and_delete(State* state) {
  uv_close(reinterpret_cast<uv_handle_t*>(&state->handle),
           [](uv_handle_t* handle) { delete static_cast<State*>(handle->data); });
}

}  // namespace penstock::net
