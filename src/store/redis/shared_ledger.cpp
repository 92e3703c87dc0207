#include "store/redis/shared_ledger.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "store/redis/call_scan.hpp"
#include "store/redis/hold_lookup.hpp"
#include "store/redis/level_reading.hpp"
#include "store/redis/usage_scan.hpp"

namespace penstock::redis {
namespace {

using ledger::Reply;

constexpr std::size_t calls_tidied_at_once = 256;
/// The store keeps a hold for twice as long: see key_records.lua.
constexpr std::chrono::hours holds_surely_kept_for{1};

}  // namespace

void SharedLedger::usage(ledger::UsageQuery query, Reply<ledger::UsageReport> reply) {
  orphans(false, unless_error<Calls>(reply, [this, query, reply](const Calls& orphaned) {
            std::vector<ledger::UsageRow> rows;
            for (const auto& [id, call] : orphaned) rows.push_back(ledger::row_of(call.held_at, call.usage));
            scan_usage(link_, query, std::move(rows), reply);
          }));
}

void SharedLedger::calls(ledger::CallQuery query, Reply<std::vector<ledger::CallRecord>> reply) {
  orphans(false, unless_error<Calls>(reply, [this, query, reply](const Calls& orphaned) {
            ledger::CallPicker picker{query};
            for (const auto& [id, call] : orphaned)
              picker.add({id, call.held_at, call.usage, call.held_at.count()});
            scan_calls(link_, std::move(picker), reply);
          }));
}

void SharedLedger::records_after(ledger::Cursor cursor, Reply<ledger::RecordPage> reply) {
  records_.after(cursor, reply);
}

void SharedLedger::change_records(ledger::Cursor cursor, std::vector<ledger::RecordChange> changes,
                                  ledger::Durability durability, Reply<ledger::ChangeResult> reply) {
  records_.change(cursor, changes, durability, reply);
}

void SharedLedger::put_back(std::vector<ledger::Record> records, Reply<bool> reply) {
  records_.put_back(records, reply);
}

void SharedLedger::remember_some_levels(const engine::RulesByAllowance& rules, const Reply<bool>& reply) {
  level_scan_.read_page(rules, reply);
}

void SharedLedger::forget_old_calls() {
  const Micros now = link_.store_time(KeyLayout::ledger_slot());
  const Micros kept_for = link_.node().keep_calls();
  if (kept_for >= now) return;
  const auto oldest = std::chrono::floor<std::chrono::milliseconds>(now - kept_for);
  link_.ask(resp::command({"XTRIM", keys_("finished"), "MINID", std::to_string(oldest.count())}),
            [](const resp::Reply& /*reply*/) {});
}

void SharedLedger::orphaned_holds(Reply<std::vector<ledger::OrphanedHold>> reply) {
  forget_old_calls();
  orphans(true, unless_error<Calls>(reply, [reply](const Calls& calls) {
            std::vector<ledger::OrphanedHold> holds;
            for (const auto& [id, call] : calls) holds.push_back({id, call.held_at, call.usage});
            std::ranges::sort(holds, {}, &ledger::OrphanedHold::held_at);
            holds.resize(std::min(holds.size(), ledger::max_listed_holds));
            reply({std::move(holds)});
          }));
}

void SharedLedger::release_hold(std::string id, Reply<bool> reply) {
  orphans(false, unless_error<Calls>(reply, [this, id, reply](const Calls& calls) {
            const auto found = calls.find(id);
            if (found == calls.end()) return reply({false});
            UnsettledCall call = found->second;
            const Micros latest_run = link_.store_time(KeyLayout::ledger_slot()) + link_.timeout();
            std::erase_if(call.refunds,
                          [&](const KeyOperation& each) { return window_has_ended(each, latest_run); });
            std::vector<KeyOperation> operations = call.settlements;
            operations.insert(operations.end(), call.refunds.begin(), call.refunds.end());
            send_all(std::move(operations), unless_error<bool>(reply, [this, id, call, reply](bool /*sent*/) {
                       release_(id, call, [reply] { reply({true}); });
                     }));
          }));
}

void SharedLedger::send_all(std::vector<KeyOperation> operations, const Reply<bool>& reply) {
  const Micros latest_run = link_.store_time(KeyLayout::ledger_slot()) + link_.timeout();
  std::erase_if(operations, [&](const KeyOperation& each) { return window_has_ended(each, latest_run); });
  if (operations.empty()) return reply({true});
  const KeyOperation first = operations.front();
  operations.erase(operations.begin());
  link_.send(first, [this, operations, reply](const Results* results) {
    results != nullptr ? send_all(operations, reply) : reply({.error = link_.node().problem()});
  });
}

ledger::Health SharedLedger::health() const {
  const Node& node = link_.node();
  return {"redis", node.problem(), node.rollbacks(), node.warnings()};
}

void SharedLedger::replace_entry(const std::string& id, const std::string& entry, const std::string& next) {
  CallsJob{keys_, {"replace", id, entry, next}}.run(link_, [](const resp::Reply& /*reply*/) {});
}

void SharedLedger::orphans(bool tidies, const Reply<Calls>& reply) {
  scan_hash(
      link_, keys_.in_format_1("calls"), unless_error<Entries>(reply, [this, tidies, reply](Entries old) {
        scan_hash(
            link_, keys_("calls"),
            unless_error<Entries>(reply, [this, tidies, reply, old = std::move(old)](const Entries& entries) {
              pick_orphans(entries, old, tidies, reply);
            }));
      }));
}

/// The calls are read before the live nodes, so the calls of a node that starts meanwhile are not taken for
/// orphans.
void SharedLedger::pick_orphans(const Entries& entries, const Entries& old_entries, bool tidies,
                                const Reply<Calls>& reply) {
  const auto pick = [this, entries, old_entries, tidies, reply](const resp::Reply& nodes) {
    std::set<std::string_view> living;
    for (const resp::Reply& node : nodes.elements) living.insert(node.text);
    Calls calls;
    for (const auto& [id, entry] : old_entries) {
      UnsettledCall call = UnsettledCall::unpack_format_1(entry);
      if (!living.contains(call.node)) calls.emplace(id, std::move(call));
    }
    Entries undecided;
    std::size_t finished = 0;
    for (const auto& [id, entry] : entries) {
      UnsettledCall call = UnsettledCall::unpack(entry);
      const bool is_abandoned = !living.contains(call.node);
      if (tidies && is_abandoned && !call.settlements.empty() && ++finished <= calls_tidied_at_once)
        finish_settlements(id, entry);
      if (is_abandoned && call.stage == UnsettledCall::Stage::deciding) undecided.emplace(id, entry);
      if (call.stage == UnsettledCall::Stage::unknown_fate ||
          (is_abandoned && call.stage != UnsettledCall::Stage::booked))
        calls.emplace(id, std::move(call));
    }
    drop_uncharged(std::move(calls), std::move(undecided), tidies, reply);
  };
  const std::string remembered_for = std::to_string(link_.node().settings().hold_ttl.count());
  link_.ask(Link::ledger_command({keys_.nodes()}, {"nodes", remembered_for}), unless_failed(reply, pick));
}

void SharedLedger::drop_uncharged(Calls calls, Entries undecided, bool tidies, const Reply<Calls>& reply) {
  const Micros oldest = link_.store_time(KeyLayout::ledger_slot()) - holds_surely_kept_for;
  std::erase_if(undecided, [&](const auto& each) { return calls.at(each.first).held_at < oldest; });
  std::vector<ExpectedHold> holds;
  for (const auto& [id, entry] : undecided) {
    for (const KeyOperation& refund : calls.at(id).refunds) holds.push_back({id, refund});
  }
  find_charged_calls(link_, std::move(holds),
                     [this, calls = std::move(calls), undecided = std::move(undecided), tidies,
                      reply](const ChargedCalls& found) mutable {
                       std::size_t tidied = 0;
                       for (const auto& [id, entry] : undecided) {
                         const bool is_charged = found.charged.contains(id);
                         if (!is_charged && found.unknown.contains(id)) continue;
                         UnsettledCall& call = calls.at(id);
                         call.stage = UnsettledCall::Stage::open;
                         if (tidies && ++tidied <= calls_tidied_at_once)
                           replace_entry(id, entry, is_charged ? call.pack() : "");
                         if (!is_charged) calls.erase(id);
                       }
                       tidies ? retire_oldest(std::move(calls), reply) : reply({std::move(calls)});
                     });
}

void SharedLedger::finish_settlements(const std::string& id, const std::string& entry) {
  UnsettledCall call = UnsettledCall::unpack(entry);
  const std::vector<KeyOperation> settlements = std::exchange(call.settlements, {});
  const std::string last_entry = call.stage == UnsettledCall::Stage::booked ? "" : call.pack();
  send_all(settlements, [this, id, entry, last_entry, settlements](const ledger::Result<bool>& sent) {
    if (!sent.value) return;
    for (const KeyOperation& settlement : settlements) read_level(link_, settlement);
    replace_entry(id, entry, last_entry);
  });
}

/// Every usage query scans the unsettled calls, so they must not pile up. If the store takes no writes, they
/// stay orphans for now.
void SharedLedger::retire_oldest(Calls calls, const Reply<Calls>& reply) {
  const Micros now = link_.store_time(KeyLayout::ledger_slot());
  CallsJob job{keys_, {"retire"}};
  Calls retiring;
  for (auto each = calls.begin(); each != calls.end() && retiring.size() < calls_tidied_at_once;) {
    const auto call = each++;
    if (!call->second.is_past_release(now) && calls.size() <= ledger::max_orphaned_holds) continue;
    job.add(call->first);
    job.add_call(pack_call_record(call->second.held_at, call->second.usage));
    retiring.insert(calls.extract(call));
  }
  if (retiring.empty()) return reply({std::move(calls)});
  job.run(link_, [reply, calls = std::move(calls),
                  retiring = std::move(retiring)](const resp::Reply& retired) mutable {
    if (retired.failed()) calls.merge(retiring);
    reply({std::move(calls)});
  });
}

}  // namespace penstock::redis
