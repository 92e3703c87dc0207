#pragma once

#include <map>

#include "limits/ledger/ledger.hpp"
#include "store/redis/level_scan.hpp"
#include "store/redis/link.hpp"
#include "store/redis/records.hpp"
#include "store/redis/scan.hpp"
#include "store/redis/shared_records.hpp"

namespace penstock::redis {

/// The fleet's ledger. A call is an orphan while its node has had no heartbeat for `hold_ttl`.
class SharedLedger final : public ledger::Ledger {
 public:
  /// Removes the entry of a call whose refunds have been made, and calls back.
  using Release = std::function<void(const std::string& id, const UnsettledCall&, net::Task done)>;

  SharedLedger(net::Loop& loop, Link& link, Release release)
      : link_(link),
        keys_(link.node().settings().prefix),
        records_(loop, link),
        release_(std::move(release)) {}

  SharedRecords& records() { return records_; }

  void usage(ledger::UsageQuery query, ledger::Reply<ledger::UsageReport> reply) override;
  void calls(ledger::CallQuery query, ledger::Reply<std::vector<ledger::CallRecord>> reply) override;
  void records_after(ledger::Cursor cursor, ledger::Reply<ledger::RecordPage> reply) override;
  void change_records(ledger::Cursor cursor, std::vector<ledger::RecordChange> changes,
                      ledger::Durability durability, ledger::Reply<ledger::ChangeResult> reply) override;
  void put_back(std::vector<ledger::Record> records, ledger::Reply<bool> reply) override;
  void remember_some_levels(const engine::RulesByAllowance& rules, const ledger::Reply<bool>& reply) override;
  void orphaned_holds(ledger::Reply<std::vector<ledger::OrphanedHold>> reply) override;
  void release_hold(std::string id, ledger::Reply<bool> reply) override;
  ledger::Health health() const override;

 private:
  using Calls = std::map<std::string, UnsettledCall>;

  /// The orphaned holds. With `tidies`, it also finishes dead nodes' settlements and retires old orphans.
  void orphans(bool tidies, const ledger::Reply<Calls>& reply);
  void pick_orphans(const Entries& entries, const Entries& old_entries, bool tidies,
                    const ledger::Reply<Calls>& reply);
  /// Takes out of `calls` those that were `undecided` when their node died, and that no limit was charged
  /// for. With `tidies`, their entries are removed, and those of the charged ones become `open`.
  void drop_uncharged(Calls calls, Entries undecided, bool tidies, const ledger::Reply<Calls>& reply);
  /// Moves calls that are too old to be released into the usage, and replies with the others.
  void retire_oldest(Calls calls, const ledger::Reply<Calls>& reply);
  /// Part of listing the orphans, which one node of the fleet does every `hold_ttl`.
  void forget_old_calls();
  void finish_settlements(const std::string& id, const std::string& entry);
  /// Sends the operations in order. Each applies once, so a try that fails halfway can be repeated.
  void send_all(std::vector<KeyOperation> operations, const ledger::Reply<bool>& reply);
  /// Does nothing if the entry has changed meanwhile. An empty `next` removes it.
  void replace_entry(const std::string& id, const std::string& entry, const std::string& next);

  Link& link_;
  LedgerKeys keys_;
  SharedRecords records_;
  LevelScan level_scan_{link_};
  Release release_;
};

}  // namespace penstock::redis
