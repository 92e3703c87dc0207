#include "server/process/budget_reader.hpp"

#include <chrono>
#include <stdexcept>
#include <utility>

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

}  // namespace

void BudgetReader::read_some() {
  if (is_reading_ || engine_.now().steady < next_round_) return;
  if (grants_.policy()->awaits_tenants || store_is_failing()) return;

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
    read_to_ = has_more ? place : Place{};
    if (!has_more) next_round_ = engine_.now().steady + pause_between_rounds;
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
    return true;
  }
  const auto tenants = policy.tenants.page(place.tenant, 1);
  if (tenants.empty()) return false;
  const policy::Tenant& tenant = tenants.front();
  policy::Subject subject{.tenant = tenant.name};
  if (place.keys < tenant.keys.size()) subject.key_id = tenant.keys[place.keys].id;
  add_budgets_of(policy, subject, found);
  if (++place.keys >= tenant.keys.size()) {
    place.tenant = tenant.name;
    place.keys = 0;
  }
  return true;
}

}  // namespace penstock::process
