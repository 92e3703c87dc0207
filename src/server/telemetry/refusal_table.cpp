#include "server/telemetry/refusal_table.hpp"

#include <algorithm>
#include <tuple>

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

RefusalTable::Counted RefusalTable::count(std::uint64_t hash, core::Micros wall) {
  if (slots_.empty()) {
    slots_.resize(slots);
    rows_.resize(slots);
  }
  const std::size_t first = hash % (slots / ways) * ways;
  // A flood finds its own slot, and so need not age the others or read their rows.
  std::size_t chosen = first;
  while (chosen < first + ways && slots_[chosen].hash != hash) ++chosen;
  const bool has_slot = chosen < first + ways;
  if (!has_slot) chosen = first;
  slots_[chosen].advance(wall / period);
  for (std::size_t i = first + 1; !has_slot && i < first + ways; ++i) {
    slots_[i].advance(wall / period);
    const bool is_free_for_longer =
        slots_[i].weight == 0 && slots_[chosen].weight == 0 && rows_[i].last < rows_[chosen].last;
    if (slots_[i].weight < slots_[chosen].weight || is_free_for_longer) chosen = i;
  }
  Slot& slot = slots_[chosen];
  if (slot.hash != hash && slot.weight > 0) {
    --slot.weight;
    return {};
  }
  Refusal& row = rows_[chosen];
  const bool is_new = slot.hash != hash || row.count == 0 || wall - row.last > memory;
  if (is_new) {
    slot = {.hash = hash, .period = wall / period};
    row.count = 0;
    row.first = wall;
  }
  slot.weight = std::min(slot.weight + 1, 1 << weight_bits);
  ++row.count;
  row.last = wall;
  return {&row, is_new, ++slot.in_period};
}

Refusals RefusalTable::find(const std::function<bool(const Refusal&)>& is_wanted, std::size_t most,
                            core::Micros wall) const {
  std::vector<std::tuple<std::int64_t, core::Micros, std::size_t>> ranked;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const Refusal& row = rows_[i];
    if (row.count > 0 && wall - row.last <= memory && is_wanted(row))
      ranked.emplace_back(slots_[i].recent(wall), row.last, i);
  }
  Refusals found{.total = ranked.size()};
  if (ranked.size() > most) {
    std::ranges::nth_element(ranked, ranked.begin() + static_cast<std::ptrdiff_t>(most), std::greater{});
    ranked.resize(most);
  }
  for (const auto& [recent, last, place] : ranked) found.rows.emplace_back(rows_[place]).recent = recent;
  return found;
}

}  // namespace penstock::telemetry
