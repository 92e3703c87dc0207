#include "upstream/server_pool.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

// The pool's slots. Its list of servers is in server_list.cpp.
namespace penstock::upstream {
namespace {

/// How often the store is asked again for a slot that the fleet has none of.
constexpr core::Micros fleet_poll = std::chrono::milliseconds{10};

bool was_tried(const Server& server, ServerPool::Tried tried) {
  return std::ranges::find(tried, server.id) != tried.end();
}

AdaptiveLimit::Outcome outcome_of(AttemptResult::Kind kind) {
  if (kind == AttemptResult::Kind::served) return AdaptiveLimit::Outcome::served;
  return kind == AttemptResult::Kind::hung ? AdaptiveLimit::Outcome::timed_out
                                           : AdaptiveLimit::Outcome::refused;
}

}  // namespace

Slot ServerPool::take(core::Micros now, Tried tried) {
  Slot slot;
  const Lock lock{mutex_};
  const Choice choice = choose(now, tried);
  if (choice.server == nullptr) return slot;
  turn_ = static_cast<std::size_t>(choice.server - servers_.data()) + 1;
  slot.pool_ = this;
  slot.server_ = *choice.server;
  occupy(slot, now);
  ServerHealth& health = slot.server_->health_;
  slot.state_.trial = health.trial_at() <= now;
  if (slot.state_.trial) health.set_on_trial(true);
  return slot;
}

core::Micros ServerPool::ready_at(core::Micros now, Tried tried, const std::weak_ptr<Waiter>& waiter) {
  const Lock lock{mutex_};
  const Choice choice = choose(now, tried);
  if (choice.server != nullptr) return now;
  const auto is_same = [&](const auto& other) {
    return !other.owner_before(waiter) && !waiter.owner_before(other);
  };
  if (std::ranges::none_of(waiters_, is_same)) waiters_.push_back(waiter);
  return choice.ready_at;
}

bool ServerPool::has_untried(Tried tried) {
  const Lock lock{mutex_};
  return std::ranges::any_of(servers_, [&](const auto& server) { return !was_tried(*server, tried); });
}

/// If no candidate is healthy, all count as healthy: a request that is tried may succeed, and one that is
/// not cannot.
ServerPool::Choice ServerPool::choose(core::Micros now, Tried tried) const {
  if (std::ranges::all_of(servers_, [&](const auto& server) { return was_tried(*server, tried); }))
    tried = {};
  std::optional<int> fewest_healthy;
  for (const auto& server : servers_) {
    if (server->health_.is_healthy() && !was_tried(*server, tried))
      fewest_healthy = std::min(fewest_healthy.value_or(server->in_flight_), server->in_flight_);
  }
  Choice choice;
  for (std::size_t i = 0; i < servers_.size(); ++i) {
    const std::shared_ptr<Server>& server = servers_[(turn_ + i) % servers_.size()];
    if (was_tried(*server, tried)) continue;
    // A server that has gone silent may be hung, so it does not get what the others have no room for.
    if (fewest_healthy && server->in_flight_ > *fewest_healthy && is_silent(*server, now)) continue;
    core::Micros at = room_at(*server, now);
    if (fewest_healthy && !server->health_.is_healthy()) {
      // A request that has already failed once is not risked on a trial.
      at = tried.empty() ? std::max(at, server->health_.trial_at()) : core::never;
    }
    choice.ready_at = std::min(choice.ready_at, at);
    if (at <= now && (choice.server == nullptr || server->in_flight_ < (*choice.server)->in_flight_))
      choice.server = &server;
  }
  return choice;
}

bool ServerPool::has_room(const Server& server) const {
  if (settings_.adaptive) return server.adaptive_.has_room();
  return settings_.concurrency == 0 || server.in_flight_ < settings_.concurrency;
}

core::Micros ServerPool::room_at(const Server& server, core::Micros now) const {
  return has_room(server) && server.awaiting_retake_ == 0 ? std::max(now, server.ask_store_at_) : core::never;
}

bool ServerPool::is_silent(const Server& server, core::Micros now) const {
  // A fixed limit bounds what a hung server can take, and must be reachable.
  if (settings_.concurrency > 0) return false;
  return now - server.heard_at_ > std::max<core::Micros>(std::chrono::seconds{1}, 5 * usual_hold_);
}

std::optional<int> ServerPool::limit_of(const Server& server) const {
  if (settings_.concurrency > 0) return settings_.concurrency;
  const bool is_limited = settings_.adaptive && server.adaptive_.limit() != AdaptiveLimit::unlimited;
  return is_limited ? std::optional{server.adaptive_.limit()} : std::nullopt;
}

void ServerPool::occupy(Slot& slot, core::Micros now) {
  Server& server = *slot.server_;
  slot.state_ = {.held = true, .adaptive = settings_.adaptive};
  if (server.in_flight_++ == 0) server.heard_at_ = now;
  if (settings_.adaptive) server.adaptive_.on_acquire();
}

void ServerPool::vacate(Slot& slot, std::optional<Slot::Span> held) {
  Server& server = *slot.server_;
  const Slot::State state = std::exchange(slot.state_, {});
  if (state.awaits_retake) --server.awaiting_retake_;
  if (!state.held) return;
  --server.in_flight_;
  if (state.adaptive) server.adaptive_.on_release(state.responded);
  if (state.trial) server.health_.set_on_trial(false);
  if (!held) return;
  const core::Micros length = held->end - held->start;
  timeout_.on_release(held->end, length);
  usual_hold_ += usual_hold_ == core::Micros{} ? length : (length - usual_hold_) / 32;
  if (!state.fleet) return;
  // A busy node that always took its own slots again would starve the others, so it leaves them every fourth.
  const bool yields = !waiters_.empty() && ++server.fleet_releases_ % 4 == 0;
  server.ask_store_at_ = yields ? held->end + fleet_poll : core::Micros{};
}

void ServerPool::record(Slot& slot, const AttemptResult& result, bool and_release) {
  Server& server = *slot.server_;
  Lock lock{mutex_};
  const bool was_healthy = server.health_.is_healthy();
  const bool was_served = result.kind == AttemptResult::Kind::served;
  server.health_.record(result, !was_served && may_eject());
  if (was_served) server.heard_at_ = result.now;
  if (was_served || result.kind == AttemptResult::Kind::hung) {
    const core::Micros time = std::max(result.now - result.sent_at, core::Micros{1});
    server.latency_ += server.latency_ == core::Micros{} ? time : (time - server.latency_) / 16;
  }
  if (slot.state_.adaptive) {
    server.adaptive_.on_response(result.now, result.now - result.sent_at, outcome_of(result.kind));
    slot.state_.responded = true;
  }
  if (and_release) vacate(slot, Slot::Span{result.sent_at, result.now});
  report_change(server, was_healthy);
  wake_waiters(lock);
}

void ServerPool::release(Slot& slot, std::optional<Slot::Span> held) {
  Lock lock{mutex_};
  vacate(slot, held);
  wake_waiters(lock);
}

void ServerPool::retake(Slot& slot, core::Micros now, bool force) {
  Server& server = *slot.server_;
  Lock lock{mutex_};
  if (!std::exchange(slot.state_.awaits_retake, true)) ++server.awaiting_retake_;
  if (!force && !has_room(server)) return;
  --server.awaiting_retake_;
  occupy(slot, now);
  wake_waiters(lock);
}

bool ServerPool::may_eject() const {
  const auto out =
      std::ranges::count_if(servers_, [](const auto& server) { return !server->health_.is_healthy(); });
  return 2 * (static_cast<std::size_t>(out) + 1) <= servers_.size();
}

void ServerPool::wake_waiters(Lock& lock) {
  const auto waiters = std::exchange(waiters_, {});
  lock.unlock();
  for (const auto& weak : waiters) {
    if (const auto waiter = weak.lock()) waiter->on_slot_free();
  }
}

void ServerPool::add_fleet_charge(const Slot& slot, ChargeSet& charges) {
  const Lock lock{mutex_};
  if (fleet_limit_) charges.add(fleet_limit_, slot.server_->name, core::Cost{1});
}

void ServerPool::on_fleet_full(const Slot& slot, core::Micros now) {
  const Lock lock{mutex_};
  slot.server_->ask_store_at_ = now + fleet_poll;
}

core::Micros ServerPool::queue_timeout(core::Micros now) {
  const Lock lock{mutex_};
  int slots = 0;
  for (const auto& server : servers_) {
    if (server->health_.is_healthy()) slots += limit_of(*server).value_or(server->in_flight_);
  }
  return timeout_.timeout(now, slots);
}

void ServerPool::on_shed(core::Micros now) {
  const Lock lock{mutex_};
  timeout_.on_shed(now);
  ++shed_;
}

core::Micros ServerPool::usual_hold() {
  const Lock lock{mutex_};
  return usual_hold_ > core::Micros{} ? usual_hold_ : std::chrono::milliseconds{100};
}

std::uint64_t ServerPool::shed_count() {
  const Lock lock{mutex_};
  return shed_;
}

}  // namespace penstock::upstream
