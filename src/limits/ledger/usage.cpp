#include "limits/ledger/usage.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/text/ascii.hpp"

namespace penstock::ledger {

std::int64_t capped_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<std::int64_t>::max() : sum;
}

std::int64_t prompt_band(std::int64_t input_tokens) {
  std::int64_t band = 0;
  for (const std::int64_t edge : prompt_edges) {
    if (input_tokens <= edge) break;
    band = edge;
  }
  return band;
}

std::chrono::sys_days day_of(core::Micros wall) {
  return std::chrono::sys_days{std::chrono::floor<std::chrono::days>(wall)};
}

bool is_nothing(const engine::Usage& usage) {
  return usage.usd == core::Money{} &&
         std::ranges::all_of(usage_counts, [&](const auto count) { return usage.*count == 0; });
}

UsageRow row_of(core::Micros admitted_at, const engine::Usage& usage) {
  // A released hold comes with its figures negated.
  UsageRow row{day_of(admitted_at),
               prompt_band(std::abs(usage.input_tokens)),
               {.tenant = usage.tenant,
                .model = usage.model,
                .basis = usage.basis,
                .team = usage.team,
                .key_id = usage.key_id,
                .tags = usage.tags}};
  add(row.usage, usage);
  return row;
}

Tag take_tag(std::string_view& tags) {
  std::string_view line = text::take_until(tags, '\n');
  const std::string_view name = text::take_until(line, '=');
  return {name, line};
}

std::string_view tag_value(std::string_view tags, std::string_view name) {
  while (!tags.empty()) {
    if (const Tag tag = take_tag(tags); tag.name == name) return tag.value;
  }
  return {};
}

bool Filter::matches(std::chrono::sys_days day, const engine::Usage& usage) const {
  return day >= first && day <= last && (!tenant || *tenant == usage.tenant) &&
         (!team || *team == usage.team) && (!key_id || *key_id == usage.key_id) &&
         (!model || *model == usage.model);
}

Filter month_of(std::chrono::sys_days day) {
  const std::chrono::year_month_day date{day};
  const std::chrono::year_month month{date.year(), date.month()};
  return {.first = month / 1, .last = month / std::chrono::last};
}

}  // namespace penstock::ledger
