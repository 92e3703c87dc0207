#include "policy/rules/slower_accounts.hpp"

#include <algorithm>

namespace penstock::policy {
namespace {

std::string_view name_of_plan(const Plan* plan) {
  return plan != nullptr ? std::string_view{plan->name} : "";
}

CallerSizes sized_by_tenant(const Policy& policy, const Tenant* tenant, const ApiKey* key = nullptr) {
  const Team* team = tenant != nullptr ? policy.tenants.find_team(tenant->team) : nullptr;
  return {policy, {policy.plan_of(tenant), team, tenant, key}};
}

void note_slower_team(const Policy& before, const Team* was, const Policy& after, const Team* is,
                      engine::ExpiryExtension& extension) {
  note_slower_sizes({before, {.team = was}}, {after, {.team = is}}, extension);
  for (const Plan& plan : after.plans)
    note_slower_sizes({before, {before.find_plan(plan.name), was}}, {after, {&plan, is}}, extension);
}

}  // namespace

const core::Rule& CallerSizes::size_of(const Limit& limit) const {
  LimitSelection selection{policy};
  selection.add({limit.index});
  selection.add_level_limits(levels, LimitSelection::PlanLimits::resize);
  return selection.items().front().limit->rule;
}

void note_slower_sizes(const CallerSizes& before, const CallerSizes& after,
                       engine::ExpiryExtension& extension) {
  // A plan's size or a limit's own may also count callers who have no tenant, by their addresses.
  const bool is_account =
      after.levels.tenant != nullptr || before.levels.team != nullptr || after.levels.team != nullptr;
  for (const Limit& limit : after.policy.limits) {
    const Limit* earlier = before.policy.find_limit(limit.name);
    if (earlier == nullptr || earlier->id != limit.id) continue;
    const core::Micros needed = engine::slowed_recovery(before.size_of(*earlier), after.size_of(limit));
    if (needed == core::Micros{}) continue;
    core::Micros& span = is_account && limit.counts_accounts() ? extension.tenants : extension.all;
    span = std::max(span, needed);
    // Stored keys are not scanned for a new tenant: that is costly, and every sign-up makes one.
    if (before.levels.tenant == nullptr && after.levels.tenant != nullptr) continue;
    core::Micros& stored = extension.by_allowance[limit.id];
    stored = std::max(stored, needed);
  }
}

void note_tenant_change(const Policy& policy, const Tenant* before, const Tenant& after,
                        engine::ExpiryExtension& extension) {
  // A new tenant has used nothing, unless a token or a proxy could name it before it was listed.
  if (before == nullptr && !policy.identity.tenant) return;
  note_slower_sizes(sized_by_tenant(policy, before), sized_by_tenant(policy, &after), extension);
}

void note_team_change(const Policy& policy, const Team* before, const Team* after,
                      engine::ExpiryExtension& extension) {
  const bool is_unused = before == nullptr && after != nullptr && !policy.identity.team &&
                         policy.tenants.member_count(after->name) == 0;
  if (!is_unused) note_slower_team(policy, before, policy, after, extension);
}

void note_reloaded_tenant(const Policy& before, const Policy& after, std::string_view name,
                          engine::ExpiryExtension& extension) {
  const Tenant* earlier = before.tenants.find(name);
  const Tenant* tenant = after.tenants.find(name);
  if (tenant == nullptr) return;
  const CallerSizes was{before, {.plan = before.plan_of(earlier), .tenant = earlier}};
  const CallerSizes is{after, {.plan = after.plan_of(tenant), .tenant = tenant}};
  const bool has_own_limits = !tenant->limits.empty() || (earlier != nullptr && !earlier->limits.empty());
  if (has_own_limits || name_of_plan(was.levels.plan) != name_of_plan(is.levels.plan))
    note_slower_sizes(was, is, extension);
  if (earlier == nullptr) return;
  if (earlier->team != tenant->team)
    note_slower_sizes(sized_by_tenant(before, earlier), sized_by_tenant(after, tenant), extension);
  for (const ApiKey& key : tenant->keys) {
    const auto same = before.tenants.find_by_key(key.digest);
    if (same && (!same->limits.empty() || !key.limits.empty()))
      note_slower_sizes(sized_by_tenant(before, earlier, same.get()), sized_by_tenant(after, tenant, &key),
                        extension);
  }
}

void note_reloaded_team(const Policy& before, const Policy& after, std::string_view name,
                        engine::ExpiryExtension& extension) {
  note_slower_team(before, before.tenants.find_team(name), after, after.tenants.find_team(name), extension);
}

}  // namespace penstock::policy
