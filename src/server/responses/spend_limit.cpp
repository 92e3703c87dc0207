#include "server/responses/spend_limit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <optional>

namespace penstock::responses {
namespace {

// The shares of a budget past which the status is a warning.
constexpr double first_spend_warning = 0.75;
constexpr double last_spend_warning = 0.95;

struct Spending {
  double share = 0;
  std::optional<core::Micros> resets_at;
};

Spending spending_of(const core::Rule& rule, const engine::Outcome& outcome, core::Micros wall) {
  const auto spent = static_cast<double>((outcome.used - outcome.held).count());
  Spending spending{.share = std::clamp(spent / static_cast<double>(rule.capacity.count()), 0.0, 1.0)};
  if (outcome.reset_after == core::never) return spending;
  // A hold that overdraws a window puts `reset_after` in the next one, although most of it will be refunded.
  const bool is_window = rule.algorithm == core::Algorithm::fixed_window;
  spending.resets_at = is_window ? core::window_end(rule, wall) : wall + outcome.reset_after;
  return spending;
}

}  // namespace

void write_spend_limit(const engine::Verdict& verdict, core::Micros wall, const llm::HeaderSink& sink) {
  if (!verdict.allowed) return;
  std::optional<Spending> most;
  for (std::size_t i = 0; i < verdict.charges.size(); ++i) {
    const engine::Limit& limit = *verdict.charges[i].limit;
    if (limit.unit != engine::Unit::usd || limit.shadow || limit.rule.capacity.count() == 0) continue;
    // A share of all the credit that was ever bought says nothing of how much is left.
    if (limit.rule.algorithm == core::Algorithm::balance) continue;
    const Spending spending = spending_of(limit.rule, verdict.outcomes[i], wall);
    if (!most || spending.share > most->share) most = spending;
  }
  if (!most) return;

  // Claude Code takes a gateway's budget for what Anthropic's subscriptions call overage.
  const bool warns = most->share > first_spend_warning;
  const std::string_view status = warns ? "allowed_warning" : "allowed";
  sink("anthropic-ratelimit-unified-representative-claim", "overage");
  sink("anthropic-ratelimit-unified-status", status);
  sink("anthropic-ratelimit-unified-overage-status", status);
  // This call was admitted, so the share is never rounded up to the whole.
  sink("anthropic-ratelimit-unified-overage-utilization", fmt::format("{:.2f}", std::min(most->share, 0.99)));
  if (warns) {
    sink("anthropic-ratelimit-unified-overage-surpassed-threshold",
         fmt::to_string(most->share > last_spend_warning ? last_spend_warning : first_spend_warning));
  }
  if (!most->resets_at) return;
  const auto seconds = fmt::to_string(std::chrono::ceil<std::chrono::seconds>(*most->resets_at).count());
  sink("anthropic-ratelimit-unified-reset", seconds);
  sink("anthropic-ratelimit-unified-overage-reset", seconds);
}

}  // namespace penstock::responses
