#include "server/admin/usage_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/calendar/dates.hpp"
#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "base/text/plural.hpp"
#include "base/text/table.hpp"
#include "limits/core/spelling.hpp"
#include "server/admin/page.hpp"
#include "server/admin/spreadsheet.hpp"
#include "server/responses/json.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t report_part_bytes = 32 << 10;

void write_figures(responses::Text& out, const ledger::Figures& figures) {
  out << R"("requests":)" << figures.requests << R"(,"input_tokens":)" << figures.input_tokens
      << R"(,"cached_input_tokens":)" << figures.cached_input_tokens << R"(,"cache_write_tokens":)"
      << figures.cache_write_tokens << R"(,"output_tokens":)" << figures.output_tokens << R"(,"usd":")"
      << core::format_dollars(figures.usd) << "\"";
}

void write_sums(responses::Text& out, const ledger::UsageSums& sums, const ledger::UsageQuery& query) {
  write_figures(out, sums.all);
  if (query.reprice) out << R"(,"repriced_usd":")" << core::format_dollars(sums.repriced) << "\"";
  write_figures(out << R"(,"estimated":{)", sums.estimated);
  write_figures(out << R"(},"kept_holds":{)", sums.kept_holds);
  out << "}";
}

void write_text_member(responses::Text& out, std::string_view name, std::string_view value) {
  responses::write_string(out, name);
  responses::write_string(out << ":", value);
  out << ",";
}

std::string with_commas(std::int64_t number) {
  return fmt::format("{}", fmt::group_digits(number));
}

/// To a hundredth of a cent, rounded up so that no cost shows as none.
std::string rounded_dollars(core::Money amount) {
  const std::int64_t parts = amount.count() / 100'000 + (amount.count() % 100'000 > 0 ? 1 : 0);
  return fmt::format("{}.{:04}", with_commas(parts / 10'000), parts % 10'000);
}

/// How one format spells its cells.
struct CellFormat {
  std::string (*name)(std::string_view);
  std::string (*count)(std::int64_t);
  std::string (*dollars)(core::Money);
};

constexpr CellFormat csv_cells{spreadsheet_text, [](std::int64_t count) { return std::to_string(count); },
                               core::format_dollars};
constexpr CellFormat table_cells{[](std::string_view name) { return std::string{name.empty() ? "-" : name}; },
                                 with_commas, rounded_dollars};

std::vector<std::string> cells_of(const ledger::UsageLine& line, const ledger::UsageQuery& query,
                                  const CellFormat& spell) {
  std::vector<std::string> cells;
  std::string_view names = line.names;
  for (const std::string& kind : query.by) {
    const std::string_view name = text::take_until(names, '\0');
    cells.push_back(kind == "day" ? std::string{name} : spell.name(name));
  }
  const ledger::Figures& all = line.sums.all;
  for (const std::int64_t count :
       {all.requests, all.input_tokens, all.cached_input_tokens, all.cache_write_tokens, all.output_tokens}) {
    cells.push_back(spell.count(count));
  }
  for (const core::Money usd : {all.usd, line.sums.estimated.usd, line.sums.kept_holds.usd})
    cells.push_back(spell.dollars(usd));
  if (query.reprice) cells.push_back(spell.dollars(line.sums.repriced));
  return cells;
}

/// `figures` are in the order of `cells_of`.
std::vector<std::string> titles_of(const ledger::UsageQuery& query, const std::vector<std::string>& figures) {
  std::vector<std::string> titles = query.by;
  titles.insert(titles.end(), figures.begin(), query.reprice ? figures.end() : figures.end() - 1);
  return titles;
}

}  // namespace

UsageWriter::UsageWriter(ReportFormat format, ledger::UsageQuery query, ledger::UsageReport report,
                         std::vector<std::string> tags)
    : format_(format), query_(std::move(query)), report_(std::move(report)), tags_(std::move(tags)) {
  if (format_ == ReportFormat::csv && query_.by.empty()) report_.lines.push_back({.sums = report_.total});
}

std::string UsageWriter::next_part() {
  const bool is_first = !std::exchange(has_begun_, true);
  std::deque<ledger::UsageLine>& lines = report_.lines;
  if (format_ == ReportFormat::table) {
    std::string whole = table() + next_page_line(next_cursor());
    lines.clear();
    return whole;
  }
  const bool is_json = format_ == ReportFormat::json;
  std::string part;
  if (is_first) part = is_json ? json_head() : csv_head();
  for (; !lines.empty() && part.size() < report_part_bytes; lines.pop_front()) {
    if (is_json) {
      append_json_row(part, lines.front());
    } else {
      part += fmt::format("{}\n", fmt::join(cells_of(lines.front(), query_, csv_cells), ","));
    }
  }
  if (is_json && lines.empty()) part += query_.by.empty() ? "}\n" : "]}\n";
  return part;
}

std::optional<std::string> UsageWriter::next_cursor() const {
  const std::size_t end = query_.offset + report_.lines.size();
  if (query_.by.empty() || end >= report_.line_count) return std::nullopt;
  return std::to_string(end);
}

std::string UsageWriter::json_head() const {
  const ledger::Filter& filter = query_.filter;
  responses::Text out;
  write_text_member(out << "{", "from", calendar::day_text(filter.first));
  write_text_member(out, "to", calendar::day_text(filter.last));
  if (filter.team) write_text_member(out, "team", *filter.team);
  if (filter.tenant) write_text_member(out, "tenant", *filter.tenant);
  if (filter.key_id) write_text_member(out, "key", *filter.key_id);
  if (filter.model) write_text_member(out, "model", *filter.model);
  out << R"("tags":[)";
  for (const std::string& tag : tags_) responses::write_string(out << (&tag == tags_.data() ? "" : ","), tag);
  write_sums(out << "],", report_.total, query_);
  if (!query_.by.empty()) {
    const std::optional<std::string> next = next_cursor();
    out << fmt::format(R"(,"total_rows":{},"next":{},"rows":[)", report_.line_count,
                       next ? text::json_string(*next) : "null");
  }
  return std::string{out.view()};
}

void UsageWriter::append_json_row(std::string& out, const ledger::UsageLine& line) const {
  responses::Text row;
  row << "{";
  std::string_view names = line.names;
  for (const std::string& kind : query_.by) write_text_member(row, kind, text::take_until(names, '\0'));
  write_sums(row, line.sums, query_);
  row << (&line == &report_.lines.back() ? "}" : "},");
  out += row.view();
}

std::string UsageWriter::csv_head() const {
  const auto titles =
      titles_of(query_, {"requests", "input_tokens", "cached_input_tokens", "cache_write_tokens",
                         "output_tokens", "usd", "estimated_usd", "kept_holds_usd", "repriced_usd"});
  const bool needs_mark = std::ranges::any_of(report_.lines, is_beyond_ascii, &ledger::UsageLine::names);
  return fmt::format("{}{}\n", needs_mark ? utf8_mark : "", fmt::join(titles, ","));
}

std::string UsageWriter::table() const {
  const std::string span = fmt::format("from {} to {} (UTC)", calendar::day_text(query_.filter.first),
                                       calendar::day_text(query_.filter.last));
  if (report_.line_count == 0) return fmt::format("No usage {}.\n", span);

  std::vector<std::vector<std::string>> grid{
      titles_of(query_, {"requests", "input", "cached", "cache write", "output", "usd", "estimated",
                         "kept holds", "repriced"})};
  for (const ledger::UsageLine& line : report_.lines) grid.push_back(cells_of(line, query_, table_cells));
  std::vector<std::string>& total = grid.emplace_back(cells_of({.sums = report_.total}, query_, table_cells));
  std::fill_n(total.begin(), query_.by.size(), "");
  total[0] = report_.lines.size() == report_.line_count
                 ? "total"
                 : "total of " + text::counted(report_.line_count, "row");
  return fmt::format("Usage {}\n\n{}", span, text::format_table(std::move(grid), query_.by.size()));
}

}  // namespace penstock::admin
