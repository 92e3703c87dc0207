#include "tools/trace/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/text/ascii.hpp"

namespace penstock::trace {
namespace {

/// The column of the first of `a|b|*c` that is present.
std::optional<std::size_t> find_any(const table::Header& header, std::string_view names) {
  while (!names.empty()) {
    const std::string_view name = text::take_until(names, '|');
    const auto found = name.starts_with('*') ? header.find_ending(name.substr(1)) : header.find({name});
    if (found) return found;
  }
  return std::nullopt;
}

const Format& format_of(const table::Header& header) {
  return *std::ranges::find_if(formats(), [&](const Format& format) {
    for (std::string_view marks = format.marks; !marks.empty();) {
      if (!find_any(header, text::take_until(marks, ' '))) return false;
    }
    return format.layout.empty();
  });
}

std::optional<std::size_t> find_column(const table::Header& header, const Format& format, Field field) {
  for (std::string_view rest = format.columns; !rest.empty();) {
    std::string_view names = text::take_until(rest, ' ');
    if (text::take_until(names, '=') == name_of(field)) return find_any(header, names);
  }
  // Columns of these names more often hold something else, such as a prompt.
  if (format.layout.empty() && (field == Field::request || field == Field::message || field == Field::query))
    return std::nullopt;
  const std::optional<std::size_t> own = header.find({name_of(field)});
  return own ? own : find_any(header, usual_columns(field));
}

/// The unit that a name like `latency_ms` or `Time (us)` states.
std::optional<TimeUnit> unit_in_name(std::string_view column) {
  std::string name = text::to_lower(column);
  if (name.ends_with(')') || name.ends_with(']')) name.pop_back();
  if (name.ends_with("ms")) return TimeUnit::ms;
  // Without a mark before it, `ns` may be the end of a word, as in `durations`.
  const std::string last_word = name.substr(name.find_last_of("_-. ([") + 1);
  if (last_word == "us") return TimeUnit::us;
  return last_word == "ns" ? std::optional{TimeUnit::ns} : std::nullopt;
}

}  // namespace

void ReadOptions::name_column(std::string_view assignment) {
  const bool is_assignment = assignment.find('=') != std::string_view::npos;
  const std::optional<Field> field = field_named(text::take_until(assignment, '='));
  if (!is_assignment || !field) {
    throw std::invalid_argument(
        fmt::format("--column takes FIELD=NAME, where FIELD is one of {}", fmt::join(field_names, ", ")));
  }
  columns[*field] = assignment;
}

Columns::Columns(const table::Header& header, const ReadOptions& options, const Format* format)
    : format_(format != nullptr ? format : &format_of(header)) {
  for (std::size_t i = 0; i < field_names.size(); ++i) {
    const auto field = static_cast<Field>(i);
    const std::optional<std::string>& named = options.columns[field];
    if (named && named->empty()) continue;
    const auto index = named ? header.find({*named}) : find_column(header, *format_, field);
    if (!index || (field == Field::date && header.names()[*index] == column_of(Field::time))) continue;
    picks_.push_back({field, *index, header.names()[*index], named.has_value()});
  }
  choose_units(options);
}

void Columns::choose_units(const ReadOptions& options) {
  conventions_.time_unit = options.time_unit ? options.time_unit : unit_in_name(column_of(Field::time));
  conventions_.small_times_are_seconds = text::equal_ignoring_case(column_of(Field::time), "time");
  conventions_.time_is_end = format_->time_is_end;
  conventions_.date_is_utc = format_->date_is_utc && column_of(Field::date) == "date";

  std::optional<TimeUnit> unit = options.duration_unit;
  if (!unit) unit = unit_in_name(column_of(Field::duration));
  if (!unit) unit = format_->duration_unit;
  conventions_.duration_unit = unit.value_or(TimeUnit::s);
  if (unit) return;
  duration_without_unit_ = column_of(Field::duration);
  std::erase_if(picks_, [](const Pick& pick) { return pick.field == Field::duration; });
}

bool Columns::has(Field field) const {
  return std::ranges::find(picks_, field, &Pick::field) != picks_.end();
}

std::string_view Columns::column_of(Field field) const {
  const auto found = std::ranges::find(picks_, field, &Pick::field);
  return found != picks_.end() ? std::string_view{found->column} : std::string_view{};
}

void Columns::report_to(Trace& trace, std::string_view syntax) {
  const std::string_view name = format_->name.empty() ? syntax : format_->name;
  const auto known = std::ranges::find(trace.sources, name, &Source::format);
  source_ = known != trace.sources.end() ? &*known : &trace.sources.emplace_back(Source{std::string{name}});
  for (const Pick& pick : picks_) {
    if (pick.is_chosen_by_user) record(pick);
  }
  if (!duration_without_unit_.empty()) trace.duration_without_unit = duration_without_unit_;
}

void Columns::record(const Pick& pick) const {
  source_->columns[pick.field] = pick.column;
  if (pick.field == Field::duration) source_->duration_unit = conventions_.duration_unit;
}

Cells Columns::pick(std::span<const std::string_view> row) const {
  Cells cells{};
  for (const Pick& each : picks_) {
    if (row[each.index].empty()) continue;
    cells[each.field] = row[each.index];
    if (format_->guards_text && row[each.index].starts_with('\'')) cells[each.field].remove_prefix(1);
    if (source_->columns[each.field].empty()) record(each);
  }
  return cells;
}

}  // namespace penstock::trace
