#pragma once

#include <memory>
#include <vector>

#include "base/check/owner_thread.hpp"
#include "io/runtime/loop_driver.hpp"
#include "server/process/listeners.hpp"
#include "server/process/storage.hpp"
#include "server/telemetry/telemetry.hpp"
#include "upstream/pacing_scheduler.hpp"

namespace penstock::process {

class Server;

/// What one thread serves with: an engine, a handle on the store, and its share of each listener.
/// Only that thread may touch it.
class Worker {
 public:
  Worker(Server& server, net::Loop& loop);

  Server& server() { return server_; }
  net::Loop& loop() { return loop_; }
  WorkerStore& store() { return *store_; }
  engine::Engine& engine() { return engine_; }
  /// Null if no one could ask.
  telemetry::RefusalLog* refusals() { return recorder_ != nullptr ? &recorder_->refusals() : nullptr; }
  upstream::PacingScheduler& scheduler() { return scheduler_; }

  void listen(const OpenPort& port, const Settings& settings);
  void use(const Settings& settings);

  void drain();
  bool drained() const;
  /// Closes the listeners, and aborts any requests that are left.
  void close();

 private:
  check::OwnerThread thread_;
  Server& server_;
  net::Loop& loop_;
  std::unique_ptr<WorkerStore> store_;
  runtime::LoopDriver driver_{loop_, [this] { engine_.poll(); }};
  telemetry::Recorder* recorder_;
  engine::Engine engine_;
  runtime::LoopDriver scheduler_driver_{loop_, [this] { scheduler_.poll(); }};
  upstream::PacingScheduler scheduler_{store_->store(), scheduler_driver_};
  std::size_t draining_ = 0;
  std::vector<std::unique_ptr<WorkerListener>> listeners_;
};

}  // namespace penstock::process
