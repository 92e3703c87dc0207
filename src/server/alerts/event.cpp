#include "server/alerts/event.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/calendar/dates.hpp"
#include "base/text/escape.hpp"
#include "policy/rules/credentials.hpp"

namespace penstock::alerts {
namespace {

std::string short_digest(std::string_view text) {
  return policy::to_hex(policy::digest_of(text)).substr(0, 32);
}

Cost left_of(const Standing& standing) {
  return std::max(standing.limit.rule.capacity - standing.spent, Cost{});
}

bool is_nearly_spent(const Standing& standing) {
  return left_of(standing).count() * 10 < standing.budget.count();
}

std::string amount_json(const engine::Limit& limit, Cost amount) {
  if (limit.unit != engine::Unit::usd) return std::to_string(amount.count());
  return text::json_string(core::format_dollars(core::as_money(amount)));
}

std::string amount_in_words(const engine::Limit& limit, Cost amount) {
  if (limit.unit == engine::Unit::usd) return '$' + core::format_dollars(core::as_money(amount));
  return fmt::format("{} {}", amount.count(), engine::name_of(limit.unit));
}

/// A client may choose its key, which must not become a link or a mention in Slack.
std::string escaped_for_slack(std::string_view plain) {
  std::string escaped;
  for (const char c : text::printable(plain)) {
    if (c == '&') {
      escaped += "&amp;";
    } else if (c == '<' || c == '>') {
      escaped += c == '<' ? "&lt;" : "&gt;";
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string what_happened(const Standing& standing, int percent) {
  if (percent < 100) return fmt::format("reached {}% of", percent);
  return is_nearly_spent(standing) || left_of(standing) == Cost{} ? "used up" : "had a request refused by";
}

std::string event_text(const Standing& standing, int percent, std::string_view shown_key) {
  const engine::Limit& limit = standing.limit;
  return escaped_for_slack(
      fmt::format("{} has {} \"{}\": {} spent of {}, and {} left.", shown_key,
                  what_happened(standing, percent), limit.name, amount_in_words(limit, standing.spent),
                  amount_in_words(limit, limit.rule.capacity), amount_in_words(limit, left_of(standing))));
}

}  // namespace

Micros alert_window_end(const core::Rule& rule, Micros wall) {
  return rule.rate.amount == Cost{} ? core::never : core::window_end(rule, wall);
}

bool is_refused_for_spending(const Standing& standing) {
  return left_of(standing) < standing.refused && standing.refused <= standing.limit.rule.capacity;
}

bool has_reached(const Standing& standing, int percent) {
  if (standing.limit.rule.capacity <= Cost{}) return false;
  const std::int64_t left = left_of(standing).count();
  const std::int64_t budget = standing.budget.count();
  if (left * 100 <= budget * (100 - percent)) return true;
  return is_refused_for_spending(standing) && (percent == 100 || is_nearly_spent(standing));
}

std::string event_id(const Standing& standing, int percent) {
  const std::string named = fmt::format("{} {} {} {}", window_id(standing),
                                        standing.limit.rule.capacity.count(), percent, standing.last_reset);
  return "alert_" + short_digest(named);
}

std::string window_id(const Standing& standing) {
  return short_digest(fmt::format("{} {} {}", static_cast<std::uint64_t>(standing.limit.id),
                                  standing.window_end.count(), standing.key));
}

std::string event_body(const Standing& standing, int percent, std::string_view shown_key, Micros wall) {
  const engine::Limit& limit = standing.limit;
  const bool has_window = limit.rule.algorithm == core::Algorithm::fixed_window;
  return fmt::format(
      R"({{"id":"{}","type":"limit.threshold_reached","timestamp":"{}","limit":{},"key":{},"threshold":{},)"
      R"("unit":"{}","used":{},"capacity":{},"resets_at":{},"text":{}}})",
      event_id(standing, percent), calendar::time_text(wall), text::json_string(limit.name),
      text::json_string(shown_key), percent, engine::name_of(limit.unit), amount_json(limit, standing.spent),
      amount_json(limit, limit.rule.capacity),
      has_window && standing.window_end != core::never
          ? text::json_string(calendar::time_text(standing.window_end))
          : "null",
      text::json_string(event_text(standing, percent, shown_key)));
}

}  // namespace penstock::alerts
