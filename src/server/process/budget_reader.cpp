#include "server/process/budget_reader.hpp"

#include <chrono>
#include <stdexcept>
#include <utility>
#include <vector>

namespace penstock::process {
namespace {

constexpr std::chrono::minutes pause_between_rounds{1};
constexpr std::size_t budgets_read_at_once = 64;
/// Bounds the work of one call where few have a durable limit.
constexpr std::size_t owners_visited_at_once = 256;

void add_budgets_of(const policy::Policy& policy, const policy::Subject& subject, policy::Allowances& found) {
  policy::Allowances all;
  try {
    all = policy::allowances_of(policy, subject);
  } catch (const std::invalid_argument&) {
    return;  // Its limits are not known, so its requests are not decided either.
  }
  for (policy::Allowance& each : all.known) {
    if (engine::is_durable(*each.limit)) found.add(std::move(each));
  }
}

/// Whether a key's level falls alike under both. A window's does not depend on its size.
bool recovers_alike(const core::Rule& a, const core::Rule& b) {
  const bool is_bucket =
      a.algorithm == core::Algorithm::token_bucket || a.algorithm == core::Algorithm::leaky_bucket;
  return is_bucket ? a.rate == b.rate : a.rate.period == b.rate.period && a.rate.span == b.rate.span;
}

void add_other_rates(const policy::Policy& policy, const std::vector<policy::AssignedLimit>& limits,
                     std::set<engine::AllowanceId>& found) {
  for (const auto& [index, resized] : limits) {
    if (resized && !recovers_alike(resized->rule, policy.limits[index].rule)) found.insert(resized->id);
  }
}

/// The store does not say whose a key is, so all keys of its limit must recover alike. A fixed window's
/// need not, since each has the time at which it ends.
engine::RulesByAllowance rules_for_unnamed_keys(const policy::Policy& policy,
                                                std::set<engine::AllowanceId> with_other_rates) {
  for (const policy::Plan& plan : policy.plans) add_other_rates(policy, plan.limits, with_other_rates);
  engine::RulesByAllowance rules;
  for (const policy::Limit& limit : policy.limits) {
    if (limit.key.empty() || !engine::is_durable(limit)) continue;
    if (limit.rule.algorithm == core::Algorithm::fixed_window || !with_other_rates.contains(limit.id))
      rules.emplace(limit.id, limit.rule);
  }
  return rules;
}

}  // namespace

void BudgetReader::read_some() {
  if (grants_.policy()->awaits_tenants || store_is_failing()) return;
  read_named();
  read_unnamed();
}

void BudgetReader::read_unnamed() {
  if (!with_other_rates_ || is_walking_ || engine_.now().steady < next_walk_) return;
  is_walking_ = true;
  ledger_.remember_some_levels(rules_for_unnamed_keys(*grants_.policy(), *with_other_rates_),
                               [this](const ledger::Result<bool>& has_more) {
                                 is_walking_ = false;
                                 if (!has_more.value)
                                   next_walk_ = engine_.now().steady + pause_between_rounds;
                               });
}

void BudgetReader::read_named() {
  if (is_reading_ || engine_.now().steady < next_round_) return;
  Place place = read_to_;
  policy::Allowances found;
  bool has_more = true;
  for (std::size_t left = owners_visited_at_once;
       has_more && left > 0 && found.known.size() < budgets_read_at_once; --left)
    has_more = add_next(place, found);

  is_reading_ = true;
  reader_.read(grants_.policy(), std::move(found), [this, place, has_more](const admin::Readings& readings) {
    is_reading_ = false;
    // A limit that fell back on this node's share has a reading too, but not the store's.
    if (readings.store_failed || store_is_failing()) return;
    if (is_in_first_round()) {
      for (const admin::Reading& reading : readings.known) on_first_reading_(reading);
    }
    read_to_ = has_more ? place : Place{};
    if (has_more) return;
    next_round_ = engine_.now().steady + pause_between_rounds;
    with_other_rates_ = place.with_other_rates;
  });
}

bool BudgetReader::add_next(Place& place, policy::Allowances& found) const {
  const policy::Policy& policy = *grants_.policy();
  if (const auto next = grants_.by_holder().upper_bound(place.holder); next != grants_.by_holder().end()) {
    place.holder = next->first;
    const admin::Grant& grant = **next->second.begin();
    const policy::Limit* limit = policy.find_limit(grant.limit);
    if (limit != nullptr && limit->id == grant.allowance && limit->rule.algorithm == core::Algorithm::balance)
      found.add({.limit = limit, .key = grant.key, .is_account = true});
    return true;
  }
  if (place.limits < policy.limits.size()) {
    const policy::Limit& limit = policy.limits[place.limits++];
    if (limit.key.empty()) add_budgets_of(policy, {.limit = limit.name}, found);
    return true;
  }
  if (const auto teams = policy.tenants.team_names({.after = place.team, .count = 1}); !teams.empty()) {
    place.team = teams.front();
    add_budgets_of(policy, {.team = place.team}, found);
    if (const policy::Team* team = policy.tenants.find_team(place.team))
      add_other_rates(policy, team->limits, place.with_other_rates);
    return true;
  }
  const auto tenants = policy.tenants.page(place.tenant, 1);
  if (tenants.empty()) return false;
  const policy::Tenant& tenant = tenants.front();
  policy::Subject subject{.tenant = tenant.name};
  add_other_rates(policy, tenant.limits, place.with_other_rates);
  if (place.keys < tenant.keys.size()) {
    subject.key_id = tenant.keys[place.keys].id;
    add_other_rates(policy, tenant.keys[place.keys].limits, place.with_other_rates);
  }
  add_budgets_of(policy, subject, found);
  if (++place.keys >= tenant.keys.size()) {
    place.tenant = tenant.name;
    place.keys = 0;
  }
  return true;
}

}  // namespace penstock::process
