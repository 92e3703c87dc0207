#pragma once

#include <string>
#include <vector>

#include "limits/ledger/ledger.hpp"
#include "store/redis/link.hpp"

namespace penstock::redis {

/// Walks every server's keys, and notes the levels that it finds in the node's `LevelMemory`. It finds the
/// keys that nothing else could name, since the store has only their digests. It writes nothing.
class LevelScan {
 public:
  explicit LevelScan(Link& link) : link_(link) {}

  /// As `Ledger::remember_some_levels`. A server that fails is left for the next walk.
  void read_page(const engine::RulesByAllowance& rules, const ledger::Reply<bool>& reply);

 private:
  /// `seen_at` is a time on the server's clock from before the page was asked for.
  void on_page(const resp::Reply& page, Micros seen_at);
  void note(KeyOperation key, const std::string& stored, Micros seen_at);
  void end_read();

  Link& link_;
  std::vector<resp::Slot> servers_;  ///< One slot of each server still to walk; the last is in progress.
  std::string cursor_ = "0";
  engine::RulesByAllowance rules_;
  ledger::Reply<bool> reply_;
  std::size_t in_flight_ = 0;
};

}  // namespace penstock::redis
