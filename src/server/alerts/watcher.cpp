#include "server/alerts/watcher.hpp"

#include <algorithm>

#include "server/alerts/event.hpp"

namespace penstock::alerts {
namespace {

constexpr std::size_t max_candidates = 100'000;
/// So that keys which clients invent cannot crowd out tenants.
constexpr std::size_t max_candidates_for_any_key = 10'000;

}  // namespace

void Inbox::add(const engine::Charge& charge, Cost at_most, Cost refused) {
  Candidates::key_type name{charge.limit->id, charge.key};
  std::unique_lock lock{mutex_};
  const std::size_t size = candidates_.size();
  if (size >= (charge.tenant ? max_candidates : max_candidates_for_any_key) && !candidates_.contains(name))
    return;
  Candidate& candidate = candidates_[std::move(name)];
  candidate.limit = *charge.limit;
  candidate.limit.after_lapse = nullptr;  // The copy may outlive the policy that this points into.
  candidate.is_account = charge.tenant;
  candidate.has_holds = candidate.has_holds || charge.hold;
  candidate.at_most = std::max(candidate.at_most, at_most);
  candidate.refused = std::max(candidate.refused, refused);
  lock.unlock();
  if (size == 0) wake_();
}

Candidates Inbox::take() {
  const std::lock_guard lock{mutex_};
  return std::exchange(candidates_, {});
}

bool Inbox::is_empty() const {
  const std::lock_guard lock{mutex_};
  return candidates_.empty();
}

void Watcher::on_verdict(const engine::Verdict& verdict) {
  for (std::size_t i = 0; i < verdict.charges.size() && !verdict.unavailable; ++i) {
    const engine::Charge& charge = verdict.charges[i];
    const auto thresholds = settings_->thresholds.find(charge.limit->id);
    if (thresholds == settings_->thresholds.end()) continue;
    const engine::Outcome& outcome = verdict.outcomes[i];
    const Standing settled{.limit = *charge.limit,
                           .key = charge.key,
                           .spent = outcome.used - outcome.held,
                           .refused = outcome.allowed ? Cost{} : charge.need()};
    if (is_refused_for_spending(settled)) {
      inbox_.add(charge, outcome.used, settled.refused);
    } else if (has_reached({*charge.limit, charge.key, outcome.used}, thresholds->second.front())) {
      inbox_.add(charge, outcome.used, {});
    }
  }
}

void Watcher::on_settled(std::span<const engine::Charge> charges) {
  for (const engine::Charge& charge : charges) {
    if (charge.hold && settings_->thresholds.contains(charge.limit->id))
      inbox_.add(charge, core::max_level, {});
  }
}

}  // namespace penstock::alerts
