#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace penstock::detail {

/// The one thread on which every limiter's `_async` calls wait and complete. It starts with the first of
/// them, and lasts as long as the process. Safe across threads.
class CallbackThread {
 public:
  using Time = std::chrono::steady_clock::time_point;
  /// Tasks run in this order: by their time, and then as they were posted.
  using TaskId = std::pair<Time, std::uint64_t>;

  static CallbackThread& get();

  TaskId post(std::function<void()> task, std::chrono::microseconds delay = {});
  /// Does nothing if the task has run.
  void cancel(const TaskId& id);
  /// Waits until the tasks that are due have run, unless it is called from one.
  void await_due_tasks();

 private:
  CallbackThread() = default;
  [[noreturn]] void run();

  std::mutex mutex_;
  std::condition_variable posted_;
  std::map<TaskId, std::function<void()>> tasks_;
  std::uint64_t last_id_ = 0;
  std::thread thread_{[this] { run(); }};
};

}  // namespace penstock::detail
