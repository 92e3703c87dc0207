#include "store/redis/lane.hpp"

#include "limits/engine/system_clock.hpp"

namespace penstock::redis {
namespace {

constexpr std::chrono::milliseconds lease_tick{10};

}  // namespace

Lane::Lane(net::Loop& loop, const std::shared_ptr<Node>& node, Micros timeout)
    : link_(loop, node, timeout),
      leases_(refusals_, observer_, [this] { lease_timer_.start(lease_tick); }),
      fallback_(leases_, node->local(), engine::system_now,
                {.last_level =
                     [this](const engine::Charge& charge, core::Instant now) {
                       return link_.node().levels().level_of(link_.keys().location_of(charge),
                                                             charge.limit->rule, now.wall);
                     },
                 .on_owed = [this](std::uint64_t id, const engine::Charge& owed,
                                   core::Instant since) { outage_costs_.set(id, owed, since.wall); }}),
      journal_(loop, link_, lua_store_, observer_, fallback_),
      lease_timer_(loop, [this] { tick_leases(); }) {}

void Lane::release(const std::string& id, const UnsettledCall& call, net::Task saved) {
  for (const KeyOperation& refund : call.refunds) observer_.note_lowering(refund);
  journal_.release(id, call, std::move(saved));
}

void Lane::tick() {
  journal_.tick();
  holds().tick();
  if (fallback_.idle()) return outage_costs_.clear();
  outage_costs_.tick();
  // Levels are put back by their maximum, which would swallow costs that were written before them.
  if (link_.node().is_verified_since_failure()) fallback_.write_back(engine::system_now());
}

void Lane::tick_leases() {
  leases_.tick(engine::system_now().steady);
  if (!leases_.idle()) lease_timer_.start(lease_tick);
}

bool Lane::idle() {
  return link_.idle() && holds().idle() && fallback_.idle() && journal_.outbox().idle();
}

bool Lane::save_or_log() {
  fallback_.idle() ? outage_costs_.clear() : outage_costs_.tick();
  return journal_.outbox().save_or_log();
}

}  // namespace penstock::redis
