#pragma once

#include <vector>

#include "server/alerts/monitor.hpp"
#include "server/process/storage.hpp"

namespace penstock::process {

/// The main thread's store, for requests that an earlier process's engine made. It completes each at once,
/// and tells the alerts' watcher, as an engine would.
class ImmediateStore final : public engine::Store {
 public:
  ImmediateStore(WorkerStore& store, alerts::Monitor& alerts) : store_(store), alerts_(alerts) {}

  engine::Completion decide(engine::StoreRequest& request, core::Instant now) override {
    if (store_.store().decide(request, now) == engine::Completion::pending) store_.flush();
    engine::SpendWatcher* const watcher = alerts_.watcher();
    if (watcher != nullptr && request.intent == engine::Intent::charge)
      watcher->on_verdict(engine::verdict_of(request));
    return engine::Completion::done;
  }

  engine::Completion settle(engine::StoreRequest& request, core::Instant now) override {
    if (store_.store().settle(request, now) == engine::Completion::pending) store_.flush();
    if (engine::SpendWatcher* const watcher = alerts_.watcher()) {
      // After a restart, a hold's charges are plain ones whose cost is corrected.
      std::vector<engine::Charge> charges{request.charges.begin(), request.charges.end()};
      for (std::size_t i = 0; i < charges.size(); ++i)
        charges[i].hold = charges[i].hold || request.final_costs[i] != charges[i].cost;
      watcher->on_settled(charges);
    }
    return engine::Completion::done;
  }

 private:
  WorkerStore& store_;
  alerts::Monitor& alerts_;
};

}  // namespace penstock::process
