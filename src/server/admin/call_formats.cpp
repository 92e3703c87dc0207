#include "server/admin/call_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/calendar/dates.hpp"
#include "base/text/escape.hpp"
#include "base/text/table.hpp"
#include "limits/core/spelling.hpp"
#include "server/admin/page.hpp"
#include "server/admin/spreadsheet.hpp"
#include "server/responses/call_fields.hpp"
#include "server/responses/json.hpp"

namespace penstock::admin {
namespace {

/// `2026-03-09T12:00:00.250000Z`
std::string exact_time_text(core::Micros wall) {
  std::string time = calendar::time_text(wall);
  return time.insert(time.size() - 1, fmt::format(".{:06}", (wall % std::chrono::seconds{1}).count()));
}

/// A call that was in flight at a crash has neither a status nor a duration.
bool has_ended(const engine::Usage& usage) {
  return usage.status != 0;
}

std::string call_json(const ledger::CallRecord& call) {
  const engine::Usage& usage = call.usage;
  responses::Text out;
  out << R"({"time":")" << exact_time_text(call.admitted_at);
  responses::write_string(out << R"(","request_id":)", usage.request_id);
  responses::write_string(out << R"(,"tenant":)", usage.tenant);
  responses::write_string(out << R"(,"team":)", usage.team);
  responses::write_call_fields(out, usage);
  if (has_ended(usage)) {
    out << R"(,"status":)" << std::int64_t{usage.status} << R"(,"duration":)"
        << core::format_seconds(usage.duration) << "}";
  } else {
    out << R"(,"status":null,"duration":null})";
  }
  return std::string{out.view()};
}

std::string call_table(std::span<const ledger::CallRecord> calls) {
  if (calls.empty()) return "No calls.\n";
  constexpr std::size_t text_columns = 6;
  const auto shown = [](const std::string& name) { return name.empty() ? "-" : name; };
  std::vector<std::vector<std::string>> grid{{"time", "request id", "tenant", "team", "model", "tags",
                                              "status", "seconds", "input", "output", "usd"}};
  for (const ledger::CallRecord& call : calls) {
    const engine::Usage& usage = call.usage;
    std::string tags = usage.tags;
    std::ranges::replace(tags, '\n', ' ');
    const double seconds = std::chrono::duration<double>{usage.duration}.count();
    grid.push_back({calendar::time_text(call.admitted_at), shown(usage.request_id), shown(usage.tenant),
                    shown(usage.team), shown(usage.model), shown(tags),
                    has_ended(usage) ? std::to_string(usage.status) : "-",
                    has_ended(usage) ? fmt::format("{:.1f}", seconds) : "-",
                    std::to_string(usage.input_tokens), std::to_string(usage.output_tokens),
                    (usage.basis == engine::Basis::reported ? "" : "~") + core::format_dollars(usage.usd)});
  }
  return text::format_table(std::move(grid), text_columns);
}

}  // namespace

std::string CallWriter::page(std::span<const ledger::CallRecord> calls, bool more_follow) {
  if (format_ == ReportFormat::table) return call_table(calls);
  const bool is_json = format_ == ReportFormat::json;
  std::string out;
  if (!std::exchange(has_begun_, true)) out = is_json ? R"({"calls":[)" : csv_head(calls, more_follow);
  for (const ledger::CallRecord& call : calls) {
    // A line for each call lets replay, or grep, read an export of any size.
    if (is_json) out += std::exchange(has_calls_, true) ? ",\n" : "\n";
    out += is_json ? call_json(call) : csv_row(call);
  }
  return out;
}

std::string CallWriter::end(const std::optional<std::string>& next) const {
  if (format_ == ReportFormat::json)
    return fmt::format("\n],\"next\":{}}}\n", next ? text::json_string(*next) : "null");
  return format_ == ReportFormat::table ? next_page_line(next) : "";
}

std::string CallWriter::csv_head(std::span<const ledger::CallRecord> calls, bool more_follow) {
  bool needs_mark = more_follow;  // A later page may have a name beyond ASCII.
  for (const ledger::CallRecord& call : calls) {
    const engine::Usage& usage = call.usage;
    for (const std::string* name : {&usage.tenant, &usage.team, &usage.model, &usage.tags})
      needs_mark = needs_mark || is_beyond_ascii(*name);
    for (std::string_view tags = usage.tags; !tags.empty();) {
      const std::string_view name = ledger::take_tag(tags).name;
      if (std::ranges::find(tags_, name) == tags_.end()) tags_.emplace_back(name);
    }
  }
  std::string head{needs_mark ? utf8_mark : ""};
  head +=
      "time,request_id,provider_request_id,tenant,team,key_id,model,input_tokens,cached_input_tokens,"
      "cache_write_tokens,output_tokens,usd,exact,status,duration,";
  for (const std::string& tag : tags_) head.append("tags.").append(tag).append(",");
  return head + "other_tags\n";
}

std::string CallWriter::csv_row(const ledger::CallRecord& call) const {
  const engine::Usage& usage = call.usage;
  std::string row = fmt::format(
      "{},{},{},{},{},{},{},{},{},{},{},{},{},", exact_time_text(call.admitted_at),
      spreadsheet_id(usage.request_id), spreadsheet_id(usage.provider_request_id),
      spreadsheet_text(usage.tenant), spreadsheet_text(usage.team), spreadsheet_text(usage.key_id),
      spreadsheet_text(usage.model), usage.input_tokens, usage.cached_input_tokens, usage.cache_write_tokens,
      usage.output_tokens, core::format_dollars(usage.usd), usage.basis == engine::Basis::reported);
  row += has_ended(usage) ? fmt::format("{},{},", usage.status, core::format_seconds(usage.duration)) : ",,";
  for (const std::string& tag : tags_)
    row.append(spreadsheet_text(ledger::tag_value(usage.tags, tag))).append(",");
  std::string others;
  for (std::string_view tags = usage.tags; !tags.empty();) {
    const auto [name, value] = ledger::take_tag(tags);
    if (std::ranges::find(tags_, name) == tags_.end())
      others.append(others.empty() ? "" : " ").append(name).append("=").append(value);
  }
  return row.append(spreadsheet_text(others)).append("\n");
}

}  // namespace penstock::admin
