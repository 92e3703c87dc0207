#include "limits/engine/shard.hpp"

#include <array>

namespace penstock::engine {
namespace {

unsigned fullness_of(Cost level, Cost capacity) {
  if (level > capacity) return KeySlot::full + 1;
  if (level == Cost{}) return 0;
  if (level.count() <= capacity.count() / KeySlot::full) return 1;  // Saves most keys a slow division.
  return static_cast<unsigned>(
      core::divide_up(core::product(level.count(), KeySlot::full), capacity.count()));
}

/// Writes the record in the slot itself, if it fits there.
bool pack_in_slot(KeySlot& slot, const KeyRecord& record) {
  return record.key_state.log == nullptr && record.held == Cost{} && slot.pack(record.key_state.state);
}

/// Picks `count` of `out_of` items, evenly. Taking the first ones would leave the table lopsided.
struct EvenSample {
  std::size_t count = 0;
  std::size_t out_of = 0;
  std::size_t credit = 0;

  bool picks_next() {
    credit += count;
    if (credit < out_of) return false;
    credit -= out_of;
    return true;
  }
};

}  // namespace

template <class Drop>
void Shard::remove_if(Drop drop) {
  first_idle_ = std::numeric_limits<CoarseTime>::max();
  table_.remove_if([&](const KeySlot& slot) {
    if (!drop(slot)) {
      if (slot.idle_from < first_idle_ && !slot.has_holds()) first_idle_ = slot.idle_from;
      return false;
    }
    if (slot.is_large != 0) large_records_.give_back(slot.large);
    return true;
  });
}

Shard::~Shard() {
  for (const KeySlot& slot : table_.slots()) {
    if (slot.is_large != 0) large_records_.give_back(slot.large);
  }
}

void Shard::close(const Entry& entry, const Charge& charge, const Outcome& outcome, Instant now) {
  const core::Rule& rule = charge.limit->rule;
  const bool has_slots = rule.algorithm == core::Algorithm::concurrency && outcome.used > Cost{};
  const bool is_open = has_slots || entry.record.held > Cost{};
  if (entry.slot == nullptr && outcome.used == Cost{} && !is_open) return;

  KeySlot& slot = entry.slot != nullptr ? *entry.slot : insert(entry.digest, now);
  write(slot, entry.record, &rule.rate);
  slot.idle_from = coarse_time(has_slots ? core::never : core::after(now.steady, outcome.reset_after)) + 1;
  const unsigned fullness = has_slots ? KeySlot::in_flight : fullness_of(outcome.used, rule.capacity);
  const bool drains = core::is_bucket(rule.algorithm) && outcome.used <= rule.capacity &&
                      slot.idle_from != std::numeric_limits<CoarseTime>::max();
  const bool pinned = charge.tenant || is_open;
  // Side by side, the three are written to their word at once.
  slot.fullness = fullness;
  slot.drains = drains;
  slot.pinned = pinned;
  if (!is_open) first_idle_ = std::min(first_idle_, slot.idle_from);
}

void Shard::settle(const Digest& digest, const Charge& charge, const Outcome& outcome, Cost final_cost,
                   Instant now) {
  const core::Rule& rule = charge.limit->rule;
  Entry entry = read(digest, find(digest), rule);
  KeySlot* const slot = entry.slot;
  const CoarseTime idle_from = slot != nullptr ? slot->idle_from : 0;
  const core::Rate rate =
      slot != nullptr && slot->has_holds() ? slot->large->rate.value_or(rule.rate) : rule.rate;
  entry.record.settle(charge, outcome, final_cost, rate, now);

  // Only a copy is advanced, to find when the key will be idle.
  const core::State& state = entry.record.key_state.state;
  const core::Rule last_bucket{rule.algorithm, rate};
  const core::Rule& timing = core::is_bucket(rule.algorithm) ? last_bucket : rule;
  core::KeyState present = entry.record.key_state;
  if (timing.algorithm != core::Algorithm::sliding_log) core::advance(timing, present, now);
  close(entry, charge,
        {.used = std::max(state.used, core::level(timing, present, now)),
         .reset_after = core::time_to_fall(timing, present, now, Cost{})},
        now);
  if (slot == nullptr) return;
  if (slot->is_large != 0) slot->large->rate = rate;
  if (state.used > Cost{} || state.carry > 0) slot->idle_from = std::max(slot->idle_from, idle_from);
}

void Shard::add(const KeyCopy& key, KeyLog log) {
  for (const core::LogEntry& entry : log) new_log_.add(entry.at, entry.cost);
  KeySlot& slot = table_.insert(key.digest);
  write(slot, {{key.state, log.empty() ? nullptr : &new_log_}, key.held}, nullptr);
  slot.idle_from = key.idle_from;
  slot.fullness = key.fullness;
  slot.drains = key.drains;
  slot.pinned = key.pinned;
  first_idle_ = std::min(first_idle_, slot.idle_from);
}

void Shard::write(KeySlot& slot, const KeyRecord& record, const core::Rate* rate) {
  if (slot.is_large != 0 || !pack_in_slot(slot, record)) write_large(slot, record, rate);
}

// The rarer paths stay out of line, so that a decision, which is inlined whole, stays small.
[[gnu::noinline]] void Shard::write_large(KeySlot& slot, const KeyRecord& record, const core::Rate* rate) {
  LargeRecord* large = slot.is_large != 0 ? slot.large : nullptr;
  if (large != nullptr && pack_in_slot(slot, record)) return large_records_.give_back(large);
  if (large == nullptr) {
    slot.large = large = large_records_.take();
    slot.is_large = 1;
  }
  large->state = record.key_state.state;
  large->held = record.held;
  large->rate = rate != nullptr ? std::optional{*rate} : std::nullopt;
  if (record.key_state.log == &new_log_) std::swap(large->log, new_log_);
}

[[gnu::noinline]] KeySlot& Shard::insert(const Digest& digest, Instant now) {
  if (table_.is_crowded()) {
    sweep(now);
    table_.make_room();
  }
  return table_.insert(digest);
}

void Shard::sweep(Instant now) {
  const CoarseTime time = coarse_time(now.steady);
  if (time < first_idle_) return;
  remove_if([time](const KeySlot& slot) { return slot.idle_from <= time && !slot.has_holds(); });
}

// A slot does not say which limit it belongs to, so the keys of other limits are extended too, until their
// next request.
void Shard::extend_expiry(const ExpiryExtension& extension, Instant now) {
  for (KeySlot& slot : table_.slots()) {
    const Micros span = slot.pinned != 0 ? std::max(extension.tenants, extension.all) : extension.all;
    if (slot.hash == KeySlot::vacant || span == Micros{}) continue;
    // Only a window's stamp, which is a wall time, can be ahead of the steady clock.
    const Micros stamp = slot.read().key_state.state.stamp;
    slot.keep_until(core::after(stamp > now.steady ? stamp - now.wall + now.steady : stamp, span));
  }
}

/// Evicts a sixteenth of the keys, the least used first, so that its two passes over the table are rare. Keys
/// that have used about half of their limit or more stay. If few can be evicted, it does not try again within
/// the same second.
[[gnu::noinline]] bool Shard::evict(Instant now) {
  const CoarseTime time = coarse_time(now.steady);
  sweep(now);
  if (table_.size() < max_keys_) return true;
  if (time < next_eviction_) return false;

  static constexpr unsigned never_evicted = KeySlot::full / 2;
  const auto rank = [time](const KeySlot& slot) {
    return slot.hash == KeySlot::vacant || slot.pinned != 0 ? never_evicted
                                                            : std::min(slot.fullness_at(time), never_evicted);
  };
  std::array<EvenSample, never_evicted + 1> ranks{};
  for (const KeySlot& slot : table_.slots()) ++ranks.at(rank(slot)).out_of;
  std::size_t wanted = table_.size() - max_keys_ + max_keys_ / 16 + 1;
  for (EvenSample& sample : std::span{ranks}.first(never_evicted))
    wanted -= sample.count = std::min(sample.out_of, wanted);

  const std::size_t before = table_.size();
  remove_if([&](const KeySlot& slot) { return ranks.at(rank(slot)).picks_next(); });
  evictions_ += before - table_.size();
  if (table_.size() + max_keys_ / 64 >= max_keys_) next_eviction_ = time + 1;
  return table_.size() < max_keys_;
}

std::size_t Shard::bytes() const {
  std::size_t total = table_.slots().size_bytes();
  for (const KeySlot& slot : table_.slots()) {
    if (slot.is_large != 0) total += sizeof(LargeRecord) + slot.large->log.bytes();
  }
  return total;
}

}  // namespace penstock::engine
