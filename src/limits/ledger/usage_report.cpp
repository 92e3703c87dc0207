#include "limits/ledger/usage_report.hpp"

#include <algorithm>
#include <utility>

#include "base/calendar/dates.hpp"

namespace penstock::ledger {
namespace {

void add_row(UsageSums& sums, engine::Basis basis, const Figures& figures, core::Money repriced) {
  add(sums.all, figures);
  if (basis == engine::Basis::estimated) add(sums.estimated, figures);
  if (basis == engine::Basis::kept_hold) add(sums.kept_holds, figures);
  sums.repriced += repriced;
}

/// A line's names are separated by zero bytes, so a zero byte inside a name is escaped.
void append_name(std::string& names, std::string_view name) {
  for (std::size_t zero = name.find('\0'); zero != std::string_view::npos; zero = name.find('\0')) {
    names.append(name.substr(0, zero)).append("\\x00");
    name.remove_prefix(zero + 1);
  }
  names += name;
}

}  // namespace

Figures Figures::of(const engine::Usage& usage) {
  return {usage.requests,           usage.input_tokens,  usage.cached_input_tokens,
          usage.cache_write_tokens, usage.output_tokens, usage.usd};
}

bool UsageQuery::groups_by(std::string_view name) const {
  return std::ranges::find(by, name) != by.end();
}

bool UsageQuery::groups_by_tag() const {
  return std::ranges::any_of(by, [](std::string_view name) {
    return name != "team" && name != "tenant" && name != "key" && name != "model" && name != "day";
  });
}

UsageSummer::UsageSummer(const UsageQuery& query) : query_(query), day_text_(calendar::day_text(day_)) {}

void UsageSummer::add(const UsageRow& row) {
  const Figures figures = Figures::of(row.usage);
  if (figures == Figures{}) return;  // Its calls were released.
  const core::Money repriced = query_.reprice ? query_.reprice(row) : core::Money{};
  add_row(report_.total, row.usage.basis, figures, repriced);
  if (query_.by.empty()) return;
  if (UsageLine* const line = line_of(row)) add_row(line->sums, row.usage.basis, figures, repriced);
}

void UsageSummer::add_if_wanted(const UsageRow& row) {
  if (query_.filter.matches(row.day, row.usage)) add(row);
}

UsageLine* UsageSummer::line_of(const UsageRow& row) {
  names_.clear();
  for (const std::string& kind : query_.by) {
    if (&kind != query_.by.data()) names_ += '\0';
    append_name(names_, name_in(row, kind));
  }
  if (const auto found = lines_by_names_.find(names_); found != lines_by_names_.end()) return found->second;
  if (report_.lines.size() == query_.max_lines) {
    report_.is_too_large = true;
    return nullptr;
  }
  UsageLine& line = report_.lines.emplace_back(UsageLine{names_});
  lines_by_names_.emplace(line.names, &line);
  return &line;
}

std::string_view UsageSummer::name_in(const UsageRow& row, std::string_view kind) {
  if (kind == "tenant") return row.usage.tenant;
  if (kind == "model") return row.usage.model;
  if (kind == "team") return row.usage.team;
  if (kind == "key") return row.usage.key_id;
  if (kind == "day") {
    if (std::exchange(day_, row.day) != row.day) day_text_ = calendar::day_text(day_);
    return day_text_;
  }
  const std::string_view value = tag_value(row.usage.tags, kind);
  if (!value.empty() && !report_.tags_found.contains(kind)) report_.tags_found.emplace(kind);
  return value;
}

UsageReport UsageSummer::finish() {
  lines_by_names_.clear();
  if (is_too_large()) return {.is_too_large = true};
  std::deque<UsageLine>& lines = report_.lines;
  std::erase_if(lines, [](const UsageLine& line) { return line.sums.all == Figures{}; });
  const auto comes_first = [by_cost = query_.dearest_first](const UsageLine& a, const UsageLine& b) {
    return by_cost && a.sums.all.usd != b.sums.all.usd ? a.sums.all.usd > b.sums.all.usd : a.names < b.names;
  };
  report_.line_count = lines.size();
  const std::size_t start = std::min(query_.offset, lines.size());
  const std::size_t end = start + std::min(query_.limit, lines.size() - start);
  const auto at = [&](std::size_t index) { return lines.begin() + static_cast<std::ptrdiff_t>(index); };
  if (!std::ranges::is_sorted(lines, comes_first)) {
    std::ranges::nth_element(lines, at(end), comes_first);
    std::ranges::sort(at(0), at(end), comes_first);
  }
  lines.erase(at(end), lines.end());
  lines.erase(at(0), at(start));
  return std::move(report_);
}

}  // namespace penstock::ledger
