#include "limits/engine/memory_store.hpp"

#include <bit>
#include <mutex>

#include "base/check/invariant.hpp"
#include "limits/engine/shard.hpp"
#include "limits/engine/system_clock.hpp"

namespace penstock::engine {
namespace {

constexpr std::size_t max_shards = 64;
// With fewer keys in each, one shard could by chance fill up long before the others.
constexpr std::size_t min_keys_per_shard = 4096;

/// The key that is charged, as `hash_keys` left it in the settle token.
Digest charged_key(const Outcome& outcome) {
  return std::get<Digest>(outcome.settle_token.charged_to);
}

/// The key that a limit's new keys share while the store is full.
Digest overflow_key(const Charge& charge) {
  const auto id = static_cast<std::uint64_t>(charge.limit->id);
  return {id, id};
}

void conclude(Shard& shard, Shard::Entry& entry, const Charge& charge, Intent intent, bool allowed,
              Instant now, Outcome& outcome, bool rule_is_fixed = false) {
  entry.record.conclude(charge, allowed && intent == Intent::charge, now, outcome);
  // The key is written back even after a refusal: advancing it may have moved it to a new rate, or to another
  // window after a clock step. Neither can happen to a bucket whose rule is fixed.
  const bool is_unchanged =
      intent == Intent::peek || (rule_is_fixed && !allowed && core::is_bucket(charge.limit->rule.algorithm));
  if (!is_unchanged || entry.record.key_state.log != nullptr) shard.close(entry, charge, outcome, now);
}

template <class Step, class... Arguments>
[[gnu::flatten, gnu::noinline]] void run_inlined(const Step& step, Arguments... arguments) {
  step(arguments...);
}

/// Calls `step(charges, outcomes)`. Most requests have one limit, so the step is compiled a second time for
/// exactly one, which has no loops.
template <class Step>
void with_charges(StoreRequest& request, const Step& step) {
  if (request.charges.size() == 1) {
    run_inlined(step, request.charges.first<1>(), request.outcomes.first<1>());
  } else {
    run_inlined(step, request.charges, request.outcomes);
  }
}

/// Moves a key's steady times by `span`.
void shift(SavedKey& key, const core::Rule& rule, Micros span) {
  if (!core::follows_wall_clock(rule.algorithm)) key.state.stamp += span;
  for (core::LogEntry& entry : key.log) entry.at += span;
}

}  // namespace

/// Locks the shards of a request's keys, always in index order, which rules out deadlock.
class MemoryStore::Locks {
 public:
  Locks(const MemoryStore& store, std::span<const Outcome> outcomes, Instant& now)
      : store_(store), has_one_key_(outcomes.size() == 1) {
    if (has_one_key_) only_ = &store.shard_of(charged_key(outcomes.front()));
    for (const Outcome& outcome : outcomes)
      held_ |= std::uint64_t{1} << store.shard_index(charged_key(outcome));
    for_each([&](Shard& shard) {
      shard.lock();
      now = shard.advance_clock(now);
    });
    if (outcomes.size() > 1) for_each([&](Shard& shard) { shard.advance_clock(now); });
  }
  Locks(const Locks&) = delete;
  Locks& operator=(const Locks&) = delete;
  ~Locks() {
    for_each([](Shard& shard) { shard.unlock(); });
  }

 private:
  template <class Visit>
  void for_each(Visit visit) const {
    if (has_one_key_) return visit(*only_);
    for (std::uint64_t rest = held_; rest != 0; rest &= rest - 1)
      visit(*store_.shards_[std::countr_zero(rest)]);
  }

  const MemoryStore& store_;
  bool has_one_key_;  // Then going through the bits of `held_` would add a tenth to a decision.
  Shard* only_ = nullptr;
  std::uint64_t held_ = 0;
};

MemoryStore::MemoryStore(std::size_t max_keys) : secret_(SipKey::random()) {
  const std::size_t count =
      std::bit_floor(std::clamp<std::size_t>(max_keys / min_keys_per_shard, 1, max_shards));
  for (std::size_t i = 0; i < count; ++i) shards_.push_back(std::make_unique<Shard>(max_keys / count));
}

MemoryStore::~MemoryStore() = default;

std::size_t MemoryStore::shard_index(const Digest& digest) const {
  return (digest.high >> 32) & (shards_.size() - 1);
}

Shard& MemoryStore::shard_of(const Digest& digest) const {
  return *shards_[shard_index(digest)];
}

Completion MemoryStore::decide(StoreRequest& request, Instant now) {
  with_charges(request, [&](auto charges, auto outcomes) {
    hash_keys(charges, outcomes);
    decide_hashed(charges, outcomes, request.intent, now);
  });
  return Completion::done;
}

[[gnu::flatten]] MemoryStore::Figures MemoryStore::decide_now(const Limit& limit, std::string_view key,
                                                              Cost cost, Intent intent) {
  const Charge charge{&limit, key, cost};
  Outcome outcome;
  hash_keys({&charge, 1}, {&outcome, 1});
  decide_hashed({&charge, 1}, {&outcome, 1}, intent, system_now(), true);
  return {outcome.remaining, outcome.used, outcome.retry_after, outcome.reset_after, outcome.delay};
}

[[gnu::flatten]] void MemoryStore::prefetch(StoreRequest& request) {
  hash_keys(request.charges, request.outcomes);
  for (const Outcome& outcome : request.outcomes) {
    Shard& shard = shard_of(charged_key(outcome));
    const std::lock_guard lock{shard};
    const KeySlot* home = shard.search_start(charged_key(outcome));
    __builtin_prefetch(home, 1);
    __builtin_prefetch(home + 1, 1);
  }
}

void MemoryStore::decide_prefetched(StoreRequest& request, Instant now) {
  with_charges(request,
               [&](auto charges, auto outcomes) { decide_hashed(charges, outcomes, request.intent, now); });
}

void MemoryStore::hash_keys(std::span<const Charge> charges, std::span<Outcome> outcomes) const {
  Digest text;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    if (i == 0 || charges[i].key != charges[i - 1].key) text = TableSipHash{secret_}.finish(charges[i].key);
    const Digest digest = digest_under(*charges[i].limit, text);
    outcomes[i].settle_token.charged_to = digest;
  }
}

void MemoryStore::decide_hashed(std::span<const Charge> charges, std::span<Outcome> outcomes, Intent intent,
                                Instant now, bool rule_is_fixed) {
  while (!try_decide(charges, outcomes, intent, now, rule_is_fixed))
    overflows_.fetch_add(1, std::memory_order_relaxed);
}

/// Returns false, having taken nothing, if a new key found no room. That charge now names its limit's
/// overflow key, and the caller tries again.
bool MemoryStore::try_decide(std::span<const Charge> charges, std::span<Outcome> outcomes, Intent intent,
                             Instant now, bool rule_is_fixed) {
  const Locks locks{*this, outcomes, now};
  const std::size_t count = charges.size();
  bool allowed = true;
  // Slots stay where they are unless a key is new. Only the first `count` are written and read.
  std::array<KeySlot*, max_charges> slots;
  bool slots_stay = count <= max_charges;
  for (std::size_t i = 0; i < count; ++i) {
    const Charge& charge = charges[i];
    Outcome& outcome = outcomes[i];
    Shard& shard = shard_of(charged_key(outcome));
    Shard::Entry entry = shard.open(charged_key(outcome), charge.limit->rule, now);
    slots_stay = slots_stay && entry.slot != nullptr;
    if (slots_stay) slots[i] = entry.slot;
    const bool needs_room = entry.slot == nullptr && intent == Intent::charge && !charge.tenant &&
                            charge.cost > Cost{} && charged_key(outcome) != overflow_key(charge);
    if (needs_room && !shard.has_room(now)) {
      outcome.settle_token.charged_to = overflow_key(charge);
      return false;
    }
    if (intent == Intent::reset) entry.record.reset();
    judge(charge, entry.record.key_state, now, outcome);
    allowed = allowed && (outcome.allowed || charge.limit->shadow);
    // The last charge knows the verdict, so a request with one limit takes one pass.
    const bool is_last = i + 1 == count;
    if (is_last || intent != Intent::charge || entry.record.key_state.log != nullptr) {
      conclude(shard, entry, charge, intent, allowed && is_last, now, outcome, rule_is_fixed);
    }
  }
  for (std::size_t i = 0; i + 1 < count && intent == Intent::charge; ++i) {
    Outcome& outcome = outcomes[i];
    Shard& shard = shard_of(charged_key(outcome));
    KeySlot* slot = slots_stay ? slots[i] : shard.find(charged_key(outcome));
    Shard::Entry entry = shard.open(charged_key(outcome), slot, charges[i].limit->rule, now);
    conclude(shard, entry, charges[i], intent, allowed, now, outcome);
  }
  return true;
}

[[gnu::flatten]] Completion MemoryStore::settle(StoreRequest& request, Instant now) {
  if (!check::invariant(request.final_costs.size() >= request.charges.size(), "each charge has a final cost"))
    return Completion::done;
  const Locks locks{*this, request.outcomes, now};
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    const Charge& charge = request.charges[i];
    const Outcome& outcome = request.outcomes[i];
    if (!outcome.allowed || (!charge.hold && request.final_costs[i] == charge.cost)) continue;
    shard_of(charged_key(outcome)).settle(charged_key(outcome), charge, outcome, request.final_costs[i], now);
  }
  return Completion::done;
}

void MemoryStore::sweep(Instant now) {
  for (const auto& shard : shards_) {
    const std::lock_guard lock{*shard};
    shard->sweep(shard->advance_clock(now));
  }
}

void MemoryStore::extend_expiry(const ExpiryExtension& extension, Instant now) {
  if (extension.tenants == Micros{} && extension.all == Micros{}) return;
  for (const auto& shard : shards_) {
    const std::lock_guard lock{*shard};
    shard->extend_expiry(extension, shard->advance_clock(now));
  }
}

MemoryStore::Counts MemoryStore::counts() const {
  Counts counts{.overflows = overflows_.load(std::memory_order_relaxed)};
  for (const auto& shard : shards_) {
    const std::lock_guard lock{*shard};
    counts.keys += shard->keys();
    counts.evictions += shard->evictions();
  }
  return counts;
}

std::size_t MemoryStore::bytes() const {
  std::size_t total = 0;
  for (const auto& shard : shards_) {
    const std::lock_guard lock{*shard};
    total += shard->bytes();
  }
  return total;
}

SavedKey MemoryStore::save(const Charge& charge, Instant now) {
  const Digest digest = digest_of(secret_, charge);
  Shard& shard = shard_of(digest);
  const std::lock_guard lock{shard};
  now = shard.advance_clock(now);
  const core::Rule& rule = charge.limit->rule;
  core::KeyState key = shard.read(digest, shard.find(digest), rule).record.key_state;
  // This applies no time. It only fits the carry to the rule's period, which may not be the key's.
  if (core::is_bucket(rule.algorithm)) core::advance(rule, key, {key.state.stamp});
  SavedKey saved{key.state};
  if (key.log != nullptr) saved.log.assign(key.log->entries().begin(), key.log->entries().end());
  shift(saved, rule, now.wall - now.steady);
  return saved;
}

void MemoryStore::restore(const Charge& charge, const SavedKey& saved, Instant now) {
  const Digest digest = digest_of(secret_, charge);
  const core::Rule& rule = charge.limit->rule;
  Shard& shard = shard_of(digest);
  const std::lock_guard lock{shard};
  now = shard.advance_clock(now);
  SavedKey key = saved;
  shift(key, rule, now.steady - now.wall);
  const bool is_kept = saved.kept_until > Micros{};
  if (is_kept) {
    // The saved rule is the old, faster one, and must not be applied to the time since. So the key is
    // restored as of its stamp, or its window's last moment.
    const Micros then = saved.state.stamp - Micros{core::follows_wall_clock(rule.algorithm) ? 1 : 0};
    now = now + std::min(then - now.wall, Micros{});
  }

  Shard::Entry entry = shard.open(digest, rule, now);
  core::KeyState& key_state = entry.record.key_state;
  entry.record.reset();
  key_state.state = key.state;
  if (key_state.log != nullptr) {
    key_state.state.used = {};
    // An entry is from the future only if the wall clock has stepped back.
    for (const core::LogEntry& logged : key.log) {
      key_state.state.used += key_state.log->add(std::min(logged.at, now.steady), logged.cost);
    }
  }
  core::advance(rule, key_state, now);
  Outcome current;
  describe(rule, key_state, entry.record.held, now, current);
  shard.close(entry, charge, current, now);
  if (KeySlot* slot = is_kept ? shard.find(digest) : nullptr)
    slot->keep_until(saved.kept_until - now.wall + now.steady);
}

}  // namespace penstock::engine
