#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "limits/core/time.hpp"
#include "limits/engine/usage.hpp"

namespace penstock::ledger {

/// Usage is summed separately for each band between these prompt sizes, in tokens, so that it can be priced
/// again under price tiers that start at one of them.
inline constexpr std::array<std::int64_t, 8> prompt_edges{32'000,  64'000,  128'000, 200'000,
                                                          256'000, 272'000, 512'000, 1'000'000};

/// The largest edge that a prompt of this size is over, or zero.
std::int64_t prompt_band(std::int64_t input_tokens);

/// The UTC day that holds this wall time.
std::chrono::sys_days day_of(core::Micros wall);

/// The figures besides dollars of an `engine::Usage`, or of a report's `Figures`.
template <class Sums>
inline constexpr std::array<std::int64_t Sums::*, 5> counts_in{
    &Sums::requests, &Sums::input_tokens, &Sums::cached_input_tokens, &Sums::cache_write_tokens,
    &Sums::output_tokens};
inline constexpr auto usage_counts = counts_in<engine::Usage>;

/// `a + b`, or the largest number that can be held.
std::int64_t capped_sum(std::int64_t a, std::int64_t b);

/// Adds the figures of `more` to `sum`, stopping at the largest that can be held.
template <class Sums>
void add(Sums& sum, const Sums& more) {
  for (const auto count : counts_in<Sums>) sum.*count = capped_sum(sum.*count, more.*count);
  sum.usd = core::Money{capped_sum(sum.usd.count(), more.usd.count())};
}

/// Whether every figure is zero, as for a call that was never sent.
bool is_nothing(const engine::Usage& usage);

/// The sum of the calls that share a day, a prompt band, a basis, a tenant, a model, a team, a key and tags.
struct UsageRow {
  std::chrono::sys_days day;  ///< When the calls were admitted.
  std::int64_t prompt_band = 0;
  engine::Usage usage;
};

/// The row that one call adds to, with only that call in it.
UsageRow row_of(core::Micros admitted_at, const engine::Usage& usage);

/// Stands for the models and tag values that are past a tenant's bounds for the day.
inline constexpr std::string_view other_name = "(other)";
/// The most models, and the most values of each tag, that a tenant's rows name in one day.
inline constexpr std::size_t max_daily_names = 1000;
/// Past this many rows of a tenant's day, a new one has `other_name` for its model and all of its tags.
inline constexpr std::size_t max_daily_rows = 10'000;

struct Tag {
  std::string_view name;
  std::string_view value;
};

/// Takes the first tag off `tags`, which has the form of `engine::Usage::tags`: `name=value`, one a line.
Tag take_tag(std::string_view& tags);
/// Empty if there is no such tag.
std::string_view tag_value(std::string_view tags, std::string_view name);

/// Which calls a report covers. A name that is absent matches any.
struct Filter {
  bool matches(std::chrono::sys_days day, const engine::Usage& usage) const;

  std::chrono::sys_days first{};
  std::chrono::sys_days last{std::chrono::year{9999} / 12 / 31};  ///< Included.
  std::optional<std::string> tenant{};
  std::optional<std::string> team{};
  std::optional<std::string> key_id{};
  std::optional<std::string> model{};
};

/// Every call of the month that holds `day`.
Filter month_of(std::chrono::sys_days day);

}  // namespace penstock::ledger
