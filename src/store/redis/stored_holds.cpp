#include "store/redis/stored_holds.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "store/redis/level_reading.hpp"

namespace penstock::redis {
namespace {

using Ending = ledger::SharedHolds::Ending;

/// A record outlasts its hold, so that it is the hold's own node that ends it, if that node lives.
constexpr std::chrono::seconds record_outlasts_hold{1};
/// Costs are left behind only if the hold's own node dies. They outlast any hold.
constexpr std::string_view costs_kept_for_seconds = "7200";
constexpr std::chrono::milliseconds longest_between_visits{2500};
constexpr std::chrono::milliseconds settlement_retry_gap{500};
constexpr std::size_t max_failed_settlements = 10'000;

bool is_hold_id(std::string_view id) {
  return id.size() == 32 && id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string final_costs_of(const HoldRecord& record, const ledger::SharedHolds::SetCosts& set_costs) {
  std::vector<engine::Charge> charges;
  charges.reserve(record.entries.size());
  for (const HoldRecord::Entry& entry : record.entries) charges.push_back(entry.charge());
  if (set_costs) set_costs(charges);
  std::string packed;
  for (const engine::Charge& charge : charges) {
    const bool is_slot = charge.limit->rule.algorithm == core::Algorithm::concurrency;
    Packer{packed}.number(is_slot ? Cost{} : std::min(charge.cost, Cost{core::max_amount}));
  }
  return packed;
}

}  // namespace

StoredHolds::StoredHolds(net::Loop& loop, Link& link, OpenHolds& open_holds,
                         std::function<void(const ChargeId&)> hand_over)
    : link_(link),
      open_holds_(open_holds),
      hand_over_(std::move(hand_over)),
      visit_timer_(loop, [this] { visit_due(); }),
      retry_timer_(loop, [this] { retry_failed(); }) {}

void StoredHolds::adopt(const std::string& id, const engine::Verdict& verdict, Micros lifetime,
                        std::shared_ptr<const void> pin, std::function<void(bool)> done) {
  std::optional<HoldRecord> found = HoldRecord::of(verdict, link_.keys());
  if (!found) return done(false);
  const Own hold{std::make_shared<const HoldRecord>(std::move(*found)),
                 resp::Clock::now() + lifetime,
                 std::move(pin),
                 {},
                 link_.node().rollbacks()};
  store_record(id, hold, [this, id, hold, done = std::move(done)](const resp::Reply& stored) {
    if (stored.failed()) return done(false);
    for (const HoldRecord::Entry& entry : hold.record->entries) hand_over_(entry.id);
    schedule_visit(id, own_[id] = hold);
    done(true);
  });
}

void StoredHolds::store_record(const std::string& id, const Own& hold, resp::OnReply on_reply) {
  const auto left = std::max(hold.ends_at - resp::Clock::now(), resp::Clock::duration{});
  const auto kept_for = std::chrono::ceil<std::chrono::milliseconds>(left + record_outlasts_hold);
  ask(id, {"SET", record_key(id), hold.record->pack(), "PX", std::to_string(kept_for.count())},
      std::move(on_reply));
}

void StoredHolds::settle(const std::string& id, SetCosts set_costs, OnEnding done) {
  if (!is_hold_id(id)) return done(Ending::no_such_hold, {});
  try_settle(id, set_costs,
             [this, id, set_costs, done = std::move(done)](Ending ending, const std::string& problem) {
               if (ending == Ending::store_failed && failed_.size() < max_failed_settlements) {
                 failed_.emplace_back(id, set_costs);
                 if (!retry_timer_.running()) retry_timer_.start(settlement_retry_gap);
               }
               done(ending, problem);
             });
}

void StoredHolds::retry_failed() {
  for (auto& [id, set_costs] : std::exchange(failed_, {})) {
    settle(id, std::move(set_costs), [](Ending /*ending*/, const std::string& /*problem*/) {});
  }
}

void StoredHolds::try_settle(const std::string& id, const SetCosts& set_costs, const OnEnding& done) {
  ask(id, {"GET", record_key(id)}, [this, id, set_costs, done](const resp::Reply& stored) {
    if (stored.failed()) return done(Ending::store_failed, stored.text);
    if (stored.type == resp::Reply::Type::null) {
      if (!own_.contains(id)) return done(Ending::no_such_hold, {});
      return put_back_unless_settled(id, [this, id, set_costs, done](bool is_back) {
        if (is_back) return try_settle(id, set_costs, done);
        done(own_.contains(id) ? Ending::store_failed : Ending::no_such_hold, link_.node().problem());
      });
    }
    Settlement settlement{id, std::make_shared<const HoldRecord>(HoldRecord::unpack(stored.text)), {}, done};
    try {
      settlement.costs = final_costs_of(*settlement.record, set_costs);
    } catch (const std::invalid_argument& error) {
      return done(Ending::invalid_cost, error.what());
    }
    choose_costs(std::make_shared<const Settlement>(std::move(settlement)));
  });
}

void StoredHolds::choose_costs(const SettlementPtr& settlement) {
  ask(settlement->id,
      {"SET", costs_key(settlement->id), settlement->costs, "NX", "GET", "EX", costs_kept_for_seconds},
      [this, settlement](const resp::Reply& earlier) {
        if (earlier.failed()) return settlement->done(Ending::store_failed, earlier.text);
        apply_costs(settlement, earlier.type == resp::Reply::Type::null ? settlement->costs : earlier.text);
      });
}

void StoredHolds::apply_costs(const SettlementPtr& settlement, const std::string& chosen) {
  struct Progress {
    std::size_t awaited = 0;
    bool has_failed = false;
  };
  // The loop below counts as one more, so that a record with no entries ends too.
  const auto progress = std::make_shared<Progress>(Progress{settlement->record->entries.size() + 1});
  const auto count_one = [this, settlement, progress, are_ours = chosen == settlement->costs](bool applied) {
    progress->has_failed = progress->has_failed || !applied;
    if (--progress->awaited > 0) return;
    if (progress->has_failed) return settlement->done(Ending::store_failed, link_.node().problem());
    // The record is left for the call whose costs were chosen, which is the one to be told that they were.
    are_ours ? delete_record(settlement) : settlement->done(Ending::no_such_hold, {});
  };
  Unpacker costs{chosen};
  for (const HoldRecord::Entry& entry : settlement->record->entries) {
    link_.send(entry.operation(Operation::settle, costs.cost() - entry.cost),
               [count_one](const Results* results) { count_one(results != nullptr); });
    read_level(link_, entry.operation(Operation::put_back));
  }
  count_one(true);
}

void StoredHolds::delete_record(const SettlementPtr& settlement) {
  const std::string& id = settlement->id;
  const bool is_own = own_.contains(id);
  forget(id);
  ask(id, {"DEL", record_key(id)}, [this, settlement, is_own](const resp::Reply& deleted) {
    if (deleted.failed()) return settlement->done(Ending::store_failed, deleted.text);
    if (is_own)
      ask(settlement->id, {"DEL", costs_key(settlement->id)}, [](const resp::Reply& /*deleted*/) {});
    settlement->done(deleted.integer == 1 ? Ending::done : Ending::no_such_hold, {});
  });
}

void StoredHolds::schedule_visit(const std::string& id, Own& hold) {
  const auto now = resp::Clock::now();
  const Micros gap =
      std::min<Micros>(link_.node().settings().hold_ttl / renewals_per_ttl, longest_between_visits);
  hold.next_visit = visits_.emplace(std::min(hold.ends_at, now + gap), id);
  if (hold.next_visit == visits_.begin()) {
    visit_timer_.start(std::chrono::ceil<Micros>(std::max(hold.next_visit->first, now) - now));
  }
}

void StoredHolds::visit_due() {
  const auto now = resp::Clock::now();
  while (!visits_.empty() && visits_.begin()->first <= now) {
    const std::string id = visits_.begin()->second;
    Own& hold = own_.at(id);
    if (hold.ends_at <= now) {
      const RecordPtr record = hold.record;
      forget(id);
      expire(id, record);
    } else {
      visits_.erase(hold.next_visit);
      schedule_visit(id, hold);
      renew_if_open(id);
    }
  }
  if (!visits_.empty()) visit_timer_.start(std::chrono::ceil<Micros>(visits_.begin()->first - now));
}

void StoredHolds::renew_if_open(const std::string& id) {
  ask(id, {"EXISTS", record_key(id)}, [this, id](const resp::Reply& exists) {
    const auto hold = own_.find(id);
    if (exists.failed() || hold == own_.end()) return;
    if (exists.integer == 1) return renew(hold->second, false);
    put_back_unless_settled(id, [](bool /*is_back*/) {});
  });
}

/// In a Cluster the server of a key can lose a charge while the record's server loses nothing.
void StoredHolds::renew(Own& hold, bool was_lost) {
  const std::uint64_t rollbacks = link_.node().rollbacks();
  const bool restores = std::exchange(hold.rollbacks, rollbacks) != rollbacks || was_lost;
  for (const HoldRecord::Entry& entry : hold.record->entries)
    link_.send(entry.operation(restores ? Operation::restore_hold : Operation::renew));
}

void StoredHolds::put_back_unless_settled(const std::string& id, const std::function<void(bool)>& done) {
  ask(id, {"EXISTS", costs_key(id)}, [this, id, done](const resp::Reply& was_settled) {
    const auto hold = own_.find(id);
    if (was_settled.failed() || hold == own_.end()) return done(false);
    if (was_settled.integer == 1) {
      // A renewal that crossed the settlement may have taken a slot again.
      close_charges(*hold->second.record);
      forget(id);
      ask(id, {"DEL", costs_key(id)}, [](const resp::Reply& /*deleted*/) {});
      return done(false);
    }
    renew(hold->second, true);
    store_record(id, hold->second, [done](const resp::Reply& stored) { done(!stored.failed()); });
  });
}

void StoredHolds::expire(const std::string& id, const RecordPtr& record) {
  const auto close_if_failed = [this, id, record](Ending ending, const std::string& /*problem*/) {
    if (ending == Ending::store_failed) return close_charges(*record);
    // Another node may still be settling, for as long as the record lasts.
    const auto kept_for = record_outlasts_hold + ledger_timeout;
    ask(id, {"EXPIRE", costs_key(id), std::to_string(kept_for.count())}, [](const resp::Reply& /*set*/) {});
  };
  choose_costs(std::make_shared<const Settlement>(
      Settlement{id, record, final_costs_of(*record, {}), close_if_failed}));
}

void StoredHolds::close_charges(const HoldRecord& record) {
  const std::string held = final_costs_of(record, {});
  Unpacker costs{held};
  for (const HoldRecord::Entry& entry : record.entries) {
    open_holds_.settle(entry.operation(Operation::settle, costs.cost() - entry.cost));
    read_level(link_, entry.operation(Operation::put_back));
  }
}

void StoredHolds::forget(const std::string& id) {
  if (const auto hold = own_.extract(id)) visits_.erase(hold.mapped().next_visit);
}

void StoredHolds::ask(const std::string& id, std::initializer_list<std::string_view> words,
                      resp::OnReply on_reply) {
  link_.ask(resp::slot_of_tag(id), nullptr, resp::command(words), std::move(on_reply));
}

}  // namespace penstock::redis
