#include "store/redis/expiry_extender.hpp"

#include <algorithm>
#include <utility>

#include "base/log/log.hpp"
#include "embedded/extend_expiry_lua.hpp"
#include "store/redis/ledger_keys.hpp"

namespace penstock::redis {
namespace {

const resp::Script& extend_expiry_script() {
  static const resp::Script script{std::string{embedded::extend_expiry_lua}};
  return script;
}

}  // namespace

void ExpiryExtender::extend_expiry(const engine::DurationsByAllowance& spans) {
  add_waiting(spans);
  if (idle()) walk_next_server();
}

void ExpiryExtender::extend_if_slower(const engine::RulesByAllowance& rules) {
  const std::string key = LedgerKeys{link_.node().settings().prefix}("recovery-times");
  for (const auto& [allowance, rule] : rules) {
    const core::Rule fastest{rule.algorithm, {Cost{core::max_amount}, Micros{1}}, rule.capacity};
    const Micros span = engine::slowed_recovery(fastest, rule);
    const std::string limit = std::to_string(static_cast<std::uint64_t>(allowance));
    const std::string score = std::to_string(span.count());
    link_.ask(resp::command({"ZADD", key, "XX", "GT", "CH", score, limit}),
              [this, spans = engine::DurationsByAllowance{{allowance, span}}](const resp::Reply& grew) {
                if (grew.failed() || grew.integer > 0) extend_expiry(spans);
              });
    link_.ask(resp::command({"ZADD", key, score, limit}), [](const resp::Reply& /*added*/) {});
  }
}

void ExpiryExtender::sweep() {
  must_sweep_ = true;
  if (idle()) walk_next_server();
}

void ExpiryExtender::add_waiting(const engine::DurationsByAllowance& spans) {
  for (const auto& [allowance, span] : spans) waiting_[allowance] = std::max(waiting_[allowance], span);
}

void ExpiryExtender::resume() {
  servers_ = std::exchange(failed_, {});
  // New extensions must not wait for a server that stays down, so the walk starts again with old and new.
  if (!waiting_.empty()) {
    add_waiting(walking_);
    must_sweep_ = must_sweep_ || is_sweeping_;
    servers_.clear();
  }
  walk_next_server();
}

void ExpiryExtender::walk_next_server() {
  if (servers_.empty()) {
    if (!failed_.empty()) return pause_.start(std::chrono::seconds{1});
    walking_ = std::exchange(waiting_, {});
    is_sweeping_ = std::exchange(must_sweep_, false);
    has_warned_ = false;
    if (idle()) return;
    servers_ = link_.slot_of_each_server();
  }
  scan("0");
}

void ExpiryExtender::scan(const std::string& cursor) {
  link_.ask(servers_.back(), nullptr, resp::command({"SCAN", cursor, "COUNT", "200"}),
            [this](const resp::Reply& page) { on_page(page); });
}

void ExpiryExtender::on_page(const resp::Reply& page) {
  in_flight_ = 1;  // The page counts as one, so that a command which fails at once does not end it early.
  cursor_ = page[0].text;
  for (const resp::Reply& name : page[1].elements) {
    std::string_view state = name.text;
    if (is_sweeping_ && state.ends_with(":open")) state = state.substr(0, state.rfind(':'));
    const std::optional<KeyLocation> location = link_.keys().location_named(state);
    if (!location || (!is_sweeping_ && !walking_.contains(location->allowance))) continue;
    const auto span = walking_.find(location->allowance);
    ++in_flight_;
    link_.ask(location->slot(), &extend_expiry_script(),
              command_for(*location, span != walking_.end() ? span->second : Micros{}),
              [this](const resp::Reply& reply) { on_reply(reply); });
  }
  on_reply(page);
}

void ExpiryExtender::on_reply(const resp::Reply& reply) {
  if (reply.failed()) problem_ = reply.text;
  if (--in_flight_ > 0) return;
  if (!problem_.empty()) {
    if (!walking_.empty() && !std::exchange(has_warned_, true))
      log::warning("idle keys of limits that a reload has slowed may expire early until this works: {}",
                   problem_);
    problem_.clear();
    failed_.push_back(servers_.back());
  } else if (cursor_ != "0" && !cursor_.empty()) {
    return scan(cursor_);
  }
  servers_.pop_back();
  walk_next_server();
}

std::string ExpiryExtender::command_for(const KeyLocation& location, Micros span) {
  std::string command;
  resp::Writer writer{command};
  writer.array(7).bulk("EVALSHA").bulk(extend_expiry_script().sha).bulk("3");
  for (const KeyPart part : {KeyPart::state, KeyPart::log, KeyPart::open})
    link_.keys().write_name(writer, location, part);
  writer.bulk(std::to_string(span.count()));
  return command;
}

}  // namespace penstock::redis
