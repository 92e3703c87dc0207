#include "store/redis/open_holds.hpp"

#include "store/redis/level_reading.hpp"

namespace penstock::redis {
namespace {

constexpr std::size_t settlements_at_once = 2048;
/// Settlements of holds known to be taken are bounded by the requests in flight. Those whose reply was lost
/// are not.
constexpr std::size_t max_unsent_in_doubt = 10'000;
/// After a failure the nodes put back the levels that they saw, twice, which would undo a refund made
/// meanwhile.
constexpr std::chrono::seconds levels_put_back_within{2};

/// What is only held is no part of a level that is put back.
bool lowers_durable_level(const KeyOperation& settlement) {
  return !settlement.is_hold && settlement.change < Cost{} && engine::is_durable({.rule = settlement.rule});
}

}  // namespace

void OpenHolds::keep_alive(KeyOperation renewal) {
  const std::uint64_t key = key_of(renewal.id);
  open_.try_emplace(key, Open{std::move(renewal), resp::Clock::now()});
}

void OpenHolds::settle(const KeyOperation& settlement, std::function<void()> tried) {
  open_.erase(key_of(settlement.id));
  OnLateResults on_late;
  if (!settlement.is_hold) {
    // If nothing can be learned, counting too much is the safer mistake.
    on_late = [this, settlement](const LateResults& late) {
      if (late.surely_did_not_run || (late.results == nullptr && settlement.change > Cost{}))
        settle_later(settlement);
    };
  }
  link_.send(
      settlement,
      [this, settlement, tried = std::move(tried)](const Results* results) {
        if (results == nullptr && settlement.is_hold) unsent_.push_back(settlement);
        if (tried) tried();
      },
      std::move(on_late));
}

void OpenHolds::settle_later(KeyOperation settlement) {
  if (unsent_.size() < max_unsent_in_doubt) unsent_.push_back(std::move(settlement));
}

void OpenHolds::tick() {
  link_.receipts().tick();
  const auto now = resp::Clock::now();
  if (!link_.node().is_verified_since_failure()) unverified_at_ = now;
  const bool is_mending = now - unverified_at_ < levels_put_back_within;
  for (std::size_t left = std::min(unsent_.size(), settlements_at_once); left > 0; --left) {
    KeyOperation settlement = std::move(unsent_.front());
    unsent_.pop_front();
    if ((is_mending && lowers_durable_level(settlement)) ||
        link_.is_down(link_.group_of(settlement.location))) {
      unsent_.push_back(std::move(settlement));
      continue;
    }
    settle(settlement);
    read_level(link_, settlement);
  }
  for (auto& [key, hold] : open_) {
    if (now - hold.renewed_at < link_.node().settings().hold_ttl / renewals_per_ttl) continue;
    if (link_.is_down(link_.group_of(hold.renewal.location))) continue;
    hold.renewed_at = now;
    link_.send(hold.renewal);
  }
}

}  // namespace penstock::redis
