#include "store/redis/caretaker.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/log/log.hpp"
#include "limits/engine/system_clock.hpp"
#include "store/redis/level_reading.hpp"
#include "store/redis/outage_costs.hpp"

namespace penstock::redis {
namespace {

constexpr std::chrono::seconds between_chores{2};
constexpr std::chrono::minutes between_settings_checks{1};
constexpr std::chrono::hours between_sweeps{1};
constexpr std::size_t costs_sent_at_once = 2048;

/// From the reply to `INFO`. Empty if the server does not say.
std::string info_field(const std::string& info, const std::string& name) {
  const std::size_t start = info.find("\n" + name + ":");
  if (start == std::string::npos) return {};
  const std::size_t value = start + name.size() + 2;
  return info.substr(value, info.find('\r', value) - value);
}

}  // namespace

void Caretaker::tick() {
  watcher_.tick();
  for (CallOutbox& outbox : abandoned_calls_) outbox.tick();
  const Micros now = steady_time();
  if (!link_.node().is_verified_since_failure()) return;
  for (AbandonedCosts& costs : abandoned_costs_) deliver_costs(costs);
  if (now >= next_settings_check_at_) {
    next_settings_check_at_ = now + between_settings_checks;
    link_.node().forget_old_warnings(now - 2 * between_settings_checks);
    for (const resp::Slot server : link_.slot_of_each_server()) check_settings(server);
  }
  if (now < next_chores_at_) return;
  next_chores_at_ = now + between_chores;
  take_abandoned_spools();
  if (!std::exchange(is_moving_usage_, true)) move_usage_from_format_1();
  // Listing the orphans also finishes the settlements of dead nodes.
  once_in_fleet("orphans", link_.node().settings().hold_ttl,
                [this] { ledger_.orphaned_holds([](const auto& /*holds*/) {}); });
  once_in_fleet("sweep", between_sweeps, [this] { expiries_.sweep(); });
}

void Caretaker::once_in_fleet(std::string_view name, Micros period, net::Task task) {
  link_.ask(resp::command({"SET", keys_(fmt::format("turn:{}", name)), "", "NX", "PX",
                           std::to_string(period.count() / 1000)}),
            [task = std::move(task)](const resp::Reply& reply) {
              if (reply.text == "OK") task();
            });
}

/// A server that does not allow these commands draws no warning.
void Caretaker::check_settings(resp::Slot server) {
  link_.ask(server, nullptr, resp::command({"INFO"}), [this, server](const resp::Reply& info) {
    if (const std::string policy = info_field(info.text, "maxmemory_policy"); policy.starts_with("allkeys")) {
      link_.node().warn(fmt::format(
          "the store's maxmemory-policy is {}, so it can evict budgets, usage and tenants; set noeviction or "
          "volatile-lru",
          policy));
    }
    if (info_field(info.text, "aof_enabled") != "0") return;
    link_.ask(server, nullptr, resp::command({"CONFIG", "GET", "save"}), [this](const resp::Reply& save) {
      if (save[0].text != "save" || !save[1].text.empty()) return;
      link_.node().warn(
          "the store has no persistence, so a restart leaves only what the running nodes know; set "
          "appendonly yes");
    });
  });
}

void Caretaker::take_abandoned_spools() {
  std::erase_if(abandoned_calls_, [](const CallOutbox& outbox) { return outbox.is_done(); });
  std::erase_if(abandoned_costs_, [](const AbandonedCosts& costs) { return !costs.spool.has_folder(); });
  for (store::Spool& spool : link_.node().take_abandoned_spools(SpoolKind::calls)) {
    log::info("delivering the usage that an earlier process could not write to the store");
    abandoned_calls_.emplace_back(loop_, link_, std::move(spool)).deliver_spool();
  }
  for (store::Spool& spool : link_.node().take_abandoned_spools(SpoolKind::costs)) {
    std::vector<KeyOperation> charges = OutageCosts::charges_in(spool, engine::system_now().wall);
    if (charges.empty()) spool.clear();
    deliver_costs(abandoned_costs_.emplace_back(AbandonedCosts{std::move(spool), std::move(charges)}));
  }
}

/// A charge whose reply is lost is sent again unless its receipt shows that it ran, since counting it twice
/// is the safer mistake.
void Caretaker::deliver_costs(AbandonedCosts& costs) {
  for (; !costs.unsent.empty() && costs.in_flight < costs_sent_at_once; costs.unsent.pop_back()) {
    ++costs.in_flight;
    const KeyOperation& charge = costs.unsent.back();
    const auto end = [&costs, charge](bool ran) {
      if (!ran) costs.unsent.push_back(charge);
      if (--costs.in_flight == 0 && costs.unsent.empty()) costs.spool.clear();
    };
    link_.send(
        charge,
        [end](const Results* results) {
          if (results != nullptr) end(true);
        },
        [end](const LateResults& late) { end(late.results != nullptr); });
    read_level(link_, charge);
  }
}

/// Each step moves some rows in one script, so it can stop anywhere, and any number of nodes can take part.
void Caretaker::move_usage_from_format_1() {
  const auto move_rows = [this](const std::string& tenant, const std::string& key, const resp::Reply& names) {
    CallsJob job{keys_, {"move", tenant}};
    job.add_key(key);
    for (const resp::Reply& name : names.elements) job.add_row(unpack_row(tenant, name.text, {}));
    job.run(link_, [this, has_failed = names.failed()](const resp::Reply& moved) {
      is_moving_usage_ = !has_failed && !moved.failed();
      if (is_moving_usage_) move_usage_from_format_1();
    });
  };
  CallsJob{keys_, {"next_to_move"}}.run(link_, [this, move_rows](const resp::Reply& tenant) {
    is_moving_usage_ = tenant.type == resp::Reply::Type::text;
    if (!is_moving_usage_) return;
    const std::string key = keys_.in_format_1("usage:" + tenant.text);
    link_.ask(
        resp::command({"HRANDFIELD", key, "200"}),
        [move_rows, name = tenant.text, key](const resp::Reply& names) { move_rows(name, key, names); });
  });
}

}  // namespace penstock::redis
