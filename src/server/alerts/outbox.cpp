#include "server/alerts/outbox.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/log/log.hpp"
#include "base/text/ascii.hpp"
#include "limits/engine/system_clock.hpp"

namespace penstock::alerts {
namespace {

constexpr const char* alert_kind = "alert";
constexpr std::size_t max_bounded_events = 100'000;
constexpr std::size_t max_attempts_at_once = 8;
constexpr std::chrono::milliseconds between_rounds{250};
constexpr std::chrono::seconds pause_after_failure{1};
constexpr std::chrono::seconds longest_between_tries{30};
constexpr std::chrono::seconds claim_lasts = Webhook::timeout + std::chrono::seconds{5};
/// How long a record outlives both its last try and its window.
constexpr std::chrono::days record_outlives{7};
constexpr std::chrono::days longest_window{400};

core::Micros wall_now() {
  return engine::system_now().wall;
}

core::Micros wait_after(int tries) {
  return std::min(std::chrono::seconds{1 << std::clamp(tries - 1, 0, 10)}, longest_between_tries);
}

}  // namespace

core::Micros record_expiry(core::Micros window_end) {
  const core::Micros wall = wall_now();
  return std::clamp<core::Micros>(window_end, wall, wall + longest_window) + record_outlives;
}

// A record's value is `BOUNDED TRIES NEXT_TRY WINDOW_END BODY`, with times in microseconds.
std::optional<Outbox::Entry> Outbox::Entry::read(std::string_view value) {
  const auto number = [&] { return text::to_number<std::int64_t>(text::take_until(value, ' ')); };
  const auto bounded = number();
  const auto tried = text::to_number<int>(text::take_until(value, ' '));
  const auto next = number();
  const auto end = number();
  if (!bounded || !tried || !next || !end) return std::nullopt;
  return Entry{*bounded != 0, *tried, core::Micros{*next}, core::Micros{*end}, std::string{value}};
}

ledger::RecordChange Outbox::Entry::change_to(const std::string& id,
                                              std::optional<std::int64_t> based_on) const {
  return {alert_kind, id,
          fmt::format("{:d} {} {} {} {}", is_bounded, tries, next_try.count(), window_end.count(), body),
          record_expiry(window_end), based_on};
}

Outbox::Outbox(net::Loop& loop, ledger::RecordMirror& mirror)
    : mirror_(mirror), next_round_(loop, [this] { send_due(); }), pause_(loop, [this] { send_due(); }) {
  mirror_.follow(alert_kind, [this](auto changed) { follow(changed); });
}

void Outbox::use(std::shared_ptr<Webhook> webhook) {
  webhook_ = std::move(webhook);
  next_round_.start({});
}

bool Outbox::has(const std::string& id) const {
  return mirror_.find(alert_kind, id) != nullptr;
}

Counts Outbox::counts() const {
  Counts counts = counts_;
  counts.undelivered = next_tries_.size();
  return counts;
}

bool Outbox::add(const Event& event) {
  if (event.is_bounded && bounded_.size() >= max_bounded_events) {
    ++counts_.dropped;
    return false;
  }
  if (!adding_.insert(event.id).second) return true;
  const Entry entry{event.is_bounded, 0, wall_now(), event.window_end, event.body};
  mirror_.change({entry.change_to(event.id, 0)}, ledger::Durability::replicated,
                 [this, id = event.id](const auto& /*result*/) { adding_.erase(id); });
  return true;
}

void Outbox::follow(std::span<const ledger::Record* const> changed) {
  for (const ledger::Record* record : changed) {
    const std::string& id = record->name;
    if (const auto earlier = next_tries_.extract(id)) queue_.erase({earlier.mapped(), id});
    bounded_.erase(id);
    const std::optional<Entry> entry = Entry::read(record->value.value_or(""));
    if (entry && entry->is_bounded) bounded_.insert(id);
    if (!entry || entry->body.empty()) continue;
    next_tries_.emplace(id, entry->next_try);
    queue_.emplace(entry->next_try, id);
  }
  next_round_.start({});
}

void Outbox::send_due() {
  if (pause_.running()) return;
  for (const std::string& id : std::exchange(taken_unstored_, {})) store_taken(id, attempts_.at(id));
  if (!webhook_ || queue_.empty()) return;
  next_round_.start(between_rounds);
  const core::Micros wall = wall_now();
  std::vector<std::string> due;
  for (const auto& [next_try, id] : queue_) {
    if (next_try > wall || attempts_.size() + due.size() >= max_attempts_at_once) break;
    if (!attempts_.contains(id)) due.push_back(id);
  }
  for (const std::string& id : due) claim(id);
}

void Outbox::claim(const std::string& id) {
  const ledger::Record* record = mirror_.find(alert_kind, id);
  std::optional<Entry> entry = record != nullptr ? Entry::read(record->value.value_or("")) : std::nullopt;
  if (!entry || entry->body.empty()) return;
  ++entry->tries;
  entry->next_try = wall_now() + claim_lasts;
  attempts_.emplace(id, Attempt{*entry, webhook_});
  mirror_.change({entry->change_to(id, record->version)}, ledger::Durability::stored,
                 [this, id](const ledger::Result<ledger::ChangeResult>& result) {
                   if (!result.value.stored) {
                     attempts_.erase(id);
                     if (!result.error.empty()) pause();
                     return;
                   }
                   Attempt& attempt = attempts_.at(id);
                   attempt.version = result.value.records.at(0).version;
                   attempt.call = attempt.webhook->post(
                       id, attempt.entry.body, wall_now(),
                       [this, id](const std::string& problem) { on_response(id, problem); });
                 });
}

void Outbox::on_response(const std::string& id, const std::string& problem) {
  Attempt& attempt = attempts_.at(id);
  if (problem.empty()) {
    ++counts_.delivered;
    log::info("the webhook took {}", id);
    attempt.entry.body.clear();
    return store_taken(id, attempt);
  }
  ++counts_.failed;
  const int tries = attempt.entry.tries;
  if (std::has_single_bit(static_cast<unsigned>(tries)))
    log::warning("the webhook did not take {} at try {}, so it will be sent again: {}", id, tries, problem);
  attempt.entry.next_try = wall_now() + wait_after(tries);
  // If this is not stored, the next try comes when the claim runs out.
  mirror_.change({attempt.entry.change_to(id, attempt.version)}, ledger::Durability::stored,
                 [this, id](const auto& /*result*/) { attempts_.erase(id); });
  pause();
}

void Outbox::store_taken(const std::string& id, Attempt& attempt) {
  mirror_.change({attempt.entry.change_to(id, std::nullopt)}, ledger::Durability::stored,
                 [this, id](const ledger::Result<ledger::ChangeResult>& result) {
                   if (result.value.stored) {
                     attempts_.erase(id);
                     return;
                   }
                   taken_unstored_.insert(id);
                   pause();
                 });
}

void Outbox::pause() {
  if (!pause_.running()) pause_.start(pause_after_failure);
}

}  // namespace penstock::alerts
