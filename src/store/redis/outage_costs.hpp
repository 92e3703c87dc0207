#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/journal/spool.hpp"
#include "store/redis/link.hpp"

namespace penstock::redis {

/// Keeps on disk what one loop admits under durable limits while the store is away. The loop itself charges
/// those costs from memory when the store is back; this copy is for when it is gone by then.
class OutageCosts {
 public:
  explicit OutageCosts(Link& link);

  /// Writes all that a key owes, before the request that changed it is served. See `OutageWriteBack::OnOwed`.
  void set(std::uint64_t id, const engine::Charge& owed, Micros since);
  /// Drops outdated records from the disk, and makes good a failed write. Call it a few times a second.
  void tick();
  /// Call it once the store has been charged.
  void clear();

  /// What charges the store for the costs in an abandoned spool.
  static std::vector<KeyOperation> charges_in(store::Spool& spool, Micros wall);

 private:
  Link& link_;
  store::Spool spool_;
  std::map<std::uint64_t, std::string> latest_;  ///< The record of each key that owes something.
  std::size_t records_written_ = 0;              ///< Since the outdated ones were last dropped.
  bool write_failed_ = false;
};

}  // namespace penstock::redis
