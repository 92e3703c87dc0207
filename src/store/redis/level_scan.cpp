#include "store/redis/level_scan.hpp"

#include <chrono>
#include <cstdlib>
#include <optional>
#include <utility>

namespace penstock::redis {
namespace {

constexpr std::string_view keys_scanned_at_once = "250";

/// From the reply to `TIME`. Zero if that failed.
Micros server_time_in(const resp::Reply& time) {
  const auto part = [&time](std::size_t index) {
    return std::strtoll(time[index].text.c_str(), nullptr, 10);
  };
  return std::chrono::seconds{part(0)} + Micros{part(1)};
}

}  // namespace

void LevelScan::read_page(const engine::RulesByAllowance& rules, const ledger::Reply<bool>& reply) {
  if (rules.empty()) return reply({false});
  rules_ = rules;
  reply_ = reply;
  if (servers_.empty()) servers_ = link_.slot_of_each_server();
  link_.ask(servers_.back(), nullptr, resp::command({"TIME"}), [this](const resp::Reply& time) {
    if (time.failed()) return on_page(time, {});
    link_.ask(servers_.back(), nullptr, resp::command({"SCAN", cursor_, "COUNT", keys_scanned_at_once}),
              [this, seen_at = server_time_in(time)](const resp::Reply& page) { on_page(page, seen_at); });
  });
}

void LevelScan::on_page(const resp::Reply& page, Micros seen_at) {
  cursor_ = page[0].text.empty() ? "0" : page[0].text;
  if (cursor_ == "0") servers_.pop_back();
  in_flight_ = 1;  // The page counts as one, so that a command which fails at once does not end it early.
  for (const resp::Reply& name : page[1].elements) {
    const std::optional<KeyLocation> location = link_.keys().location_named(name.text);
    const auto rule = location ? rules_.find(location->allowance) : rules_.end();
    if (!location || rule == rules_.end()) continue;
    ++in_flight_;
    link_.ask(location->slot(), nullptr, resp::command({"GET", name.text}),
              [this, key = KeyOperation{.rule = rule->second, .location = *location},
               seen_at](const resp::Reply& state) {
                if (state.type == resp::Reply::Type::text) note(key, state.text, seen_at);
                end_read();
              });
  }
  end_read();
}

/// See states.lua for what is stored.
void LevelScan::note(KeyOperation key, const std::string& stored, Micros seen_at) {
  Unpacker fields{stored};
  const core::State state = fields.state();
  const Cost held = fields.cost();
  key.never_evicted = fields.raw<double>() < 0;
  // A window that ends at another time has its own period or billing day, which this rule would change.
  if (key.rule.algorithm == core::Algorithm::fixed_window &&
      state.stamp != core::window_end(key.rule, seen_at))
    return;
  LevelMemory& levels = link_.node().levels();
  if (levels.has_room_to_spare(key)) levels.note(key, {.held = held, .settle_token = {state}}, seen_at);
}

void LevelScan::end_read() {
  if (--in_flight_ == 0) std::exchange(reply_, {})({!servers_.empty()});
}

}  // namespace penstock::redis
