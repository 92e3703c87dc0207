#pragma once

#include <string>

#include "server/service/holds.hpp"
#include "server/upgrade/carried_holds.hpp"

namespace penstock::process {

/// Keeps the decision service's holds open through upgrades. It belongs to the main thread.
class HoldsHandover {
 public:
  /// Makes `directory` look here for the holds that no worker has. `store` must complete each request at
  /// once.
  HoldsHandover(net::Loop& loop, service::HoldDirectory& directory, engine::Store& store);

  upgrade::CarriedHolds& carried() { return carried_; }
  /// `successor` must be safe across threads. Each worker passes its holds in a task that this posts.
  void pass_to(upgrade::HoldKeeper& successor);

 private:
  service::HoldResult settle(const std::string& id, const service::Costs& costs);

  service::HoldDirectory& directory_;
  engine::Store& store_;
  upgrade::CarriedHolds carried_;
};

}  // namespace penstock::process
