#include "io/net/loop.hpp"

#include <array>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/check/contain.hpp"
#include "io/net/loop_state.hpp"

namespace penstock::net {
namespace {

constexpr std::uint64_t sweep_interval_ms = 100;
/// Deferred work may schedule more. After this many rounds, the rest waits until the sockets have been read.
constexpr int rounds_per_iteration = 16;
/// Timers wait for this many batches of sockets, so that after a stall a response is read before its timeout.
constexpr int batches_per_iteration = 32;

template <class Handle>
LoopState& state_of(Handle* handle) {
  return *static_cast<LoopState*>(handle->loop->data);
}

template <class... Handles>
void close_handles(Handles&... handles) {
  (uv_close(reinterpret_cast<uv_handle_t*>(&handles), nullptr), ...);
}

/// Returns the descriptor that is readable when `uv` has work.
int start_libuv(uv_loop_t& uv) {
  if (const int error = uv_loop_init(&uv); error != 0) {
    throw std::runtime_error{std::string{"cannot start an event loop: "} + uv_strerror(error)};
  }
  return uv_backend_fd(&uv);
}

}  // namespace

LoopState::LoopState(Loop& loop) : poller{start_libuv(uv)}, resolver{loop} {
  uv.data = this;
  uv_async_init(&uv, &wake, [](uv_async_t* handle) { state_of(handle).run_posted(); });
  uv_timer_init(&uv, &sweeper);
  uv_timer_start(
      &sweeper, [](uv_timer_t* handle) { state_of(handle).sweep(); }, sweep_interval_ms, sweep_interval_ms);
}

void LoopState::run_iteration() {
  uv_update_time(&uv);
  const bool may_sleep = ready.empty() && queues_are_empty();
  Poller::Outcome polled = poller.wait(Millis{may_sleep ? uv_backend_timeout(&uv) : 0});
  bool libuv_has_work = false;
  for (int batch = 1;; ++batch) {
    libuv_has_work = libuv_has_work || polled.other_has_work;
    uv_update_time(&uv);
    // With time to spare, holding one socket's output until the others are read would only add latency.
    ready.run([&] {
      if (polled.batch_is_small) finish_iteration();
    });
    if (!polled.batch_is_full || batch == batches_per_iteration) break;
    finish_iteration();
    polled = poller.wait(Millis{0});
  }
  if (libuv_has_work || uv_backend_timeout(&uv) == 0) uv_run(&uv, UV_RUN_NOWAIT);
  finish_iteration();
}

void LoopState::run_posted() {
  std::vector<Task> tasks;
  {
    const std::lock_guard lock{posted_mutex};
    tasks.swap(posted);
    if (std::exchange(stop_asked, false)) stopping = true;
  }
  for (const Task& task : tasks) check::contain("running a posted task", task);
}

void LoopState::sweep() {
  const Millis time = now();
  // Downwards, because a callback may remove deadlines, which moves the last into each gap.
  for (std::size_t slot = expiries.size(); slot-- > 0;) {
    if (slot >= expiries.size() || expiries[slot].at >= time) continue;
    expiries[slot].at = Millis::max();
    check::contain("handling a timeout", expiries[slot].deadline->on_expiry_);
  }
}

void LoopState::finish_iteration() {
  for (int round = 0; round < rounds_per_iteration && !queues_are_empty(); ++round) {
    for (int pass = 0; pass < rounds_per_iteration && !deferred.empty(); ++pass) deferred.run();
    flush();
    destroy_disposed();
  }
}

void LoopState::flush() {
  outgoing_flushes.run();
  accepted_flushes.run();
}

void LoopState::destroy_disposed() {
  while (!disposed.empty()) {
    const auto last = std::move(disposed.back());  // Its destructor may add to the list.
    disposed.pop_back();
  }
  closed_sockets.clear();
}

void DeferredQueue::run_first() {
  auto& first = static_cast<Deferred&>(*end_.next);
  first.unlink();
  check::contain("running deferred work", first.task_);
}

Loop::Loop() : state_{std::make_unique<LoopState>(*this)} {}

Loop::~Loop() {
  LoopState& state = *state_;
  check::invariant(!state.running, "a loop is not destroyed while it runs");
  state.closing = true;
  state.resolver.wait_for_look_ups();
  close_handles(state.wake, state.sweeper);
  state.posted.clear();
  state.destroy_disposed();
  state.flush();
  state.closing_sockets.clear();
  state.destroy_disposed();
  while (state.offloaded > 0) uv_run(&state.uv, UV_RUN_ONCE);
  uv_run(&state.uv, UV_RUN_NOWAIT);
  uv_loop_close(&state.uv);
}

void Loop::run() {
  LoopState& state = *state_;
  if (!check::invariant(!state.running, "a loop is not run from inside itself")) return;
  state.thread.adopt();
  state.running = true;
  uv_update_time(&state.uv);
  state.finish_iteration();
  uv_run(&state.uv, UV_RUN_NOWAIT);  // Only this makes libuv watch its own descriptors.
  while (!state.stopping) state.run_iteration();
  state.finish_iteration();
  state.running = state.stopping = false;
}

// `stop` and `post` wake the loop while they hold the lock. Otherwise it could finish and be destroyed
// between their unlocking and their waking it.
void Loop::stop() {
  const std::lock_guard lock{state_->posted_mutex};
  state_->stop_asked = true;
  uv_async_send(&state_->wake);
}

void Loop::post(Task task) {
  const std::lock_guard lock{state_->posted_mutex};
  state_->posted.push_back(std::move(task));
  uv_async_send(&state_->wake);
}

void Loop::offload(Task work, Task done) {
  struct Job {
    uv_work_t request;
    Task work;
    Task done;
  };
  verify_thread();
  auto* job = new Job{{}, std::move(work), std::move(done)};
  job->request.data = job;
  ++state_->offloaded;
  uv_queue_work(
      &state_->uv, &job->request,
      [](uv_work_t* request) {
        check::contain("doing offloaded work", static_cast<Job*>(request->data)->work);
      },
      [](uv_work_t* request, int /*status*/) {
        const std::unique_ptr<Job> finished{static_cast<Job*>(request->data)};
        LoopState& state = state_of(request);
        --state.offloaded;
        if (!state.closing && finished->done) check::contain("finishing offloaded work", finished->done);
      });
}

void Loop::dispose(std::shared_ptr<void> object) noexcept {
  verify_thread();
  if (check::contain("disposing of an object", [&] { state_->disposed.push_back(std::move(object)); }))
    return;
  // Memory has run out. One of the object's methods may be running, so leaking it is the only safe choice.
  alignas(std::shared_ptr<void>) std::array<std::byte, sizeof object> never_destroyed{};
  new (never_destroyed.data()) std::shared_ptr<void>{std::move(object)};
}

void Loop::verify_thread() const {
  state_->verify_thread();
}

Millis Loop::now() const {
  return state_->now();
}

Deadline::Deadline(Loop& loop, Task on_expiry)
    : loop_{loop.state()}, on_expiry_{std::move(on_expiry)}, slot_{loop_.expiries.size()} {
  loop_.verify_thread();
  loop_.expiries.push_back({Millis::max(), this});
}

// The deadline that fills the gap may belong to an object in a free list, which ASan has marked as unusable.
[[gnu::no_sanitize_address]] Deadline::~Deadline() {
  loop_.verify_thread();
  loop_.expiries[slot_] = loop_.expiries.back();
  loop_.expiries[slot_].deadline->slot_ = slot_;
  loop_.expiries.pop_back();
}

void Deadline::expire_in(Millis wait) {
  const Millis now = loop_.now();
  loop_.expiries[slot_].at = now + std::min(wait, Millis::max() - now);
}

void Deadline::clear() {
  loop_.expiries[slot_].at = Millis::max();
}

Deferred::Deferred(Loop& loop, Task task) : Deferred{loop.state().deferred, std::move(task)} {}

Deferred::Deferred(DeferredQueue& queue, Task task) : queue_{queue}, task_{std::move(task)} {}

void Deferred::schedule() noexcept {
  if (!linked()) link_before(queue_.end_);
}

}  // namespace penstock::net
