#include "server/admin/usage_request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <stdexcept>

#include "base/calendar/dates.hpp"
#include "base/text/ascii.hpp"
#include "limits/core/spelling.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t max_grouped_names = 16;
/// In the order of a report's columns. Tags come before the last.
constexpr std::array<std::string_view, 5> built_in_groupings{"team", "tenant", "key", "model", "day"};

bool is_tag_name(std::string_view name) {
  return std::ranges::find(built_in_groupings, name) == built_in_groupings.end();
}

std::ptrdiff_t column_rank(std::string_view name) {
  if (name == "day") return std::ssize(built_in_groupings) + 1;
  return std::ranges::find(built_in_groupings, name) - built_in_groupings.begin();
}

std::vector<std::string> read_grouping(std::string_view names) {
  std::vector<std::string> by;
  while (!names.empty()) {
    std::string name = text::to_lower(text::trim(text::take_until(names, ',')));
    if (std::ranges::find(by, name) != by.end()) continue;
    if (by.size() == max_grouped_names) throw std::invalid_argument{"by has too many names"};
    const auto place = std::ranges::upper_bound(by, column_rank(name), {}, column_rank);
    by.insert(place, std::move(name));
  }
  return by;
}

ledger::Filter read_period(const ListOptions& option, std::chrono::sys_days today) {
  const auto month = option("month");
  const auto from = option("from");
  const auto to = option("to");
  if (month && (from || to)) throw std::invalid_argument{"give a month, or from and to, but not both"};
  if (month) return ledger::month_of(calendar::read_month(*month));

  ledger::Filter period = ledger::month_of(to ? calendar::read_day(*to) : today);
  if (from) period.first = calendar::read_day(*from);
  if (to) period.last = calendar::read_day(*to);
  if (period.first > period.last) {
    throw std::invalid_argument{fmt::format("from ({}) is after to ({})", calendar::day_text(period.first),
                                            calendar::day_text(period.last))};
  }
  return period;
}

ledger::Filter with_names(const ledger::Filter& period, const ListOptions& option) {
  return {period.first, period.last, option("tenant"), option("team"), option("key"), option("model")};
}

bool is_dearest_first(const ListOptions& option, const std::string& usual_order) {
  const std::string order = text::to_lower(option("order").value_or(usual_order));
  if (order != usual_order && order != "usd")
    throw std::invalid_argument{fmt::format("there is no order \"{}\"; use {} or usd", order, usual_order)};
  return order == "usd";
}

ledger::CallPosition read_call_cursor(std::string_view cursor, bool dearest_first) {
  const std::string_view order = text::take_until(cursor, '.');
  const auto nano_usd = text::to_number<std::int64_t>(text::take_until(cursor, '.'));
  const auto sequence = text::to_number<std::int64_t>(text::take_until(cursor, '.'));
  if (order != (dearest_first ? "usd" : "time") || !nano_usd || !sequence || cursor.empty()) reject_cursor();
  return {*nano_usd, *sequence, std::string{cursor}};
}

}  // namespace

ledger::UsageQuery read_usage_query(const ListOptions& option, std::chrono::sys_days today) {
  ledger::UsageQuery query{.filter = with_names(read_period(option, today), option),
                           .by = read_grouping(option("by").value_or("")),
                           .dearest_first = is_dearest_first(option, "name")};
  query.offset = read_numeric_cursor(option);
  query.limit = read_page_size(option, query.max_lines).value_or(query.limit);
  return query;
}

ledger::CallQuery read_call_query(const ListOptions& option, std::chrono::sys_days today) {
  const bool has_dates = option("month") || option("from") || option("to");
  ledger::CallQuery query{
      .filter = with_names(has_dates ? read_period(option, today) : ledger::Filter{}, option),
      .request_id = option("request_id"),
      .dearest_first = is_dearest_first(option, "time")};
  if (query.request_id == "") throw std::invalid_argument{"the request id is empty"};
  if (const auto over = option("over")) query.over = core::parse_dollars(*over);
  if (const std::string after = read_cursor(option); !after.empty())
    query.after = read_call_cursor(after, query.dearest_first);
  return query;
}

std::optional<std::string> end_page(ledger::CallQuery& query, std::vector<ledger::CallRecord>& calls) {
  if (calls.size() < query.limit) return std::nullopt;
  calls.pop_back();
  const ledger::CallPosition& position = query.after.emplace(query.position_of(calls.back()));
  return fmt::format("{}.{}.{}.{}", query.dearest_first ? "usd" : "time", position.nano_usd,
                     position.sequence, position.id);
}

void check_report(const ledger::UsageQuery& query, const ledger::UsageReport& report,
                  std::span<const std::string> tags) {
  if (report.is_too_large) {
    throw std::invalid_argument{
        fmt::format("the report has more than {} rows; ask for a shorter period, or group by fewer names",
                    query.max_lines)};
  }
  for (const std::string& name : query.by) {
    if (!is_tag_name(name) || report.tags_found.contains(name) || std::ranges::find(tags, name) != tags.end())
      continue;
    throw std::invalid_argument{fmt::format(
        "usage is not kept by \"{}\"; use {}, or {}", name, fmt::join(built_in_groupings, ", "),
        tags.empty() ? "a name from usage.tags" : fmt::format("a tag: {}", fmt::join(tags, ", ")))};
  }
}

}  // namespace penstock::admin
