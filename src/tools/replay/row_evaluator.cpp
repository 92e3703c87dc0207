#include "tools/replay/row_evaluator.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>

#include "limits/core/exact.hpp"
#include "policy/rules/client_address.hpp"
#include "upstream/meter.hpp"

namespace penstock::replay {
namespace {

bool is_concurrency(const engine::Limit& limit) {
  return limit.rule.algorithm == Algorithm::concurrency;
}

/// A row's cost in the limit's unit. However much it costs, a request takes one slot.
core::Cost in_unit_of(const engine::Limit& limit, core::Cost whole) {
  if (is_concurrency(limit)) return std::min(whole, core::Cost{1});
  if (limit.unit != engine::Unit::usd) return whole;
  return core::Cost{
      core::capped_product(whole.count(), core::nanos_per_dollar, std::numeric_limits<std::int64_t>::max())};
}

/// For rows with no address: a /32 of the unassigned 4000::/2 for each key, so that keys stay separate
/// clients under any `ip_prefix`.
ip::Address placeholder_address(trace::StringId key) {
  const std::uint32_t network = 0x4000'0000U | key;
  ip::Address address;
  for (std::size_t i = 0; i < 4; ++i) address.bytes[i] = static_cast<std::uint8_t>(network >> (24 - (8 * i)));
  return address;
}

}  // namespace

bool Scenario::counts_only_dollars() const {
  bool has_dollars = false;
  for (const std::string& name : limits) {
    const policy::Limit* limit = policy->find_limit(name);
    if (limit == nullptr || is_concurrency(*limit)) continue;
    if (limit->unit != engine::Unit::usd) return false;
    has_dollars = true;
  }
  return has_dollars && plan.empty();
}

RowEvaluator::RowEvaluator(const Scenario& scenario, const trace::Trace& trace)
    : scenario_(scenario),
      trace_(trace),
      evaluator_(scenario.policy),
      limits_(scenario.limits.begin(), scenario.limits.end()) {
  if (!scenario.by_name()) return;
  const policy::Match& trial =
      evaluator_.check({.limits = limits_, .plan = scenario.plan, .key = "192.0.2.1"});
  if (trial.status != policy::Status::ok) throw std::invalid_argument(std::string{trial.problem});
}

RowCharges RowEvaluator::charges_of(const trace::Row& row) {
  const trace::LlmUsage* call = trace_.usage_of(row);
  const trace::HttpDetails request = trace_.http_of(row);
  const std::string_view model =
      call != nullptr && call->model != 0 ? trace_.names[call->model] : scenario_.model;
  RowCharges charged{scenario_.by_name() ? check(row) : route(row, request, model)};
  if (scenario_.by_name() && charged.match.status != policy::Status::ok)
    charged.skip_reason = charged.match.problem;
  if (call != nullptr) {
    const policy::Upstream* upstream = charged.match.upstream;
    const llm::Model* priced =
        scenario_.prices.find(model, upstream != nullptr ? std::string_view{upstream->provider} : "",
                              std::chrono::sys_seconds{std::chrono::floor<std::chrono::seconds>(row.time)});
    // The API matters only to the price of cache writes, which Anthropic alone reports.
    charged.usd =
        call->usd || priced == nullptr ? call->usd : priced->cost(call->tokens, llm::Api::anthropic);
  }

  for (engine::Charge& charge : charged.match.charges) {
    const engine::Limit& limit = *charge.limit;
    if (limit.rule.algorithm == Algorithm::balance) {
      charge.cost = {};  // A log has no grants.
    } else if (call == nullptr) {
      if (row.cost == trace::Row::no_cost) continue;
      charge.cost = in_unit_of(limit, row.cost);
    } else if (limit.unit == engine::Unit::usd && !charged.usd) {
      skip_reason_ =
          fmt::format("limit '{}' counts dollars, but the row has no cost and the model '{}' no price",
                      limit.name, model);
      charged.skip_reason = skip_reason_;
    } else if (limit.unit != engine::Unit::requests) {
      charge.cost = upstream::cost_under(limit, call->tokens, charged.usd.value_or(core::Money{}));
    }
  }
  return charged;
}

const policy::Match& RowEvaluator::check(const trace::Row& row) {
  return evaluator_.check(
      {.limits = limits_, .plan = scenario_.plan, .key = row.key != 0 ? trace_.keys[row.key] : "all"});
}

const policy::Match& RowEvaluator::route(const trace::Row& row, const trace::HttpDetails& request,
                                         std::string_view model) {
  const trace::StringPool& names = trace_.names;
  headers_.clear();
  if (request.user_agent != 0) headers_.push_back({"User-Agent", names[request.user_agent]});
  if (request.referer != 0) headers_.push_back({"Referer", names[request.referer]});
  policy::Request routed{.method = request.method != 0 ? names[request.method] : "GET",
                         .target = request.target != 0 ? names[request.target] : "/",
                         .host = names[request.host],
                         .headers = policy::Headers{headers_},
                         .body = "",
                         .model = model};

  // A key that is not an address names a tenant.
  const std::string_view key = trace_.keys[row.key];
  const std::optional<ip::Address> key_as_address = policy::parse_client_address(key);
  routed.peer = policy::parse_client_address(names[request.ip])
                    .value_or(key_as_address.value_or(placeholder_address(row.key)));
  if (request.tenant != 0) {
    routed.tenant = names[request.tenant];
  } else if (!key_as_address && !key.empty()) {
    routed.tenant = key;
  }
  if (request.plan != 0) routed.plan = names[request.plan];
  return evaluator_.evaluate(routed, {row.time, row.time});
}

}  // namespace penstock::replay
