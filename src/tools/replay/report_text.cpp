#include <fmt/format.h>

#include "base/text/plural.hpp"
#include "base/text/table.hpp"
#include "tools/replay/notes.hpp"
#include "tools/replay/report.hpp"
#include "tools/trace/times.hpp"

namespace penstock::replay {
namespace {

using Rows = std::vector<std::vector<std::string>>;
using std::to_string;
using text::counted;

std::string percent_of(std::int64_t part, std::int64_t whole) {
  return fmt::format("{:.1f}%",
                     whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole));
}

std::string section(std::string_view title, Rows rows, std::size_t text_columns = 1) {
  if (rows.size() == 1) return {};
  return fmt::format("\n{}\n{}", title, text::format_table(std::move(rows), text_columns));
}

std::string summary(const Report& report) {
  const trace::Trace& trace = report.trace;
  const Tally& tally = report.tally;
  const std::int64_t requests = tally.total.admitted + tally.total.refused;
  std::string text =
      fmt::format("{} from {}", counted(requests, "request"), counted(tally.clients(), "client"));
  if (requests > 0) {
    text += fmt::format(", {} to {} UTC", trace::format_time(trace.rows.front().time),
                        trace::format_time(trace.rows.back().time));
  }
  text += fmt::format("\n{} admitted, {} of them delayed; {} refused ({}), from {}; {} skipped\n",
                      tally.total.admitted, tally.total.delayed, tally.total.refused,
                      percent_of(tally.total.refused, requests), counted(tally.refused_clients(), "client"),
                      counted(trace.skipped, "row"));
  for (const auto& [status, count] : tally.route_refusals) {
    text += fmt::format("{} of the refused got {} from the routes, not from a limit\n", count,
                        static_cast<int>(status));
  }
  return text + describe_sources(trace);
}

std::string limits_section(const Report& report) {
  Rows rows{{"limit", "admitted", "refused", "delayed", "longest delay"}};
  for (const policy::Limit& limit : report.policy.limits) {
    const Tally::Counts& counts = report.tally.limits[limit.index];
    if (counts.admitted + counts.refused == 0) continue;
    rows.push_back({limit.name + (limit.shadow ? " (shadow)" : ""), to_string(counts.admitted),
                    to_string(counts.refused), to_string(counts.delayed),
                    core::format_seconds(counts.longest_delay) + " s"});
  }
  return section("Limits", std::move(rows));
}

std::string refusal_sections(const Report& report) {
  Rows clients{{"key", "requests", "refused", "share", "first refused", "last refused"}};
  for (const Tally::Client& client : report.tally.most_refused_clients(report.top)) {
    clients.push_back({client.key == 0 ? "(all)" : std::string{report.trace.keys[client.key]},
                       to_string(client.requests), to_string(client.refused),
                       percent_of(client.refused, client.requests), trace::format_time(client.first_refused),
                       trace::format_time(client.last_refused)});
  }
  Rows periods{{"from", "requests", "refused", "share"}};
  for (const Tally::Period& period : report.tally.worst_periods(report.top)) {
    periods.push_back({trace::format_time(period.start), to_string(period.requests),
                       to_string(period.refused), percent_of(period.refused, period.requests)});
  }
  return section("Most refused", std::move(clients)) +
         section(report.tally.period == std::chrono::hours{1} ? "Worst hours" : "Worst minutes",
                 std::move(periods));
}

std::string spend_section(const Report& report) {
  if (report.trace.calls.empty()) return {};
  const auto row = [](const char* name, const Tally::Spend& spend) -> Rows::value_type {
    return {name, to_string(spend.input_tokens), to_string(spend.output_tokens),
            "$" + core::format_dollars(spend.usd), to_string(spend.unpriced)};
  };
  return section("Spend", {{"calls", "tokens in", "tokens out", "cost", "unpriced calls"},
                           row("admitted", report.tally.admitted_spend),
                           row("refused", report.tally.refused_spend)});
}

std::string suggestions_section(const Report& report) {
  Rows rows{{"limit", "rate", "capacity", "clients untouched"}};
  for (const auto& [limit, unit, rule, clients, untouched] : report.suggestions) {
    const core::Scale scale = scale_of(unit);
    rows.push_back(
        {limit, rule.algorithm == Algorithm::concurrency ? "at once" : core::format_rate(rule.rate, scale),
         core::format_amount(rule.capacity, scale), fmt::format("{} of {}", untouched, clients)});
  }
  return section("Suggested", std::move(rows));
}

}  // namespace

std::string report_as_text(const Report& report) {
  return summary(report) + limits_section(report) + refusal_sections(report) + spend_section(report) +
         suggestions_section(report);
}

}  // namespace penstock::replay
