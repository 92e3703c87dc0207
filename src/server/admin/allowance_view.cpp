#include "server/admin/allowance_view.hpp"

#include <fmt/format.h>

#include <chrono>

#include "server/telemetry/masked.hpp"

namespace penstock::admin {
namespace {

/// A calendar's windows differ in length, so the start is searched for: the first second with that end.
core::Micros start_of_window(const core::Rule& rule, core::Micros end) {
  if (rule.rate.span == core::CalendarSpan::none) return end - rule.rate.period;
  auto inside = std::chrono::floor<std::chrono::seconds>(end - core::Micros{1});
  auto before = std::chrono::floor<std::chrono::seconds>(end - (3 * rule.rate.period));
  while (inside - before > std::chrono::seconds{1}) {
    const auto middle = before + ((inside - before) / 2);
    (core::window_end(rule, middle) == end ? inside : before) = middle;
  }
  return inside;
}

json::object json_allowance(const Reading& reading, core::Micros wall) {
  const auto& [allowance, outcome] = reading;
  const engine::Limit& limit = *allowance.limit;
  json::object shown = json_limit(limit);
  shown["key"] = json_text(telemetry::shown_key(allowance.key, allowance.is_account));
  shown["level"] = policy::level_of(allowance.key);
  shown["used"] = json_amount(limit, outcome.used);
  shown["spent"] = json_amount(limit, outcome.used - outcome.held);
  shown["held"] = json_amount(limit, outcome.held);
  shown["remaining"] = json_amount(limit, outcome.remaining);
  for (const char* name : {"reset_after", "period_start", "period_end"}) shown[name] = nullptr;
  if (outcome.reset_after != core::never) shown["reset_after"] = core::seconds_up(outcome.reset_after);
  if (limit.rule.algorithm == core::Algorithm::fixed_window) {
    const core::Micros end = core::window_end(limit.rule, wall);
    shown["period_start"] = calendar::time_text(start_of_window(limit.rule, end));
    shown["period_end"] = calendar::time_text(end);
  }
  if (!allowance.size_is_known) {
    for (const char* name : {"rate", "capacity", "remaining"}) shown[name] = nullptr;
  }
  if (!allowance.note.empty()) shown["note"] = allowance.note;
  return shown;
}

}  // namespace

json::object json_allowances(const Readings& readings) {
  json::array known;
  for (const Reading& reading : readings.known) known.push_back(json_allowance(reading, readings.wall));
  json::array unknown;
  for (const auto& [limit, reason] : readings.unknown) {
    unknown.push_back(
        {{"limit", limit->name}, {"counts_by", policy::describe_key(limit->key)}, {"reason", reason}});
  }
  return {{"limits", std::move(known)}, {"unknown", std::move(unknown)}};
}

json::array json_store_notes(const ledger::Health& health) {
  json::array notes;
  if (!health.problem.empty() && health.store == "redis") {
    notes.push_back(json_text(fmt::format(
        "The store is failing, so these are the figures of this node alone: {}", health.problem)));
  }
  return notes;
}

}  // namespace penstock::admin
