#include "server/gateway/fallback_models.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "policy/rules/canonical.hpp"

namespace penstock::gateway {
namespace {

bool is_model_fact(const policy::Fact& fact) {
  return fact.kind == policy::Fact::Kind::model ||
         (fact.kind == policy::Fact::Kind::body && fact.name == "model");
}

bool rules_tell_apart(const policy::Policy& policy, std::string_view model, std::string_view other) {
  std::string buffer;
  const auto differs = [&](const policy::Condition& condition) {
    const auto accepts = [&](std::string_view name) {
      return !name.empty() && condition.accepts(policy::canonical_value(condition.fact, name, buffer));
    };
    return is_model_fact(condition.fact) && (other.empty() || accepts(model) != accepts(other));
  };
  const auto tells_apart = [&](const policy::Conditions& conditions) {
    return std::ranges::any_of(conditions.when, differs) || std::ranges::any_of(conditions.unless, differs);
  };
  return std::ranges::any_of(policy.routes.all(), tells_apart, &policy::Route::conditions) ||
         std::ranges::any_of(policy.limits, tells_apart, &policy::Limit::conditions);
}

bool may_cost_more(const llm::Request& request, const llm::PriceList& prices, std::string_view provider,
                   std::string_view other) {
  const llm::Model* model = prices.find(request.model, provider);
  const llm::Model* fallback = other.empty() ? nullptr : prices.find(other, provider);
  if (model == nullptr) return false;  // The meter refuses that.
  if (fallback == nullptr || fallback->input_only != model->input_only) return true;
  const auto is_dearer = [&](const llm::Tokens& tokens) {
    return fallback->cost(tokens, llm::Api::openai) > model->cost(tokens, llm::Api::openai);
  };
  return is_dearer({.input = request.likely_input}) || is_dearer({.output = request.likely_input});
}

}  // namespace

std::optional<std::string> check_fallback_models(const llm::Request& request, std::string_view provider,
                                                 const WorkerConfig& config,
                                                 std::span<const engine::Charge> charges) {
  for (const std::string& other : request.fallbacks) {
    if (!other.empty() && other == request.model) continue;
    const auto fault = [&](std::string_view cause) {
      return fmt::format(
          "{} {}. Leave it out, and call it by itself if this call fails.",
          other.empty() ? "A fallback that is not just a model's name" : "The fallback \"" + other + '"',
          cause);
    };
    if (rules_tell_apart(config.policy(), request.model, other)) {
      return fault("is not under the same rules as the call's model");
    }
    for (const engine::Charge& charge : charges) {
      const policy::Limit& limit = policy::limit_of(charge);
      if (limit.shadow) continue;
      if (std::ranges::any_of(limit.key, is_model_fact) ||
          (limit.unit == engine::Unit::usd && limit.hold != engine::Hold::ceiling &&
           may_cost_more(request, config.prices(), provider, other))) {
        return fault(fmt::format("would be undercounted by the limit \"{}\"", limit.name));
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> check_tool_models(const llm::Request& request, const WorkerConfig& config,
                                             std::span<const engine::Charge> charges) {
  const bool is_keyed_by_model = std::ranges::any_of(charges, [](const engine::Charge& charge) {
    return !charge.limit->shadow && std::ranges::any_of(policy::limit_of(charge).key, is_model_fact);
  });
  for (const llm::ProviderTool& tool : request.provider_tools) {
    if (tool.model.empty() || tool.model == request.model) continue;
    if (is_keyed_by_model || rules_tell_apart(config.policy(), request.model, tool.model)) {
      return fmt::format(
          "The tool \"{}\" would call the model \"{}\", which is not under the same rules as \"{}\". Leave "
          "the tool out, or give it another model.",
          tool.name, tool.model, request.model);
    }
  }
  return std::nullopt;
}

}  // namespace penstock::gateway
