#include "library/limiters/callback_thread.hpp"

#include <future>
#include <memory>

#include "base/check/contain.hpp"

namespace penstock::detail {

// It is never destroyed, so a static limiter or a store's thread can still post to it as the program ends.
CallbackThread& CallbackThread::get() {
  static auto* const thread = new CallbackThread;
  return *thread;
}

CallbackThread::TaskId CallbackThread::post(std::function<void()> task, std::chrono::microseconds delay) {
  const Time due = std::chrono::steady_clock::now() + delay;
  const std::lock_guard lock{mutex_};
  const auto added = tasks_.emplace(TaskId{due, ++last_id_}, std::move(task)).first;
  if (added == tasks_.begin()) posted_.notify_one();
  return added->first;
}

void CallbackThread::cancel(const TaskId& id) {
  const std::lock_guard lock{mutex_};
  tasks_.erase(id);
}

void CallbackThread::await_due_tasks() {
  if (std::this_thread::get_id() == thread_.get_id()) return;
  const auto ran = std::make_shared<std::promise<void>>();
  post([ran] { ran->set_value(); });
  ran->get_future().wait();
}

void CallbackThread::run() {
  std::unique_lock lock{mutex_};
  for (;;) {
    posted_.wait(lock, [this] { return !tasks_.empty(); });
    if (const Time due = tasks_.begin()->first.first; due > std::chrono::steady_clock::now()) {
      posted_.wait_until(lock, due);
      continue;
    }
    auto task = tasks_.extract(tasks_.begin());
    lock.unlock();
    check::contain("running a limiter's callback", task.mapped());
    task = {};
    lock.lock();
  }
}

}  // namespace penstock::detail
