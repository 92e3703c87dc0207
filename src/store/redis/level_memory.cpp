#include "store/redis/level_memory.hpp"

#include <algorithm>

#include "limits/core/steps.hpp"
#include "store/redis/cost_lifetime.hpp"
#include "store/redis/node.hpp"

namespace penstock::redis {
namespace {

constexpr std::size_t keys_swept_at_once = 1000;
/// How long the nodes may take to put back what the store lost.
constexpr std::chrono::seconds longest_mending{5};
/// How much later than another loop's a reply can be read. Past that, an earlier time is a step of the clock.
constexpr std::chrono::milliseconds longest_overtaking{500};

Cost level_at(const core::Rule& rule, const core::State& state, Micros wall) {
  if (state.stamp == Micros{}) return {};
  // A log's entries are not known, so all of them count for as long as the newest can.
  if (rule.algorithm == core::Algorithm::sliding_log)
    return wall < state.stamp + rule.rate.period ? state.used : Cost{};
  core::KeyState key{state};
  core::advance(rule, key, {wall, wall});
  return core::level(rule, key, {wall, wall});
}

/// A lowering matters for as long as another node may remember a level from before it.
bool lowering_matters(const core::Rule& rule, Micros lowered_at, Micros wall) {
  return lowered_at > Micros{} &&
         wall - lowered_at < std::max<Micros>(cost_lifetime(rule), std::chrono::days{1});
}

/// A rule that was read from the store has no calendar, and may be an old one. It replaces no config's rule.
void follow_rule(KeyOperation& known, const KeyOperation& seen) {
  if (seen.edges == WindowEdges{} || (known.edges != WindowEdges{} && seen.edges > known.edges)) {
    known.rule = seen.rule;
    known.edges = seen.edges;
  }
}

}  // namespace

void LevelMemory::note(const KeyOperation& key, const engine::Outcome& outcome, Micros seen_at,
                       bool was_lowered) {
  const Micros now = steady_time();
  Level level{outcome.settle_token.after, seen_at, now};
  level.state.used -= std::min(outcome.held, level.state.used);
  if (key.rule.algorithm == core::Algorithm::fixed_window)
    level.state.carry = std::max<std::int64_t>(level.state.carry - outcome.held.count(), 0);

  const std::lock_guard lock{mutex_};
  auto place = entries_.lower_bound(key.location);
  if (place == entries_.end() || place->first != key.location) {
    if (is_full_for(key) || (level.state.used == Cost{} && level.state.carry == 0 && !was_lowered)) return;
    place = entries_.emplace_hint(place, key.location, Entry{key});
    client_keys_ += key.never_evicted ? 0 : 1;
  }
  Entry& entry = place->second;
  // Each loop has its own connection, so a reply from before a reset can be read after the reset's.
  if (seen_at < entry.lowered_at && now - entry.lowering_noted_at < longest_overtaking && !was_lowered)
    return;
  follow_rule(entry.key, key);
  if (trusts_latest(entry)) entry.trusted = entry.latest;
  if (was_lowered) entry.lowered_after_loss = loss_.count;
  entry.is_backdated = now < mended_by_ && entry.lowered_after_loss != loss_.count;
  if (entry.is_backdated) {
    backdate(level);
    // The lowering may just have been made again, and the store can lose that too.
    if (entry.lowering_noted_at >= went_back_to_) entry.lowering_noted_at = now;
  }
  const Cost before = entry.latest.state.used;
  if (level.state.used < before) {
    if (!is_in_doubt(entry) || entry.before_fall.state.used < before) entry.before_fall = entry.latest;
    entry.fell_at = now;
  }
  if (was_lowered) {
    entry.fell_at = Micros::min();
    entry.trusted = level;
    entry.lowered_at = seen_at;
    entry.lowering_noted_at = now;
  }
  entry.latest = level;
}

/// A store that has gone back in time shows levels from before resets that it has lost, until the nodes that
/// made them make them again. So what it shows meanwhile counts as seen at the time that it went back to.
void LevelMemory::backdate(Level& level) const {
  const Micros earliest{1};  // Zero would mean that there is no level.
  const Micros then = went_back_to_ > Micros{} ? level.seen_at - (level.noted_at - went_back_to_) : earliest;
  level.seen_at = std::min(level.seen_at, std::max(then, earliest));
}

bool LevelMemory::has_room_to_spare(const KeyOperation& key) const {
  const std::lock_guard lock{mutex_};
  return !is_full_for(key, 2) || entries_.contains(key.location);
}

Cost LevelMemory::level_of(const KeyLocation& location, const core::Rule& rule, Micros wall) const {
  const std::lock_guard lock{mutex_};
  const auto found = entries_.find(location);
  return found != entries_.end() ? level_at(rule, found->second.latest.state, wall) : Cost{};
}

std::vector<KeyOperation> LevelMemory::on_loss(Micros intact_until, Micros wall) {
  const std::lock_guard lock{mutex_};
  loss_ = {loss_.count + 1, intact_until};
  // If it went back to a time when it was being mended, it may again be as the loss before left it.
  went_back_to_ = intact_until < mended_by_ ? std::min(went_back_to_, intact_until) : intact_until;
  // A node's first mark is missing only because the node is new.
  if (verified_until_ > Micros{}) mended_by_ = steady_time() + longest_mending;

  std::vector<KeyOperation> operations;
  for (auto& [location, entry] : entries_) {
    const bool edges_are_stale = entry.key.edges != WindowEdges{} && wall >= entry.key.edges[2];
    if (entry.latest.noted_at < intact_until || edges_are_stale) continue;
    const bool lowers =
        entry.lowering_noted_at >= intact_until && lowering_matters(entry.key.rule, entry.lowered_at, wall);
    const auto add = [&](const Level& level) {
      operations.push_back(
          put_back_of(entry.key, level.state, level.seen_at, lowers ? entry.lowered_at : Micros{}));
    };
    if (!trusts_latest(entry)) {
      entry.is_backdated = true;
      backdate(entry.latest);
      if (entry.trusted.state.used > Cost{}) add(entry.trusted);
    }
    if (is_in_doubt(entry) && entry.before_fall.noted_at != entry.trusted.noted_at) {
      backdate(entry.before_fall);
      add(entry.before_fall);
    }
    add(entry.latest);
  }
  return operations;
}

void LevelMemory::set_verified_until(Micros time) {
  const std::lock_guard lock{mutex_};
  verified_until_ = time;
}

Micros LevelMemory::verified_until() const {
  const std::lock_guard lock{mutex_};
  return verified_until_;
}

LevelMemory::Loss LevelMemory::last_loss() const {
  const std::lock_guard lock{mutex_};
  return loss_;
}

void LevelMemory::sweep(Micros wall) {
  const std::lock_guard lock{mutex_};
  auto next = entries_.upper_bound(swept_to_);
  for (std::size_t left = keys_swept_at_once; left > 0 && next != entries_.end(); --left) {
    const Entry& entry = next->second;
    swept_to_ = next->first;
    const bool is_needed = is_in_doubt(entry) || lowering_matters(entry.key.rule, entry.lowered_at, wall) ||
                           level_at(entry.key.rule, entry.latest.state, wall) > Cost{};
    if (!is_needed && !entry.key.never_evicted) --client_keys_;
    next = is_needed ? std::next(next) : entries_.erase(next);
  }
  if (next == entries_.end()) swept_to_ = {};
}

void LevelMemory::clear() {
  const std::lock_guard lock{mutex_};
  entries_.clear();
  client_keys_ = 0;
}

}  // namespace penstock::redis
