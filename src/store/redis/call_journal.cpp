#include "store/redis/call_journal.hpp"

#include <fmt/format.h>

#include "limits/core/steps.hpp"
#include "limits/engine/system_clock.hpp"
#include "limits/engine/verdict.hpp"

namespace penstock::redis {
namespace {

/// A rollback goes to a time between two of a node's marks, which are closer together than this.
constexpr std::chrono::seconds longest_between_marks{2};

bool holds_dollars(const engine::Charge& charge) {
  return charge.hold && charge.cost > Cost{} && charge.limit->unit == engine::Unit::usd;
}

bool was_taken_by_store(const engine::Outcome& outcome) {
  return outcome.taken && std::holds_alternative<ChargeId>(outcome.settle_token.charged_to);
}

}  // namespace

CallJournal::WriteAhead::WriteAhead(CallJournal& journal, engine::Store& script)
    : journal_(journal), script_(script), interceptor_(script, [this](const auto& forwarded) {
        if (!engine::verdict_of(forwarded).allowed)
          journal_.close_call(forwarded.settle_state.journaled->call_id, {}, forwarded.unavailable);
      }) {}

engine::Completion CallJournal::WriteAhead::decide(engine::StoreRequest& request, core::Instant now) {
  const std::optional<engine::JournalEntry>& entry = request.settle_state.journaled;
  if (!entry || journal_.outbox_.is_behind() || std::ranges::none_of(request.charges, holds_dollars))
    return script_.decide(request, now);
  const bool needs_hold = std::ranges::any_of(
      request.charges, [](const engine::Charge& each) { return holds_dollars(each) && !each.limit->shadow; });
  const UnsettledCall call{journal_.link_.node().id(), entry->admitted_at, *request.usage,
                           journal_.expected_refunds(request),
                           needs_hold ? UnsettledCall::Stage::deciding : UnsettledCall::Stage::open};
  journal_.outbox_.add(
      {.call = journal_.call_name(entry->call_id), .entry = call.pack(), .is_remembered = false},
      [this, &request, now] {
        if (interceptor_.send(interceptor_.open(request, now)) == engine::Completion::done)
          request.on_complete();
      });
  return engine::Completion::pending;
}

CallJournal::CallJournal(net::Loop& loop, Link& link, LuaStore& lua_store, engine::Store& script,
                         engine::Store& inner)
    : link_(link),
      lua_store_(lua_store),
      inner_(inner),
      write_ahead_(*this, script),
      interceptor_(inner,
                   [this](const auto& forwarded) {
                     if (engine::verdict_of(forwarded).allowed) return open_call(*forwarded.outer);
                     forwarded.outer->settle_state.journaled.reset();
                   }),
      name_(fmt::format("{:016x}", unique_number())),
      outbox_(loop, link, link.node().new_spool(SpoolKind::calls, name_), [this] {
        for (const auto& [id, call] : open_)
          outbox_.add({.call = call_name(id), .entry = call.entry, .is_remembered = false});
      }) {}

engine::Completion CallJournal::decide(engine::StoreRequest& request, core::Instant now) {
  request.settle_state.journaled.reset();
  if (request.usage == nullptr || request.intent != engine::Intent::charge)
    return inner_.decide(request, now);
  auto& forwarded = interceptor_.open(request, now);
  forwarded.settle_state.journaled = {.call_id = ++last_call_, .admitted_at = now.wall};
  return interceptor_.send(forwarded);
}

/// A refund needs the key's state just after its charge. What is put here in its place never refunds too
/// much.
std::vector<KeyOperation> CallJournal::expected_refunds(const engine::StoreRequest& request) {
  std::vector<KeyOperation> refunds;
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    const engine::Charge& charge = request.charges[i];
    if (!holds_dollars(charge)) continue;
    const core::Rule& rule = charge.limit->rule;
    const KeyLocation location = link_.keys().location_of(charge);
    core::State after{.used = charge.cost, .stamp = link_.store_time(location.slot())};
    if (core::follows_wall_clock(rule.algorithm)) after.stamp = core::window_end(rule, after.stamp);
    if (rule.algorithm == core::Algorithm::sliding_log) after.stamp += link_.timeout();
    const ChargeId id = lua_store_.hold_id(*request.settle_state.journaled, i);
    refunds.push_back(refund_of(KeyOperation::on(Operation::settle, charge, location, {after, id}),
                                charge.cost - charge.overdraft));
  }
  return refunds;
}

/// Without `final_costs`, a release gives back each hold less its overdraft, which lapses by itself.
std::vector<KeyOperation> CallJournal::refunds_of(const engine::StoreRequest& request,
                                                  std::span<const Cost> final_costs) {
  std::vector<KeyOperation> refunds;
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    const engine::Charge& charge = request.charges[i];
    if (!holds_dollars(charge) || !was_taken_by_store(request.outcomes[i])) continue;
    refunds.push_back(refund_of(KeyOperation::on(Operation::settle, charge, link_.keys().location_of(charge),
                                                 request.outcomes[i].settle_token),
                                final_costs.empty() ? charge.cost - charge.overdraft : final_costs[i]));
  }
  return refunds;
}

void CallJournal::open_call(const engine::StoreRequest& request) {
  const engine::JournalEntry entry = request.settle_state.journaled.value_or(engine::JournalEntry{});
  to_close_.erase(entry.call_id);
  OpenCall& call = open_[entry.call_id];
  call.entry =
      UnsettledCall{link_.node().id(), entry.admitted_at, *request.usage, refunds_of(request, {})}.pack();
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    const engine::Charge& charge = request.charges[i];
    if (!charge.hold || !was_taken_by_store(request.outcomes[i])) continue;
    call.holds.push_back(KeyOperation::on(Operation::restore_hold, charge, link_.keys().location_of(charge),
                                          request.outcomes[i].settle_token));
  }
  outbox_.add({.call = call_name(entry.call_id), .entry = call.entry, .is_remembered = false});
}

engine::Completion CallJournal::settle(engine::StoreRequest& request, core::Instant now) {
  if (!request.settle_state.journaled) return inner_.settle(request, now);
  const engine::JournalEntry entry = *request.settle_state.journaled;
  open_.erase(entry.call_id);
  Settlement& settlement = settlements_.take();
  static_cast<engine::StoreRequest&>(settlement) = request;
  settlement.journal = this;
  settlement.outer = &request;

  CallEvent event{.call = call_name(entry.call_id)};
  UnsettledCall call{
      .node = link_.node().id(), .held_at = entry.admitted_at, .stage = UnsettledCall::Stage::booked};
  if (request.usage != nullptr && request.usage->releasable) {
    call = {call.node, call.held_at, *request.usage, refunds_of(request, request.final_costs),
            UnsettledCall::Stage::unknown_fate};
    event.entry = call.pack();
  } else if (request.usage != nullptr && !ledger::is_nothing(*request.usage)) {
    event.record = pack_call_record(entry.admitted_at, *request.usage);
  }
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    if (request.charges[i].must_settle() && was_taken_by_store(request.outcomes[i]))
      call.settlements.push_back(lua_store_.settlement_of(request, i));
  }
  settlement.last_entry.reset();
  if (!call.settlements.empty()) settlement.last_entry = std::exchange(event.entry, call.pack());

  outbox_.add(std::move(event), [this, &settlement] {
    if (inner_.settle(settlement, engine::system_now()) == engine::Completion::done) on_settled(settlement);
  });
  return engine::Completion::pending;
}

void CallJournal::on_settled(Settlement& settlement) {
  if (const auto& entry = settlement.settle_state.journaled; entry && settlement.last_entry)
    close_call(entry->call_id, std::move(*settlement.last_entry), !lua_store_.holds().idle());
  engine::StoreRequest& outer = *settlement.outer;
  settlements_.give_back(settlement);
  outer.on_complete();
}

void CallJournal::close_call(std::int64_t id, std::string last_entry, bool is_in_doubt) {
  if (is_in_doubt) {
    to_close_[id] = std::move(last_entry);
  } else {
    outbox_.add({.call = call_name(id), .entry = std::move(last_entry)});
  }
}

void CallJournal::release(const std::string& id, const UnsettledCall& call, net::Task saved) {
  // The first entry is for this node alone, so that it makes the refunds again if a rollback undoes them.
  UnsettledCall refunded{
      .held_at = call.held_at, .stage = UnsettledCall::Stage::booked, .settlements = call.settlements};
  refunded.settlements.insert(refunded.settlements.end(), call.refunds.begin(), call.refunds.end());
  outbox_.add({.call = id, .entry = refunded.pack()});
  outbox_.add({.call = id, .entry = CallEvent::release}, std::move(saved));
}

void CallJournal::tick() {
  if (!to_close_.empty() && lua_store_.holds().idle() && link_.node().problem().empty()) {
    for (auto& [id, entry] : std::exchange(to_close_, {})) close_call(id, std::move(entry), false);
  }
  const LevelMemory::Loss loss = link_.node().levels().last_loss();
  if (std::exchange(losses_seen_, loss.count) != loss.count) redo_holds_since(loss.intact_until);
  outbox_.tick();
}

/// A server that went back in time lacks the holds of calls in flight, and has those of calls that have
/// ended.
void CallJournal::redo_holds_since(Micros intact_until) {
  for (const auto& [id, call] : open_) {
    for (const KeyOperation& hold : call.holds) link_.send(hold);
  }
  const Micros wall = engine::system_now().wall;
  const Micros open_before = wall - (steady_time() - intact_until) + longest_between_marks;
  for (const CallEvent& event : outbox_.remembered()) {
    if (event.added_at + longest_between_marks < intact_until || event.entry.size() <= 1) continue;
    const UnsettledCall call = UnsettledCall::unpack(event.entry);
    for (const KeyOperation& settlement : call.settlements) {
      if (call.held_at < open_before && !window_has_ended(settlement, wall)) link_.send(settlement);
    }
  }
}

std::string CallJournal::call_name(std::int64_t id) const {
  return fmt::format("{}-{}", name_, id);
}

}  // namespace penstock::redis
