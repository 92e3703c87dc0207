#include "server/alerts/monitor.hpp"

#include <algorithm>
#include <utility>

#include "base/log/log.hpp"
#include "limits/core/steps.hpp"

namespace penstock::alerts {
namespace {

/// Such a record is named by `window_id`, and holds the time of the latest reset.
constexpr const char* reset_kind = "reset";
/// A busy key is looked up once a round, however many requests it makes.
constexpr std::chrono::milliseconds least_between_rounds{25};
constexpr std::size_t lookups_per_round = 256;
constexpr std::chrono::seconds second_look_after{1};
constexpr std::size_t max_second_looks = 100'000;

}  // namespace

Monitor::Monitor(Parts parts)
    : parts_(std::move(parts)),
      outbox_(parts_.loop, parts_.records),
      inbox_([this] {
        parts_.loop.post([this] {
          if (!next_round_.running()) run_round();
        });
      }),
      next_round_(parts_.loop, [this] { run_round(); }),
      second_look_(parts_.loop, [this] {
        due_.merge(std::exchange(later_, {}));
        run_round();
      }) {}

void Monitor::use(std::shared_ptr<const config::Alerts> settings) {
  outbox_.use(settings ? std::make_shared<Webhook>(parts_.loop, *settings) : nullptr);
  settings_ = std::move(settings);
  earlier_watcher_ = std::move(watcher_);
  if (settings_ && !settings_->thresholds.empty()) watcher_ = std::make_unique<Watcher>(settings_, inbox_);
}

void Monitor::review(engine::Charge charge, Cost at_most) {
  if (!settings_ || !settings_->thresholds.contains(charge.limit->id) || at_most <= Cost{}) return;
  charge.hold = true;  // Some of that may be only held.
  inbox_.add(charge, at_most, {});
}

void Monitor::note_reset(const engine::Charge& charge) {
  if (!settings_ || !settings_->thresholds.contains(charge.limit->id)) return;
  const Micros wall = parts_.engine.now().wall;
  const Standing standing{
      .limit = *charge.limit, .key = charge.key, .window_end = alert_window_end(charge.limit->rule, wall)};
  // What the key spends before the record is stored seems to have been reported, so it is reviewed then.
  const auto on_stored = [this, limit = *charge.limit, key = std::string{charge.key},
                          is_account = charge.tenant](const ledger::Result<ledger::ChangeResult>& result) {
    if (result.value.stored)
      return review({.limit = &limit, .key = key, .tenant = is_account}, core::max_level);
    log::warning(
        "a key that was reset under {} will not alert again in this window, unless it is reset again: {}",
        limit.name, result.error);
  };
  parts_.records.change(
      {{reset_kind, window_id(standing), std::to_string(wall.count()), record_expiry(standing.window_end)}},
      ledger::Durability::stored, on_stored);
}

bool Monitor::is_busy() const {
  return !inbox_.is_empty() || !due_.empty() || !lookups_.empty() || outbox_.is_busy();
}

void Monitor::run_round() {
  if (due_.size() < lookups_per_round) {
    // Of two candidates for one key, the newer knows its present capacity.
    Candidates earlier = std::exchange(due_, inbox_.take());
    due_.merge(earlier);
  }
  if (due_.empty()) return;
  next_round_.start(least_between_rounds);
  for (std::size_t count = lookups_.size(); count < lookups_per_round && !due_.empty(); ++count) {
    const auto next = due_.extract(due_.begin());
    const std::string& key = next.key().second;
    Candidate& candidate = next.mapped();
    if (parts_.engine.now().wall >= candidate.limit.lapses_at)
      continue;  // Its size was for an earlier window.
    update_size(key, candidate);
    if (!unreported(standing_of(key, candidate, candidate.at_most)).empty()) look_up(key, candidate);
  }
}

/// A balance may have been topped up while the call was in flight, perhaps because of the last alert.
void Monitor::update_size(const std::string& key, Candidate& candidate) const {
  Cost& capacity = candidate.limit.rule.capacity;
  candidate.budget = capacity;
  if (candidate.limit.rule.algorithm != core::Algorithm::balance) return;
  const Granted granted = parts_.granted_to(candidate.limit.id, key);
  capacity = granted.total;
  candidate.budget = std::min(granted.latest, granted.total);
}

void Monitor::look_up(const std::string& key, const Candidate& candidate) {
  const auto kept = std::make_shared<Candidate>(candidate);
  // What a node counts alone during an outage is not the key's spending.
  kept->limit.on_failure = engine::OnFailure::deny;
  kept->limit.shadow = false;
  kept->at_most = core::max_level;  // For a second look.
  const auto lookup = lookups_.emplace(lookups_.end());
  lookup->finish = [this, lookup, key, kept] {
    const engine::Verdict& verdict = lookup->permit.verdict();
    if ((verdict.unavailable || judge(key, *kept, verdict.outcomes.front())) &&
        later_.size() < max_second_looks) {
      later_.insert_or_assign({kept->limit.id, key}, *kept);
      if (!second_look_.running()) second_look_.start(second_look_after);
    }
    lookups_.erase(lookup);
  };
  later_.erase({kept->limit.id, key});
  const engine::Charge charge{
      .limit = &kept->limit, .key = key, .hold = kept->has_holds, .tenant = kept->is_account};
  lookup->permit =
      parts_.engine.acquire({&charge, 1}, {.intent = engine::Intent::peek, .pin = kept}, *lookup);
  if (!lookup->permit.pending()) lookup->on_decided();
}

bool Monitor::judge(const std::string& key, const Candidate& candidate, const engine::Outcome& outcome) {
  Standing standing = standing_of(key, candidate, outcome.used - outcome.held);
  // The store's clock decides which window this is, so that all nodes agree at its edge.
  if (core::follows_wall_clock(candidate.limit.rule.algorithm) && standing.window_end != core::never)
    standing.window_end = outcome.settle_token.after.stamp;
  standing.last_reset = last_reset_of(standing);
  // A hold may be settled on another node, or become spent because its node died.
  bool looks_again = outcome.held > Cost{};
  for (const int percent : unreported(standing)) {
    const std::string shown_key = candidate.is_account ? key : parts_.mask(key);
    const bool is_being_stored =
        outbox_.add({.id = event_id(standing, percent),
                     .body = event_body(standing, percent, shown_key, parts_.engine.now().wall),
                     .window_end = standing.window_end,
                     .is_bounded = !candidate.is_account || !engine::is_durable(candidate.limit)});
    looks_again = looks_again || is_being_stored;
  }
  return looks_again;
}

Standing Monitor::standing_of(const std::string& key, const Candidate& candidate, Cost spent) const {
  Standing standing{candidate.limit,
                    key,
                    spent,
                    candidate.budget,
                    candidate.refused,
                    alert_window_end(candidate.limit.rule, parts_.engine.now().wall)};
  standing.last_reset = last_reset_of(standing);
  return standing;
}

std::string Monitor::last_reset_of(const Standing& standing) const {
  const ledger::Record* reset = parts_.records.find(reset_kind, window_id(standing));
  return reset != nullptr ? reset->value.value_or("") : "";
}

std::vector<int> Monitor::unreported(const Standing& standing) const {
  if (!settings_ || !settings_->thresholds.contains(standing.limit.id)) return {};
  std::vector<int> percentages = settings_->thresholds.at(standing.limit.id);
  std::erase_if(percentages, [&](int percent) {
    return !has_reached(standing, percent) || outbox_.has(event_id(standing, percent));
  });
  return percentages;
}

}  // namespace penstock::alerts
