#include "policy/rules/limit.hpp"

#include <algorithm>

namespace penstock::policy {

bool Limit::counts_accounts() const {
  using Kind = Fact::Kind;
  return !key.empty() && std::ranges::all_of(key, [](const Fact& fact) {
    return fact.kind == Kind::tenant || fact.kind == Kind::caller || fact.kind == Kind::team ||
           fact.kind == Kind::api_key;
  });
}

Limit Limit::resized(std::optional<core::Rate> rate, std::optional<core::Cost> capacity) const {
  Limit result = *this;
  if (capacity) result.stated_capacity = capacity;
  if (!rate && core::has_rate(rule.algorithm)) rate = rule.rate;
  result.rule = core::make_rule(rule.algorithm, rate, result.stated_capacity, rule.calendar);
  result.rule.carries_excess = rule.carries_excess;
  return result;
}

std::string describe_key(const std::vector<Fact>& key) {
  std::string text;
  for (const Fact& fact : key) text += (text.empty() ? "" : ", ") + fact.to_string();
  return key.empty() ? "global" : text;
}

}  // namespace penstock::policy
