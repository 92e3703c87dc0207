#include "server/responses/provider.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/calendar/dates.hpp"
#include "base/text/ascii.hpp"
#include "base/text/plural.hpp"
#include "limits/core/spelling.hpp"
#include "llm/errors.hpp"
#include "server/responses/json.hpp"
#include "server/responses/spend_limit.hpp"
#include "server/responses/verdict_headers.hpp"

namespace penstock::responses {
namespace {

constexpr core::Micros retry_while_held = std::chrono::seconds{1};

std::optional<llm::QuotaKind> quota_kind(const engine::Limit& limit, llm::Api api) {
  if (limit.shadow || !core::has_rate(limit.rule.algorithm)) return std::nullopt;
  const bool has_directions = api == llm::Api::anthropic;
  switch (limit.unit) {
    case engine::Unit::requests:
      return llm::QuotaKind::requests;
    case engine::Unit::tokens:
      return llm::QuotaKind::tokens;
    case engine::Unit::input_tokens:
      return has_directions ? llm::QuotaKind::input_tokens : llm::QuotaKind::tokens;
    case engine::Unit::output_tokens:
      return has_directions ? llm::QuotaKind::output_tokens : llm::QuotaKind::tokens;
    default:
      return std::nullopt;
  }
}

std::string amount_text(const engine::Limit& limit, core::Cost amount) {
  return (limit.unit == engine::Unit::usd ? "$" : "") + core::format_amount(amount, scale_of(limit.unit));
}

/// `$25/month`, `$25 every 30 days`, or `$25 in all` for a limit that never refills.
std::string size_text(const engine::Limit& limit) {
  const core::Rate& rate = limit.rule.rate;
  constexpr std::chrono::days day{1};
  if (rate.amount == core::Cost{} && rate.span == core::CalendarSpan::none)
    return amount_text(limit, limit.rule.capacity) + " in all";
  if (rate.span == core::CalendarSpan::none && rate.period > day && rate.period % day == core::Micros{})
    return fmt::format("{} every {} days", amount_text(limit, rate.amount), rate.period / day);
  return (limit.unit == engine::Unit::usd ? "$" : "") + core::format_rate(rate, scale_of(limit.unit));
}

/// How far grants have moved a window's capacity from its rate.
std::string granted_text(const engine::Limit& limit) {
  if (limit.after_lapse == nullptr) return "";
  return fmt::format(", {} in this window", amount_text(limit, limit.rule.capacity));
}

bool is_dollar_ceiling(const engine::Limit& limit) {
  return limit.unit == engine::Unit::usd && limit.hold == engine::Hold::ceiling;
}

/// Says whose allowance it is, unless it is the caller's own.
std::string describe_level(std::string_view key) {
  if (key == "global") return " for everyone";
  std::string_view name = key.substr(0, key.find(','));
  const std::string_view kind = text::take_until(name, ':');
  if (kind == "team") return fmt::format(" of the team {}", name);
  if (kind == "api_key") return " of this API key";
  return key.find(",user:") != std::string_view::npos ? " of this end user" : "";
}

std::string describe_usage(const engine::Charge& charge, const engine::Outcome& outcome) {
  const engine::Limit& limit = *charge.limit;
  if (limit.rule.algorithm == core::Algorithm::concurrency) {
    return fmt::format("\"{}\"{} allows {} at once", limit.name, describe_level(charge.key),
                       text::counted(limit.rule.capacity.count(), "call"));
  }
  return fmt::format("\"{}\"{} ({}{}): {} spent, {} held by calls in flight, {} needed{}", limit.name,
                     describe_level(charge.key),
                     limit.unit == engine::Unit::usd ? "" : std::string{name_of(limit.unit)} + ", ",
                     size_text(limit) + granted_text(limit),
                     amount_text(limit, std::max(outcome.used - outcome.held, core::Cost{})),
                     amount_text(limit, outcome.held), amount_text(limit, charge.cost - charge.overdraft),
                     is_dollar_ceiling(limit) ? " at worst" : "");
}

std::string describe_lack_of_credit(const engine::Charge& charge, const engine::Outcome& outcome) {
  const engine::Limit& limit = *charge.limit;
  const core::Cost left = std::max(limit.rule.capacity - (outcome.used - outcome.held), core::Cost{});
  const std::string figures = fmt::format(
      "\"{}\"{} has {}{} left, and this call needs {}{}", limit.name, describe_level(charge.key),
      amount_text(limit, left), limit.unit == engine::Unit::usd ? "" : " " + std::string{name_of(limit.unit)},
      amount_text(limit, charge.cost - charge.overdraft), is_dollar_ceiling(limit) ? " at worst" : "");
  if (refused_by_holds(charge, outcome)) {
    return fmt::format("The balance {}, but calls in flight hold {}. Try again when they end, or add credit.",
                       figures, amount_text(limit, outcome.held));
  }
  return fmt::format("Not enough credit: the balance {}. Waiting will not help: add credit{}.", figures,
                     is_dollar_ceiling(limit) && left > core::Cost{} ? ", or lower the output cap" : "");
}

std::string describe_refusal(const engine::Verdict& verdict, core::Micros wall) {
  const engine::Charge& charge = verdict.charges[*verdict.deciding];
  const engine::Outcome& outcome = verdict.outcomes[*verdict.deciding];
  const engine::Limit& limit = *charge.limit;
  if (limit.rule.algorithm == core::Algorithm::balance) return describe_lack_of_credit(charge, outcome);
  const auto usage = describe_usage(charge, outcome);
  const bool has_some_left = outcome.used - outcome.held < limit.rule.capacity;
  if (charge.need() > limit.rule.capacity && has_some_left) {
    return fmt::format(
        "Request too large for the limit {}. Shorten the prompt{}, or ask the operator to raise the limit.",
        usage, limit.hold == engine::Hold::ceiling ? " or lower the output cap" : "");
  }
  if (verdict.retry_after <= llm::longest_obeyed_wait) {
    return fmt::format("Rate limit reached for {}. Try again in {}s.", usage,
                       retry_seconds(verdict.retry_after));
  }
  const auto* start = limit.unit == engine::Unit::usd ? "Budget" : "Rate limit";
  const auto* sooner = is_dollar_ceiling(limit) && has_some_left ? "lower the output cap, or ask" : "ask";
  if (verdict.retry_after == core::never) {
    return fmt::format("{} reached for {}. Waiting will not help: {} the operator to raise the limit.", start,
                       usage, sooner);
  }
  // To the nearest second, since the store read its clock a moment apart from `wall`.
  const auto room_at = std::chrono::round<std::chrono::seconds>(core::after(wall, verdict.retry_after));
  return fmt::format(
      "{} reached for {}. It has room again at {}. Until then, {} the operator to raise the limit.", start,
      usage, calendar::time_text(room_at), sooner);
}

}  // namespace

engine::Verdict with_retry_advice(engine::Verdict verdict) {
  if (verdict.allowed || verdict.unavailable) return verdict;
  std::optional<core::Micros> longest;
  for (std::size_t i = 0; i < verdict.charges.size(); ++i) {
    const engine::Outcome& outcome = verdict.outcomes[i];
    if (outcome.allowed || verdict.charges[i].limit->shadow) continue;
    const auto wait = refused_by_holds(verdict.charges[i], outcome)
                          ? std::min(outcome.retry_after, retry_while_held)
                          : outcome.retry_after;
    if (longest >= wait) continue;
    longest = wait;
    verdict.deciding = i;
  }
  verdict.retry_after = longest.value_or(verdict.retry_after);
  return verdict;
}

void write_provider_headers(llm::Api api, const engine::Verdict& verdict, core::Micros wall,
                            const llm::HeaderSink& sink) {
  if (!verdict.allowed) llm::write_retry_advice(verdict.retry_after, sink);
  if (verdict.unavailable) return;
  if (api == llm::Api::anthropic) write_spend_limit(verdict, wall, sink);
  std::array<llm::Quota, 4> tightest;
  for (std::size_t i = 0; i < verdict.charges.size(); ++i) {
    const engine::Limit& limit = *verdict.charges[i].limit;
    const engine::Outcome& outcome = verdict.outcomes[i];
    const auto kind = quota_kind(limit, api);
    if (!kind) continue;
    llm::Quota& quota = tightest.at(static_cast<std::size_t>(*kind));
    if (quota.remaining && *quota.remaining <= outcome.remaining.count()) continue;
    quota = {limit.rule.capacity.count(), outcome.remaining.count(), outcome.reset_after};
  }
  for (std::size_t kind = 0; kind < tightest.size(); ++kind) {
    llm::write_quota(api, static_cast<llm::QuotaKind>(kind), tightest.at(kind), wall, sink);
  }
}

int provider_status(llm::Api api, const engine::Verdict& verdict) {
  const int status = status_of(verdict);
  return api == llm::Api::gemini && status == 429 && verdict.retry_after == core::never ? 400 : status;
}

std::string provider_refusal(llm::Api api, const engine::Verdict& verdict, core::Micros wall) {
  const int status = provider_status(api, verdict);
  if (verdict.unavailable || !verdict.deciding) {
    return llm::error_body(api, status, "service_unavailable",
                           "The store that keeps the limits is unavailable.");
  }
  const engine::Limit& limit = *verdict.charges[*verdict.deciding].limit;
  const bool is_budget = limit.unit == engine::Unit::usd || limit.rule.algorithm == core::Algorithm::balance;
  const bool budget_is_spent = is_budget && verdict.retry_after > llm::longest_obeyed_wait;
  return llm::error_body(api, status, budget_is_spent ? "insufficient_quota" : "rate_limit_exceeded",
                         describe_refusal(verdict, wall), verdict.retry_after);
}

}  // namespace penstock::responses
