#include "store/redis/lua_store.hpp"

#include "base/check/invariant.hpp"
#include "limits/core/steps.hpp"

namespace penstock::redis {

using engine::Charge;
using engine::Completion;
using engine::StoreRequest;

namespace {

sharing::LeaseGrant grant_in(Results* results, const KeyOperation& request) {
  sharing::LeaseGrant grant;
  if (results == nullptr) return grant;
  KeySnapshot snapshot;
  snapshot.read(request.rule, *results);
  const engine::Limit limit{.rule = request.rule};
  grant.amount = snapshot.granted();
  snapshot.conclude({.limit = &limit, .cost = grant.amount}, true, grant.outcome);
  grant.outcome.settle_token.charged_to = request.id;
  const bool has_edge = core::follows_wall_clock(limit.rule.algorithm);
  grant.lasts = has_edge ? std::min(request.lease, grant.outcome.settle_token.after.stamp - snapshot.now())
                         : request.lease;
  return grant;
}

}  // namespace

Completion LuaStore::decide(StoreRequest& store_request, core::Instant /*now*/) {
  store_request.unavailable = false;
  if (store_request.charges.empty()) return Completion::done;
  Decision& decision = decisions_.take();
  decision.owner = this;
  decision.request = &store_request;
  decision.calls = 0;
  const std::optional<engine::JournalEntry>& call = store_request.settle_state.journaled;
  decision.parts.resize(store_request.charges.size());
  for (std::size_t i = 0; i < store_request.charges.size(); ++i) {
    Part& part = decision.parts[i];
    part.location = link_.keys().location_of(store_request.charges[i]);
    part.group = link_.group_of(part.location);
    part.id = call ? hold_id(*call, i) : next_id();
    part.call = 0;
    part.has_reply = false;
    store_request.unavailable = link_.is_down(part.group);
    if (store_request.unavailable) {
      decisions_.give_back(decision);
      return Completion::done;
    }
    if (store_request.charges[i].hold) decision.sent_at = link_.store_time(part.group);
  }

  send_parts(decision);
  return Completion::pending;
}

void LuaStore::send_parts(Decision& decision) {
  for (const Part& part : decision.parts) {
    if (part.call == 0) send_group(decision, part.group);
  }
}

void LuaStore::send_group(Decision& decision, resp::Slot group) {
  const int call = ++decision.calls;
  ++decision.awaited_calls;
  const auto joins = [group](const Part& part) { return part.call == 0 && part.group == group; };
  Batch& batch = link_.batch_for(group);
  batch.decide(
      decision.request->intent, static_cast<std::size_t>(std::ranges::count_if(decision.parts, joins)),
      [&decision, call](Results* results) { decision.owner->read_call(decision, call, results); },
      [&decision, call] { return decision.owner->late_reader(decision, call); });
  if (batch.may_bounce()) batch.on_bounce([&decision, call] { decision.owner->resend(decision, call); });
  for (std::size_t i = 0; i < decision.parts.size(); ++i) {
    Part& part = decision.parts[i];
    if (!joins(part)) continue;
    part.call = call;
    batch.charge(decision.request->charges[i], part.location, part.id);
  }
}

void LuaStore::resend(Decision& decision, int call) {
  --decision.awaited_calls;
  for (Part& part : decision.parts) {
    if (part.call != call) continue;
    part.call = 0;
    part.group = link_.group_of(part.location);
  }
  send_parts(decision);
}

void LuaStore::read_call(Decision& decision, int call, Results* results) {
  if (!check::invariant(decision.awaited_calls > 0, "each batch delivers its results once")) return;
  StoreRequest& store_request = *decision.request;
  // The script reports the last charge first.
  for (std::size_t i = decision.parts.size(); results != nullptr && i-- > 0;) {
    Part& part = decision.parts[i];
    if (part.call != call) continue;
    part.snapshot.read(store_request.charges[i].limit->rule, *results);
    part.has_reply = true;
  }
  if (--decision.awaited_calls > 0) return;
  conclude(decision);
  decisions_.give_back(decision);
  store_request.on_complete();
}

void LuaStore::conclude(Decision& decision) {
  StoreRequest& store_request = *decision.request;
  const bool charges = store_request.intent == engine::Intent::charge;
  store_request.unavailable = !std::ranges::all_of(decision.parts, &Part::has_reply);
  bool passes = charges && !store_request.unavailable;
  for (std::size_t i = 0; i < decision.parts.size(); ++i) {
    passes =
        passes && (store_request.charges[i].limit->shadow || decision.parts[i].snapshot.granted() > Cost{});
  }

  for (std::size_t i = 0; i < decision.parts.size(); ++i) {
    const Charge& charge = store_request.charges[i];
    Part& part = decision.parts[i];
    engine::Outcome& outcome = store_request.outcomes[i];
    const bool admitted = passes && part.snapshot.granted() > Cost{};
    if (charges && !passes && part.has_reply && part.snapshot.granted() > Cost{})
      holds_.settle(undoing_of(charge, part));
    if (!store_request.unavailable) part.snapshot.conclude(charge, admitted, outcome);
    if (!store_request.unavailable && observer_ && engine::is_durable(*charge.limit))
      observer_(store_request, i, part.location, part.snapshot.now());
    outcome.settle_token.charged_to = {};
    if (admitted) outcome.settle_token.charged_to = part.id;
    if (admitted && charge.must_settle()) {
      holds_.keep_alive(KeyOperation::on(Operation::renew, charge, part.location, outcome.settle_token));
    }
  }
}

OnLateResults LuaStore::late_reader(const Decision& decision, int call) {
  struct Lost {
    engine::Limit limit;  ///< The request's own may be gone by then.
    Charge charge;
    Part part;
  };
  const auto lost = std::make_shared<std::vector<Lost>>();
  for (std::size_t i = decision.parts.size(); i-- > 0;) {
    const Part& part = decision.parts[i];
    const Charge& charge = decision.request->charges[i];
    if (part.call == call)
      lost->push_back({*charge.limit, charge, {.location = part.location, .id = part.id}});
  }
  const bool charges = decision.request->intent == engine::Intent::charge;
  return [this, lost, charges, sent_at = decision.sent_at](const LateResults& late) {
    for (auto& [limit, charge, part] : *lost) {
      charge.limit = &limit;
      charge.key = {};
      if (late.results != nullptr) {
        part.snapshot.read(limit.rule, *late.results);
        if (charges && part.snapshot.granted() > Cost{}) holds_.settle_later(undoing_of(charge, part));
      } else if (charges && charge.must_settle()) {
        holds_.settle_later(closing_of(charge, part, sent_at));
      }
    }
  };
}

KeyOperation LuaStore::undoing_of(const Charge& charge, const Part& part) {
  engine::Outcome taken;
  KeySnapshot{part.snapshot}.conclude(charge, true, taken);
  return KeyOperation::on(Operation::settle, charge, part.location, {taken.settle_token.after, part.id},
                          Cost{} - charge.cost);
}

/// A refund needs the key's state after the charge. A fixed window needs only its end, and guessing too early
/// is safe. For other algorithms the hold is closed and its cost stays.
KeyOperation LuaStore::closing_of(const Charge& charge, const Part& part, Micros sent_at) {
  const core::Rule& rule = charge.limit->rule;
  const bool by_window = rule.algorithm == core::Algorithm::fixed_window;
  const core::State after{.stamp = by_window ? core::window_end(rule, sent_at - std::chrono::seconds{1})
                                             : Micros{}};
  return KeyOperation::on(Operation::settle, charge, part.location, {after, part.id}, Cost{} - charge.cost);
}

KeyOperation LuaStore::settlement_of(const StoreRequest& request, std::size_t index) {
  const Charge& charge = request.charges[index];
  const bool is_releasable =
      request.usage != nullptr && request.usage->releasable && charge.limit->unit == engine::Unit::usd;
  return KeyOperation::on(is_releasable ? Operation::settle_releasable : Operation::settle, charge,
                          link_.keys().location_of(charge), request.outcomes[index].settle_token,
                          request.final_costs[index] - charge.cost);
}

Completion LuaStore::settle(StoreRequest& store_request, core::Instant /*now*/) {
  const auto in_flight = std::make_shared<int>();
  for (std::size_t i = 0; i < store_request.charges.size(); ++i) {
    const Charge& charge = store_request.charges[i];
    const engine::SettleToken& settle_token = store_request.outcomes[i].settle_token;
    const Cost change = store_request.final_costs[i] - charge.cost;
    const bool was_charged_here = std::holds_alternative<ChargeId>(settle_token.charged_to);
    if (!was_charged_here || (change == Cost{} && !charge.must_settle())) continue;
    if (charge.must_settle() && !holds_.is_kept_alive(std::get<ChargeId>(settle_token.charged_to))) continue;
    ++*in_flight;
    holds_.settle(settlement_of(store_request, i), [in_flight, &store_request] {
      if (--*in_flight == 0) store_request.on_complete();
    });
  }
  return *in_flight == 0 ? Completion::done : Completion::pending;
}

void LuaStore::take_lease(const Charge& wanted, std::function<void(const sharing::LeaseGrant&)> on_grant) {
  const KeyOperation request = KeyOperation::on(Operation::take_lease, wanted,
                                                link_.keys().location_of(wanted), {.charged_to = next_id()});
  const auto return_unspent = [this, request](const LateResults& late) {
    const sharing::LeaseGrant grant = grant_in(late.results, request);
    KeyOperation whole = refund_of(request, grant.amount);
    whole.operation = Operation::return_lease;
    whole.after = grant.outcome.settle_token.after;
    if (grant.amount > Cost{}) holds_.settle_later(std::move(whole));
  };
  link_.send(
      request,
      [request, on_grant = std::move(on_grant)](Results* results) { on_grant(grant_in(results, request)); },
      return_unspent);
}

void LuaStore::return_lease(const Charge& unspent, const sharing::LeaseGrant& grant) {
  // A window counts a lease as spent from the start, so it need not be told of one that was used up.
  if (unspent.cost == Cost{} && core::follows_wall_clock(unspent.limit->rule.algorithm)) return;
  link_.send(KeyOperation::on(Operation::return_lease, {unspent.limit, unspent.key, grant.amount},
                              link_.keys().location_of(unspent), grant.outcome.settle_token,
                              Cost{} - unspent.cost));
}

}  // namespace penstock::redis
