#include "policy/rules/slower_limits.hpp"

#include <algorithm>

#include "policy/rules/slower_accounts.hpp"

namespace penstock::policy {

engine::ExpiryExtension expiry_extension_between(const Policy& before, const Policy& after) {
  engine::ExpiryExtension extension;
  note_slower_sizes({before}, {after}, extension);
  note_slower_sizes({before, {.plan = before.plan_of(nullptr)}}, {after, {.plan = after.plan_of(nullptr)}},
                    extension);
  for (const Plan& plan : after.plans) {
    note_slower_sizes({before, {.plan = before.find_plan(plan.name)}}, {after, {.plan = &plan}}, extension);
  }
  return extension;
}

engine::RulesByAllowance slowest_durable_rules(const Policy& policy) {
  engine::RulesByAllowance rules;
  const auto note = [&](const Limit& limit) {
    if (!engine::is_durable(limit)) return;
    core::Rule& slowest = rules.try_emplace(limit.id, limit.rule).first->second;
    if (engine::slowed_recovery(slowest, limit.rule) > core::Micros{}) slowest = limit.rule;
  };
  const auto note_sizes = [&](const std::vector<AssignedLimit>& limits) {
    for (const AssignedLimit& limit : limits) {
      if (limit.resized) note(*limit.resized);
    }
  };
  for (const Limit& limit : policy.limits) note(limit);
  for (const Plan& plan : policy.plans) note_sizes(plan.limits);
  for (const Team& team : policy.tenants.teams()) note_sizes(team.limits);
  policy.tenants.for_each([&](const Tenant& tenant) {
    note_sizes(tenant.limits);
    for (const ApiKey& key : tenant.keys) note_sizes(key.limits);
  });
  return rules;
}

}  // namespace penstock::policy
