#include "llm/price_additions.hpp"

#include <algorithm>
#include <cmath>

#include "base/calendar/dates.hpp"
#include "base/text/pattern.hpp"
#include "embedded/price_additions.hpp"
#include "llm/price_json.hpp"

namespace penstock::llm {
namespace {

PriceAdditions::Fact read_added_fact(price_json::Element entry) {
  using price_json::field;
  PriceAdditions::Fact fact;
  for (const auto id : price_json::items(field(entry, "providers"))) {
    fact.providers.emplace_back(price_json::string(id));
  }
  for (const auto pattern : price_json::items(field(entry, "models"))) {
    fact.models.emplace_back(price_json::string(pattern));
  }
  if (const auto size = field(entry, "max_input")) fact.known.max_input = price_json::token_count(*size);
  if (const auto size = field(entry, "max_output")) fact.known.max_output = price_json::token_count(*size);
  for (const auto& tier : price_json::fields(field(entry, "tiers"))) {
    const Factor factor{std::llround(tier.value.get_double().value() * Factor::one)};
    fact.known.tiers.push_back({.name = std::string{tier.key}, .factor = factor});
  }
  for (const auto& tool : price_json::fields(field(entry, "tools"))) {
    fact.known.tools.push_back({std::string{tool.key}, price_json::dollars(tool.value)});
  }
  if (const auto flag = field(entry, "media_as_text")) fact.known.media_as_text = flag->get_bool().value();
  if (const auto factor = field(entry, "cache_write_1h_factor")) {
    fact.cache_write_1h_factor = factor->get_int64().value();
  }
  if (const auto holidays = field(entry, "peak_on_workdays_except")) {
    auto& days = fact.workdays_except.emplace();
    for (const auto day : price_json::items(holidays))
      days.push_back(calendar::read_day(price_json::string(day)));
  }
  return fact;
}

void add_fact(const PriceAdditions::Fact& fact, Model& model) {
  if (fact.known.max_input) model.max_input = fact.known.max_input;
  if (fact.known.max_output) model.max_output = fact.known.max_output;
  model.media_as_text |= fact.known.media_as_text;
  for (const Tier& tier : fact.known.tiers) {
    if (!model.missing_tier({.tier = tier.name}).empty()) model.tiers.push_back(tier);
  }
  for (const ToolFee& tool : fact.known.tools) {
    if (!model.tool_fee(tool.tool)) model.tools.push_back(tool);
  }
  const auto add_hour_price = [&](Prices& prices) {
    if (fact.cache_write_1h_factor == 0 || prices.cache_write_1h) return;
    prices.cache_write_1h = core::Money{prices.input.count() * fact.cache_write_1h_factor};
  };
  add_hour_price(model.prices);
  for (PricesAbove& longer : model.above) add_hour_price(longer.prices);
}

}  // namespace

PriceAdditions::PriceAdditions() {
  simdjson::dom::parser parser;
  const price_json::Element root =
      parser.parse(embedded::price_additions.data(), embedded::price_additions.size()).value();
  for (const auto group : price_json::items(price_json::field(root, "additions"))) {
    for (const auto entry : price_json::items(price_json::field(group, "facts"))) {
      facts_.push_back(read_added_fact(entry));
    }
  }
}

void PriceAdditions::apply(std::string_view provider_id, TableModel& listed) const {
  std::string name = text::to_lower(std::string_view{listed.id}.substr(listed.id.rfind('/') + 1));
  std::ranges::replace(name, '.', '-');
  const auto fits = [&](const std::string& pattern) {
    return pattern.starts_with('*') || pattern.ends_with('*') ? text::matches_pattern(pattern, name)
                                                              : pattern == name;
  };
  for (const Fact& fact : facts_) {
    const bool is_for_provider =
        fact.providers.empty() || std::ranges::find(fact.providers, provider_id) != fact.providers.end();
    if (!is_for_provider || std::ranges::none_of(fact.models, fits)) continue;
    for (PricePeriod& period : listed.periods) {
      add_fact(fact, period.model);
      const bool is_all_day = period.day_end - period.day_start == std::chrono::days{1};
      if (fact.workdays_except && !is_all_day) period.workdays_except = fact.workdays_except;
    }
  }
  for (PricePeriod& period : listed.periods) {
    Model& model = period.model;
    if (!model.max_output && !model.input_only) model.max_output = model.max_input;
  }
}

}  // namespace penstock::llm
