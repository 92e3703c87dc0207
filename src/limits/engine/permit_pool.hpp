#pragma once

#include <map>
#include <memory_resource>

#include "base/check/owner_thread.hpp"
#include "base/pool/pool.hpp"
#include "limits/engine/wait_lines.hpp"

namespace penstock::engine {

class PermitState;

/// What one engine's permits share: the engine's parts, their timers, and the pool that they are reused from.
class PermitPool {
 public:
  /// Timers with the same time fire in the order in which they were added.
  using Timers = std::pmr::multimap<Micros, PermitState*>;

  PermitPool(Store& shared_store, WaitLines& wait_lines, Driver& its_driver, Observer* its_observer);
  ~PermitPool();

  PermitState& take();
  void give_back(PermitState& state);
  bool idle() const { return states_.in_use() == 0; }

  Timers::iterator add_timer(Micros due, PermitState& state);
  void remove_timer(Timers::iterator timer) { timers_.erase(timer); }
  void poll();

  Store& store;
  WaitLines& lines;
  Driver& driver;
  Observer* const observer;
  SpendWatcher* watcher = nullptr;
  WaitLines::Inbox inbox;
  check::OwnerThread owner;

 private:
  std::pmr::unsynchronized_pool_resource timer_memory_;
  Timers timers_{&timer_memory_};
  pool::Pool<PermitState> states_;
};

}  // namespace penstock::engine
