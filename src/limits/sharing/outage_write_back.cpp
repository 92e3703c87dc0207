#include "limits/sharing/outage_write_back.hpp"

#include "base/check/invariant.hpp"
#include "limits/core/steps.hpp"
#include "limits/sharing/local_outcome.hpp"

namespace penstock::sharing {
namespace {

constexpr std::size_t writes_at_once = 2048;
constexpr std::size_t longest_write_back_key = 1024;

/// How long a cost admitted now still counts.
Micros time_that_counts(const core::Rule& rule, Instant now) {
  if (core::follows_wall_clock(rule.algorithm)) return core::window_end(rule, now.wall) - now.wall;
  return std::max(rule.rate.period, core::refill_time(rule));
}

}  // namespace

void OutageWriteBack::add(const Charge& charge, Cost cost, Cost held, Instant now) {
  const core::Rule& rule = charge.limit->rule;
  // Concurrency and leaky-bucket charges end before an outage does, so they are not written back.
  if (rule.algorithm == core::Algorithm::concurrency || rule.algorithm == core::Algorithm::leaky_bucket)
    return;
  const engine::Digest digest = sized_digest(secret_, charge);
  auto found = pending_.find(digest);
  if (found == pending_.end()) {
    if ((cost <= Cost{} && held <= Cost{}) || pending_.size() >= max_write_back_keys ||
        charge.key.size() > longest_write_back_key)
      return;
    found = pending_.try_emplace(digest).first;
    found->second.limit = {.id = charge.limit->id, .rule = rule, .overdraws = true};
    found->second.owner = this;
    found->second.id = digest.low;
    found->second.key = charge.key;
    found->second.tenant = charge.tenant;
  }
  PendingCost& pending = found->second;
  if (now.steady >= pending.expires_at) {
    pending.unsent = {};
    pending.expires_at = core::after(now.steady, time_that_counts(rule, now));
  }
  pending.unsent = std::clamp(pending.unsent + std::min(cost, rule.capacity), Cost{}, rule.capacity);
  pending.held = std::max(pending.held + held, Cost{});
  if (cost > Cost{} || held > Cost{}) pending.added_at = now;
  if (cost != Cost{} || held != Cost{}) tell_owed(pending);
}

void OutageWriteBack::tell_owed(const PendingCost& pending) const {
  if (!on_owed_) return;
  const Cost owed = std::min(pending.unsent + pending.held, pending.limit.rule.capacity);
  on_owed_(pending.id, {.limit = &pending.limit, .key = pending.key, .cost = owed, .tenant = pending.tenant},
           pending.added_at);
}

void OutageWriteBack::flush(Instant now) {
  auto next = pending_.upper_bound(last_tried_);
  for (std::size_t left = std::min(pending_.size(), writes_at_once); left > 0; --left) {
    if (next == pending_.end()) next = pending_.begin();
    auto& [digest, pending] = *next;
    last_tried_ = digest;
    const bool has_expired = now.steady >= pending.expires_at;
    if (!pending.in_flight && (has_expired || pending.unsent + pending.held == Cost{})) {
      pending.unsent = pending.held = {};
      if (has_expired) tell_owed(pending);
      next = pending_.erase(next);
      continue;
    }
    if (!pending.in_flight && pending.unsent > Cost{}) send(pending, now);
    ++next;
  }
}

void OutageWriteBack::send(PendingCost& pending, Instant now) {
  pending.sent = {
      .limit = &pending.limit, .key = pending.key, .cost = pending.unsent, .tenant = pending.tenant};
  pending.charges = {&pending.sent, 1};
  pending.outcomes = {&pending.outcome, 1};
  pending.unavailable = false;
  pending.in_flight = true;
  if (store_.decide(pending, now) == Completion::done) pending.on_complete();
}

/// A refusal also counts as written: the key is already at its limit in the store.
void OutageWriteBack::PendingCost::on_complete() {
  if (!check::invariant(in_flight, "a store completes a request once")) return;
  in_flight = false;
  if (unavailable) return;
  unsent -= std::min(unsent, sent.cost);
  owner->tell_owed(*this);
}

}  // namespace penstock::sharing
