#include "store/sqlite/usage_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "store/sqlite/filter.hpp"
#include "store/sqlite/schema.hpp"

namespace penstock::store::sqlite {
namespace {

using std::chrono::days;
using std::chrono::sys_days;

constexpr std::size_t rows_worth_caching = 50;
constexpr std::size_t max_cached_tenants = 1000;

/// The key's columns after `day` and `basis`, in order.
constexpr std::array<std::string_view, 6> key_columns{"tenant", "team", "model",
                                                      "key_id", "tags", "prompt_band"};
constexpr std::array text_members{&engine::Usage::tenant, &engine::Usage::team, &engine::Usage::model,
                                  &engine::Usage::key_id, &engine::Usage::tags};

std::int64_t day_number(sys_days day) {
  return day.time_since_epoch().count();
}

void write_row(Statement& statement, const ledger::UsageRow& row) {
  const engine::Usage& usage = row.usage;
  statement
      .with(day_number(row.day), usage.tenant, usage.model, static_cast<int>(usage.basis), row.prompt_band,
            usage.requests, usage.input_tokens, usage.cached_input_tokens, usage.cache_write_tokens,
            usage.output_tokens, usage.usd.count(), usage.team, usage.key_id, usage.tags)
      .step();
}

/// How many of `key_columns` to group by: all up to the last that the query needs. SQLite then sums rows as
/// it passes them, with no sorting, no temporary file and no memory for each row.
std::size_t columns_needed(const ledger::UsageQuery& query) {
  if (query.reprice) return key_columns.size();
  const std::array<bool, 5> is_needed{query.groups_by("tenant"), query.groups_by("team"),
                                      query.groups_by("model"), query.groups_by("key"),
                                      query.groups_by_tag()};
  return static_cast<std::size_t>(is_needed.rend() - std::find(is_needed.rbegin(), is_needed.rend(), true));
}

/// Reads the sums of one table for a day, or for the month that begins with it.
class PeriodReader {
 public:
  PeriodReader(Database& database, std::string_view table, const ledger::UsageQuery& query)
      : filter_(query.filter), columns_(columns_needed(query)), sums_(database, sql(table).c_str()) {}

  void read(sys_days day, ledger::UsageSummer& summer) {
    row_.day = day;
    for (const auto basis : {engine::Basis::reported, engine::Basis::estimated, engine::Basis::kept_hold}) {
      row_.usage.basis = basis;
      bind_names(sums_.with(day_number(day), static_cast<int>(basis)), filter_);
      while (!summer.is_too_large() && sums_.step()) summer.add(current_row());
    }
  }

 private:
  std::string sql(std::string_view table) const {
    const std::string names = fmt::to_string(fmt::join(std::span{key_columns}.first(columns_), ", "));
    return fmt::format(
        "SELECT capped_sum(requests), capped_sum(input_tokens), capped_sum(cached_input_tokens), "
        "capped_sum(cache_write_tokens), capped_sum(output_tokens), capped_sum(nano_usd){} FROM {} "
        "WHERE day = ?1 AND basis = ?2{}{}",
        names.empty() ? "" : ", " + names, table, name_conditions(filter_),
        names.empty() ? "" : " GROUP BY " + names);
  }

  const ledger::UsageRow& current_row() {
    int column = 0;
    for (const auto count : ledger::usage_counts) row_.usage.*count = sums_.number(column++);
    row_.usage.usd = core::Money{sums_.number(column++)};
    for (const auto name : std::span{text_members}.first(std::min(columns_, text_members.size())))
      row_.usage.*name = sums_.bytes(column++);
    if (columns_ == key_columns.size()) row_.prompt_band = sums_.number(column);
    return row_;
  }

  const ledger::Filter& filter_;
  std::size_t columns_;
  Statement sums_;
  ledger::UsageRow row_;
};

}  // namespace

void UsageTable::add(const Changes& changes) {
  if (changes.rows.empty()) return;
  Statement update{database_, R"(
    UPDATE usage
    SET requests = requests + ?6, input_tokens = input_tokens + ?7, cached_input_tokens = cached_input_tokens + ?8,
        cache_write_tokens = cache_write_tokens + ?9, output_tokens = output_tokens + ?10, nano_usd = nano_usd + ?11
    WHERE day = ?1 AND tenant = ?2 AND model = ?3 AND basis = ?4 AND prompt_band = ?5 AND team = ?12
      AND key_id = ?13 AND tags = ?14)"};
  Statement insert{database_,
                   "INSERT INTO usage VALUES (?1, ?4, ?2, ?12, ?3, ?13, ?14, ?5, ?6, ?7, ?8, ?9, ?10, ?11)"};
  Statement stored_names{database_,
                         "SELECT model, tags FROM usage WHERE day = ? AND basis IN (0, 1, 2) AND tenant = ?"};
  const auto adds_to_stored_row = [&](const ledger::UsageRow& row) {
    write_row(update, row);
    return database_.changed_rows() > 0;
  };
  // If this fails, the names that it noted are dropped with its rows.
  auto names = std::exchange(names_, {});
  for (const auto& [name, changed] : changes.rows) {
    if (adds_to_stored_row(changed)) continue;
    const auto [place, is_new] = names.try_emplace({changed.day, changed.usage.tenant});
    DailyNames& known = place->second;
    if (is_new) stored_names.with(day_number(changed.day), changed.usage.tenant);
    while (is_new && stored_names.step()) known.add_row(stored_names.bytes(0), stored_names.bytes(1));

    ledger::UsageRow row = changed;
    known.bound(row.usage);
    if (adds_to_stored_row(row)) continue;
    if (known.is_full()) DailyNames::hide_all(row.usage);
    if (known.is_full() && adds_to_stored_row(row)) continue;
    write_row(insert, row);
    known.add_row(row.usage.model, row.usage.tags);
  }
  std::erase_if(names, [](const auto& each) { return each.second.rows() < rows_worth_caching; });
  if (names.size() <= max_cached_tenants) names_ = std::move(names);
}

void UsageTable::sum(const ledger::UsageQuery& query, ledger::UsageSummer& summer) {
  database_.define_capped_sum();
  PeriodReader by_day{database_, "usage", query};
  std::optional<PeriodReader> by_month;
  if (!query.groups_by("day") && !query.reprice && database_.number("PRAGMA user_version") == format_version)
    by_month.emplace(database_, "monthly_usage", query);

  Statement next_used{database_, "SELECT day FROM usage WHERE day >= ? ORDER BY day LIMIT 1"};
  const auto first_used_from = [&](sys_days day) {
    return next_used.with(day_number(day)).step() ? sys_days{days{next_used.number(0)}} : sys_days::max();
  };
  const ledger::Filter& filter = query.filter;
  for (sys_days day = first_used_from(filter.first); day <= filter.last;) {
    const ledger::Filter month = ledger::month_of(day);
    const sys_days next_month = month.last + days{1};
    // The month's sums will do if the period leaves out none of its usage, as when it runs to today.
    if (by_month && first_used_from(month.first) == day &&
        first_used_from(filter.last + days{1}) >= next_month) {
      by_month->read(month.first, summer);
      day = first_used_from(next_month);
    } else {
      by_day.read(day, summer);
      day = first_used_from(day + days{1});
    }
  }
}

}  // namespace penstock::store::sqlite
