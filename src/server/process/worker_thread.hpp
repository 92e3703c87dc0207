#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "io/runtime/loop_thread.hpp"
#include "server/process/worker.hpp"

namespace penstock::process {

/// A worker on a thread of its own. These methods are for the main thread.
class WorkerThread {
 public:
  explicit WorkerThread(Server& server) {
    thread_.call([&] { worker_.emplace(server, thread_.loop()); });
  }
  ~WorkerThread() {
    thread_.call([this] { worker_.reset(); });
  }
  WorkerThread(const WorkerThread&) = delete;
  WorkerThread& operator=(const WorkerThread&) = delete;

  template <class Task>
  auto call(Task task) {
    return thread_.call([&] { return std::invoke(task, *worker_); });
  }

  /// Returns once the worker has stopped, with nothing pending in its store. It goes on when it is given
  /// the store to forward to, or null to keep its own.
  void pause_until(const std::shared_future<engine::Store*>& successor) {
    const auto paused = std::make_shared<std::promise<void>>();
    std::future<void> has_paused = paused->get_future();
    thread_.loop().post([this, paused, successor] {
      worker_->store().flush();
      paused->set_value();
      if (engine::Store* store = successor.get()) worker_->store().forward_to(*store);
    });
    has_paused.wait();
  }

 private:
  runtime::LoopThread thread_;
  std::optional<Worker> worker_;
};

}  // namespace penstock::process
