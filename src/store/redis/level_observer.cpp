#include "store/redis/level_observer.hpp"

namespace penstock::redis {
namespace {

bool is_under_durable_limit(const engine::Charge& charge) {
  return engine::is_durable(*charge.limit);
}

KeyOperation key_at(const engine::Charge& charge, const KeyLocation& location) {
  return KeyOperation::on(Operation::put_back, charge, location, {.charged_to = ChargeId{}});
}

}  // namespace

LevelObserver::LevelObserver(Link& link, LuaStore& inner) : link_(link), inner_(inner) {
  inner.observe([this](const engine::StoreRequest& request, std::size_t index, const KeyLocation& location,
                       Micros decided_at) {
    const KeyOperation key = key_at(request.charges[index], location);
    const bool is_reset = request.intent == engine::Intent::reset;
    link_.node().levels().note(key, request.outcomes[index], decided_at, is_reset);
    if (is_reset) note_lowering(key);
  });
}

engine::Completion LevelObserver::decide(engine::StoreRequest& request, core::Instant now) {
  // The store is told before a reset as well as after, or another node could put its level back in between.
  for (std::size_t i = 0; request.intent == engine::Intent::reset && i < request.charges.size(); ++i) {
    if (!is_under_durable_limit(request.charges[i])) continue;
    link_.send(put_back_of(key_of(request.charges[i]), {}, {}, lowered_now),
               [rule = request.charges[i].limit->rule](Results* results) {
                 if (results != nullptr) KeySnapshot{}.read(rule, *results);
               });
  }
  return inner_.decide(request, now);
}

engine::Completion LevelObserver::settle(engine::StoreRequest& request, core::Instant now) {
  const engine::Completion completion = inner_.settle(request, now);
  for (std::size_t i = 0; completion == engine::Completion::pending && i < request.charges.size(); ++i) {
    const engine::Charge& charge = request.charges[i];
    const bool changes_level = request.final_costs[i] != (charge.hold ? Cost{} : charge.cost);
    if (changes_level && is_under_durable_limit(charge)) read_level(link_, key_of(charge));
  }
  return completion;
}

void LevelObserver::take_lease(const engine::Charge& wanted,
                               std::function<void(const sharing::LeaseGrant&)> on_grant) {
  if (is_under_durable_limit(wanted)) read_level(link_, key_of(wanted));
  inner_.take_lease(wanted, std::move(on_grant));
}

void LevelObserver::return_lease(const engine::Charge& unspent, const sharing::LeaseGrant& grant) {
  inner_.return_lease(unspent, grant);
  if (is_under_durable_limit(unspent)) read_level(link_, key_of(unspent));
}

KeyOperation LevelObserver::key_of(const engine::Charge& charge) {
  return key_at(charge, link_.keys().location_of(charge));
}

}  // namespace penstock::redis
