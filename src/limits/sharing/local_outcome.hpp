#pragma once

#include <algorithm>

#include "limits/engine/sip_hash.hpp"
#include "limits/engine/store.hpp"

// Helpers for the wrappers that decide without asking the shared store.
namespace penstock::sharing {

/// Identifies a charge's key, limit and the limit's size, so that what is cached for it is not used after a
/// resize.
inline engine::Digest sized_digest(const engine::SipKey& secret, const engine::Charge& charge) {
  const core::Rule& rule = charge.limit->rule;
  engine::SipHash hash{secret};
  hash.add(static_cast<std::uint64_t>(charge.limit->id));
  for (const std::int64_t size :
       {rule.capacity.count(), rule.rate.amount.count(), rule.rate.period.count()}) {
    hash.add(static_cast<std::uint64_t>(size));
  }
  return hash.finish(charge.key);
}

/// The outcome of a key of which nothing is known.
inline engine::Outcome unused_key_outcome(const engine::Charge& charge) {
  return {.remaining = charge.limit->rule.capacity};
}

/// `outcome` with `elapsed` taken off its waits.
inline engine::Outcome aged(engine::Outcome outcome, core::Micros elapsed) {
  for (core::Micros* wait : {&outcome.retry_after, &outcome.reset_after, &outcome.refill_after}) {
    if (*wait != core::never) *wait -= std::clamp(elapsed, core::Micros{}, *wait);
  }
  return outcome;
}

/// How long a node waits before asking the store again for a leased key that has run out, so that a useful
/// amount has built up. At most a fortieth of the capacity refills meanwhile, which bounds what the pause can
/// waste.
inline core::Micros exhausted_pause(const engine::Limit& limit) {
  if (limit.lease == core::Micros{}) return limit.lease;
  return std::min(limit.lease, core::refill_time(limit.rule) / 40);
}

}  // namespace penstock::sharing
