#pragma once

#include <string>

#include "limits/ledger/record_mirror.hpp"
#include "server/service/holds.hpp"
#include "server/upgrade/carried_holds.hpp"
#include "server/upgrade/saved_holds.hpp"

namespace penstock::process {

/// Keeps the decision service's holds open through upgrades and restarts. It belongs to the main thread.
class HoldsHandover {
 public:
  /// Makes `directory` look here for the holds that no worker has. `store` must complete each request at
  /// once.
  HoldsHandover(net::Loop& loop, service::HoldDirectory& directory, engine::Store& store);

  upgrade::CarriedHolds& carried() { return carried_; }
  /// `successor` must be safe across threads. Each worker passes its holds in a task that this posts.
  void pass_to(upgrade::HoldKeeper& successor);

  // For a restart without a shared store. The last two run the loop until `records` has been written.
  /// Has each worker pass its holds here, in a task that this posts.
  void gather();
  /// Call it once the workers have done so.
  void save(ledger::RecordMirror& records);
  void reopen(ledger::RecordMirror& records, engine::MemoryStore& memory, upgrade::KeptCounts kept);

 private:
  /// Returns why it failed, or nothing.
  std::string write(ledger::RecordMirror& records, const ledger::RecordChange& change);
  service::HoldResult settle(const std::string& id, const service::Costs& costs);

  net::Loop& loop_;
  service::HoldDirectory& directory_;
  engine::Store& store_;
  upgrade::CarriedHolds carried_;
};

}  // namespace penstock::process
