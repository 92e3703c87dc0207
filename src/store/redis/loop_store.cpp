#include "store/redis/loop_store.hpp"

#include <algorithm>

#include "base/check/invariant.hpp"
#include "base/log/log.hpp"

namespace penstock::redis {
namespace {

constexpr std::chrono::milliseconds store_tick{250};
constexpr std::chrono::milliseconds quick_tick{10};
/// One heartbeat serves the whole node, but each loop must find out that its own connection is dead.
constexpr std::chrono::seconds longest_without_heartbeat{2};

std::string micros_text(Micros span) {
  return std::to_string(span.count());
}

bool has_durable_limit(const engine::StoreRequest& request) {
  return std::ranges::any_of(request.charges,
                             [](const engine::Charge& charge) { return engine::is_durable(*charge.limit); });
}

}  // namespace

LoopStore::LoopStore(net::Loop& loop, const std::shared_ptr<Node>& node)
    : loop_(loop),
      node_(node),
      keys_(node->settings().prefix),
      lane_(loop, node, node->settings().timeout),
      ledger_(loop, lane_.link(),
              [this](const std::string& id, const UnsettledCall& call, net::Task done) {
                durable_lane().release(id, call, std::move(done));
              }),
      expiry_extender_(loop, lane_.link()),
      timer_(loop, [this] { tick(); }),
      close_timer_(loop, [this] { close_when_sent(); }) {}

Lane& LoopStore::durable_lane() {
  if (durable_lane_) return *durable_lane_;
  const Settings& settings = node_->settings();
  if (settings.durable_timeout == settings.timeout) return lane_;
  return durable_lane_.emplace(loop_, node_, settings.durable_timeout);
}

/// They wait out a pause, since a hold that the store did not take can be settled on one node only.
ledger::SharedHolds& LoopStore::shared_holds() {
  if (stored_holds_) return *stored_holds_;
  Lane& lane = durable_lane();
  return stored_holds_.emplace(loop_, lane.link(), lane.holds(), [this](const ChargeId& id) {
    for_each_lane([&](Lane& each) { each.holds().hand_over(id); });
  });
}

void LoopStore::join() {
  if (std::exchange(has_joined_, true)) return;
  if (node_->loop_joined())
    caretaker_.emplace(loop_, durable_lane().link(), ledger_, expiry_extender_).tick();
  heartbeat();
  timer_.start(store_tick);
}

engine::Completion LoopStore::decide(engine::StoreRequest& request, core::Instant now) {
  owner_.verify();
  join();
  const bool waits = request.usage != nullptr || has_durable_limit(request);
  return (waits ? durable_lane() : lane_).store().decide(request, now);
}

engine::Completion LoopStore::settle(engine::StoreRequest& request, core::Instant now) {
  owner_.verify();
  const bool waited = request.settle_state.journaled || has_durable_limit(request);
  return (waited ? durable_lane() : lane_).store().settle(request, now);
}

void LoopStore::when_ready(net::Task ready) {
  join();
  if (first_heartbeat_done_) {
    ready();
  } else {
    on_ready_ = std::move(ready);
  }
}

void LoopStore::tick() {
  timer_.start(store_tick);
  for_each_lane([](Lane& lane) { lane.tick(); });
  if (caretaker_) caretaker_->tick();
  if (heartbeat_in_flight_) return;
  if (node_->take_heartbeat_duty() || resp::Clock::now() - heartbeat_sent_at_ > longest_without_heartbeat)
    heartbeat();
}

void LoopStore::heartbeat() {
  Node& node = *node_;
  heartbeat_in_flight_ = true;
  heartbeat_sent_at_ = resp::Clock::now();
  if (durable_lane_) durable_lane_->link().ask(resp::command({"PING"}), [](const resp::Reply& /*pong*/) {});
  const Micros remembered_for = std::max<Micros>(node.settings().hold_ttl, node_counted_for);
  lane_.link().ask(Link::ledger_command({keys_.nodes()}, {"beat", node.id(), micros_text(remembered_for),
                                                          micros_text(node_counted_for)}),
                   [this, &node](const resp::Reply& nodes) {
                     nodes.failed() ? node.failed(nodes.text) : node.on_heartbeat(nodes.integer);
                     heartbeat_in_flight_ = false;
                     first_heartbeat_done_ = true;
                     if (on_ready_) std::exchange(on_ready_, {})();
                   });
}

void LoopStore::close(net::Task closed) {
  owner_.verify();
  check::invariant(!on_closed_, "a store is closed once");
  on_closed_ = std::move(closed);
  close_by_ = resp::Clock::now() + ledger_timeout;
  for_each_lane([](Lane& lane) { lane.return_leases(); });
  close_when_sent();
}

void LoopStore::close_when_sent() {
  bool is_sent = true;
  for_each_lane([&](Lane& lane) { is_sent = is_sent && lane.idle(); });
  if (!is_sent && resp::Clock::now() < close_by_) {
    close_timer_.start(quick_tick);
    return;
  }
  timer_.stop();
  if (!is_sent) log::warning("stopping with usage or settlements that the store has not taken");
  for_each_lane([this](Lane& lane) {
    if (!lane.save_or_log()) node_->note_lost_usage();
  });
  if (has_joined_ && node_->loop_left() && node_->problem().empty()) {
    lane_.link().ask(resp::command({"ZREM", keys_.nodes(), node_->id()}),
                     [this](const resp::Reply& /*reply*/) { on_closed_(); });
  } else {
    on_closed_();
  }
}

}  // namespace penstock::redis
