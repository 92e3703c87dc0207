#include "server/telemetry/refusal_table.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

namespace penstock::telemetry {
namespace {

/// A weight halves each period, so even the heaviest is gone in about a minute.
constexpr int weight_bits = 6;

}  // namespace

void RefusalTable::Slot::advance(std::int64_t to_period) {
  const std::int64_t passed = to_period - period;
  if (passed <= 0) return;
  weight = passed > weight_bits ? 0 : weight >> passed;
  in_last_period = passed == 1 ? in_period : 0;
  in_period = 0;
  period = to_period;
}

std::int64_t RefusalTable::Slot::recent(core::Micros wall) const {
  Slot now = *this;
  now.advance(wall / RefusalTable::period);
  const std::int64_t length = RefusalTable::period.count();
  const std::int64_t still_counted = length - (wall.count() % length);
  return now.in_period + (((now.in_last_period * still_counted) + length - 1) / length);
}

int RefusalTable::weight_of_miss(std::int64_t this_period) {
  if (std::exchange(miss_period_, this_period) != this_period) misses_ = 0;
  if (++misses_ <= misses_before_sampling) return 1;
  // At random, so that keys which come in a fixed order all get their chance.
  return random_() % miss_sample == 0 ? miss_sample : 0;
}

std::size_t RefusalTable::weakest(std::size_t first, std::int64_t this_period) {
  const std::span<Slot> set = std::span{slots_}.subspan(first, ways);
  for (Slot& slot : set) slot.advance(this_period);
  const auto rank = [](const Slot& slot) {
    return std::pair{slot.weight, slot.weight == 0 ? slot.last : core::Micros{}};
  };
  return first + static_cast<std::size_t>(std::ranges::min_element(set, {}, rank) - set.begin());
}

RefusalTable::Counted RefusalTable::count(std::uint64_t hash, core::Micros wall) {
  if (slots_.empty()) {
    hashes_.resize(slots);
    slots_.resize(slots);
    rows_.resize(slots);
  }
  const std::int64_t this_period = wall / period;
  const std::size_t first = hash % (slots / ways) * ways;
  std::size_t chosen = first;
  while (chosen < first + ways && hashes_[chosen] != hash) ++chosen;
  const bool has_slot = chosen < first + ways;
  if (!has_slot) {
    const int weight = weight_of_miss(this_period);
    if (weight == 0) return {};
    chosen = weakest(first, this_period);
    if (slots_[chosen].weight >= weight) {
      slots_[chosen].weight -= weight;
      return {};
    }
  }
  Slot& slot = slots_[chosen];
  const bool is_new = !has_slot || slot.count == 0 || wall - slot.last > memory;
  if (is_new) {
    hashes_[chosen] = hash;
    slot = {.period = this_period};
    rows_[chosen].first = wall;
  }
  slot.advance(this_period);
  slot.weight = std::min(slot.weight + 1, 1 << weight_bits);
  ++slot.count;
  slot.last = wall;
  return {&rows_[chosen], is_new, ++slot.in_period};
}

Refusals RefusalTable::find(const std::function<bool(const Refusal&)>& is_wanted, std::size_t most,
                            core::Micros wall) const {
  std::vector<std::tuple<std::int64_t, core::Micros, std::size_t>> ranked;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.count > 0 && wall - slot.last <= memory && is_wanted(rows_[i]))
      ranked.emplace_back(slot.recent(wall), slot.last, i);
  }
  Refusals found{.total = ranked.size()};
  if (ranked.size() > most) {
    std::ranges::nth_element(ranked, ranked.begin() + static_cast<std::ptrdiff_t>(most), std::greater{});
    ranked.resize(most);
  }
  for (const auto& [recent, last, place] : ranked) {
    Refusal& row = found.rows.emplace_back(rows_[place]);
    row.count = slots_[place].count;
    row.last = last;
    row.recent = recent;
  }
  return found;
}

}  // namespace penstock::telemetry
