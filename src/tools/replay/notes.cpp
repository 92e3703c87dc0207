#include "tools/replay/notes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/text/escape.hpp"
#include "base/text/plural.hpp"

namespace penstock::replay {
namespace {

using trace::Field;

std::string duration_note(const trace::Trace& trace, std::string_view limit) {
  if (!trace.duration_without_unit.empty()) {
    return fmt::format(
        "The unit of {} is not known, so '{}' refuses nothing. Give --duration-unit s, ms, us or ns.\n",
        text::printable(trace.duration_without_unit), limit);
  }
  if (trace.has(Field::duration) || trace.has(Field::end_time)) return {};
  return fmt::format(
      "No column is named duration, so '{}' refuses nothing. --column duration=NAME names one.\n", limit);
}

/// Penstock's own records have these facts, but a row is replayed by its tenant alone.
std::string unread_fact_note(const trace::Trace& trace, const policy::Limit& limit) {
  const auto is_by_tenant = [](const trace::Source& source) {
    return !source.columns[Field::tenant].empty() &&
           source.columns[Field::key] == source.columns[Field::tenant];
  };
  if (std::ranges::none_of(trace.sources, is_by_tenant)) return {};
  using Kind = policy::Fact::Kind;
  for (const policy::Fact& fact : limit.key) {
    if (fact.kind != Kind::team && fact.kind != Kind::api_key && fact.kind != Kind::user) continue;
    return fmt::format(
        "'{0}' counts by {1}, which is not read from the rows. To count by a column, give --limits {0} "
        "--column key=NAME.\n",
        limit.name, fact.kind_name());
  }
  return {};
}

}  // namespace

std::string describe_sources(const trace::Trace& trace) {
  std::string lines;
  for (const trace::Source& source : trace.sources) {
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < source.columns.size(); ++i) {
      const auto field = static_cast<Field>(i);
      const std::string& column = source.columns[field];
      if (column.empty()) continue;
      std::string& part = parts.emplace_back(name_of(field));
      if (column != part) part += '=' + text::printable(column);
      if (field == Field::duration) part += fmt::format(" in {}", name_of(source.duration_unit));
    }
    lines += fmt::format("Read as {}: {}\n", source.format, fmt::join(parts, ", "));
  }
  return lines;
}

std::string concurrency_note(const trace::Trace& trace) {
  const auto is_whole = [](core::Micros time) { return time % std::chrono::seconds{1} == core::Micros{}; };
  if (std::ranges::all_of(trace.durations, is_whole) ||
      !std::ranges::all_of(trace.rows, is_whole, &trace::Row::time))
    return {};
  return "Times are whole seconds, so the requests of one second start together. That overstates "
         "concurrency.\n";
}

std::string limit_notes(const policy::Policy& policy, const trace::Trace& trace, const Tally& tally) {
  const bool has_amounts = trace.has(Field::cost) || trace.has(Field::usd) ||
                           trace.has(Field::input_tokens) || trace.has(Field::output_tokens);
  bool has_refused_for_concurrency = false;
  std::string notes;
  for (const policy::Limit& limit : policy.limits) {
    notes += unread_fact_note(trace, limit);
    if (tally.limits[limit.index].admitted == 0) continue;
    if (limit.rule.algorithm == Algorithm::balance) {
      notes += fmt::format("Grants are not replayed, so '{}' refuses nothing.\n", limit.name);
      continue;
    }
    if (!limit.ban.empty() && tally.limits[limit.index].refused > 0)
      notes += fmt::format("Bans are not replayed, so '{}' would refuse more than is shown.\n", limit.name);
    if (limit.rule.algorithm == Algorithm::concurrency) {
      notes += duration_note(trace, limit.name);
      has_refused_for_concurrency = has_refused_for_concurrency || tally.limits[limit.index].refused > 0;
    } else if (limit.unit != engine::Unit::requests && !has_amounts) {
      notes += fmt::format(
          "No column has a cost or tokens, so '{}' is not tested. --column cost=NAME names one.\n",
          limit.name);
    }
  }
  return has_refused_for_concurrency ? notes + concurrency_note(trace) : notes;
}

std::string reading_notes(const trace::Trace& trace) {
  std::string notes;
  if (trace.keys.size() == 1) {
    notes +=
        "No row has a key or an address, so all count as one client. --column key=NAME names a column.\n";
  }
  for (const std::string& warning : trace.warnings) notes += warning + '\n';
  if (trace.has(Field::input_tokens) != trace.has(Field::output_tokens)) {
    notes += "Only one of input_tokens and output_tokens has a column, so the other counts as zero.\n";
  }
  for (const auto& [file, line, cause] : trace.first_skipped)
    notes +=
        fmt::format("Skipped {}: {}\n", text::printable(trace.location(file, line)), text::printable(cause));
  if (trace.skipped > trace.first_skipped.size()) {
    notes +=
        fmt::format("Skipped {}.\n", text::counted(trace.skipped - trace.first_skipped.size(), "more row"));
  }
  return notes;
}

}  // namespace penstock::replay
