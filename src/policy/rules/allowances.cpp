#include "policy/rules/allowances.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "policy/rules/charge_list.hpp"

namespace penstock::policy {
namespace {

constexpr std::size_t max_keys_looked_at = 25;

/// A subject as the facts of a check.
class SubjectFields {
 public:
  explicit SubjectFields(const Subject& subject)
      : address_(subject.address ? subject.address->to_string() : "") {
    for (const Field field :
         {Field{"tenant", subject.tenant}, Field{"team", subject.team}, Field{"api_key", subject.key_id},
          Field{"plan", subject.plan}, Field{"ip", address_}}) {
      if (!field.value.empty()) fields_.push_back(field);
    }
  }
  SubjectFields(const SubjectFields&) = delete;
  SubjectFields& operator=(const SubjectFields&) = delete;

  std::span<const Field> all() const { return fields_; }

 private:
  std::string address_;
  std::vector<Field> fields_;
};

/// Finds the allowances of a subject under one plan, and with one API key or none.
class AllowanceSearch {
 public:
  AllowanceSearch(const Policy& policy, const Subject& subject)
      : policy_(policy), subject_(subject), fields_(subject), facts_(policy), selection_(policy) {
    if (const std::string problem = facts_.start(check_); !problem.empty())
      throw std::invalid_argument{problem};
  }

  const Tenant* tenant_entry() const { return caller().tenant_entry; }

  /// Whether the plan is whichever each request's token or proxy names.
  bool plan_is_unknown() const {
    return has_tenant() && subject_.plan.empty() && policy_.identity.plan && !policy_.plans.empty() &&
           (tenant_entry() == nullptr || !tenant_entry()->plan);
  }

  Allowances run() {
    subject_.limit.empty() ? select_all() : select_named();
    Allowances found;
    for (const LimitSelection::Item& item : selection_.items()) {
      if (!subject_.limit.empty() || may_pass(item.limit->conditions)) add(*item.limit, found);
    }
    return found;
  }

 private:
  using Kind = Fact::Kind;

  const Caller& caller() const { return facts_.caller(); }
  bool has_tenant() const { return !caller().tenant.empty(); }
  bool is_team() const { return !has_tenant() && !caller().team.empty(); }

  void select_named() {
    const Limit* limit = policy_.find_limit(subject_.limit);
    if (limit == nullptr)
      throw std::invalid_argument{fmt::format("There is no limit called \"{}\".", subject_.limit)};
    selection_.add({limit->index});
    selection_.add_level_limits(caller().levels(), LimitSelection::PlanLimits::resize);
  }

  void select_all() {
    for (const Route& route : policy_.routes.all()) {
      if (route.deny || !may_pass(route.conditions)) continue;
      for (const RouteLimit& use : route.limits) select(use.index, route.auth);
    }
    if (!has_tenant()) {
      for (const RouteLimit& use : policy_.identity.failed_sign_ins) select(use.index, false);
      for (const Plan& plan : policy_.plans) {
        for (const AssignedLimit& assigned : plan.limits) select(assigned.index, true);
      }
    }
    selection_.add_level_limits(caller().levels(), LimitSelection::PlanLimits::apply);
  }

  /// A team has only the limits that count teams. An address has those of the routes that need no tenant, and
  /// any that count addresses.
  void select(LimitIndex index, bool needs_tenant) {
    const Limit& limit = policy_.limits[index];
    if (is_team() ? limit.is_keyed_by(Kind::team)
                  : has_tenant() || !needs_tenant || limit.is_keyed_by(Kind::ip))
      selection_.add({index});
  }

  /// Whether every request of the subject has the same value of this fact, or lacks it alike.
  bool is_fixed(const Fact& fact) const {
    switch (fact.kind) {
      case Kind::tenant:
      case Kind::caller:
      case Kind::plan:
        return has_tenant();
      case Kind::team:
        return !caller().team.empty() || (has_tenant() && !policy_.identity.team);
      case Kind::api_key:
        return !subject_.key_id.empty();
      case Kind::ip:
        return caller().address.has_value();
      default:
        return false;
    }
  }

  bool may_pass(const Conditions& conditions) {
    const auto may_hold = [&](const Condition& each) { return !is_fixed(each.fact) || facts_.holds(each); };
    const auto must_hold = [&](const Condition& each) { return is_fixed(each.fact) && facts_.holds(each); };
    return std::ranges::all_of(conditions.when, may_hold) &&
           (conditions.unless.empty() || !std::ranges::all_of(conditions.unless, must_hold));
  }

  bool knows_key_part(const Fact& fact) const {
    // A request that has no tenant is counted by its address.
    const bool is_address = (fact.kind == Kind::tenant || fact.kind == Kind::caller) && caller().address;
    return is_address || is_fixed(fact);
  }

  void add(const Limit& limit, Allowances& found) {
    if (subject_.limit.empty() && is_team() && !limit.is_keyed_by(Kind::team)) return;
    charges_.clear();
    const auto is_known = [this](const Fact& fact) { return knows_key_part(fact); };
    if (!std::ranges::all_of(limit.key, is_known) || !charges_.add(limit, core::Cost{}, facts_))
      return found.add_unknown(limit, fmt::format("It counts by {}.", describe_key(limit.key)));
    const bool is_signed_in = has_tenant() && policy_.identity.tenant && limit.counts_accounts();
    for (const engine::Charge& charge : charges_.finish(caller()))
      found.add({&limit_of(charge), std::string{charge.key}, charge.tenant || is_signed_in});
  }

  const Policy& policy_;
  Subject subject_;
  SubjectFields fields_;
  Check check_{.facts = fields_.all()};
  CheckFacts facts_;
  LimitSelection selection_;
  ChargeList charges_{policy_};
};

/// Replaces the limits that count API keys with each of the tenant's keys' allowances.
void add_allowances_of_keys(const Policy& policy, Subject subject, const Tenant& tenant, Allowances& found) {
  const auto counts_keys = [](const auto& each) { return each.limit->is_keyed_by(Fact::Kind::api_key); };
  if (tenant.keys.size() > max_keys_looked_at) return;
  std::erase_if(found.unknown, counts_keys);
  for (const ApiKey& key : tenant.keys) {
    subject.key_id = key.id;
    const Allowances own = AllowanceSearch{policy, subject}.run();
    for (const Allowance& each : own.known) {
      if (counts_keys(each)) found.add(each);
    }
    for (const UnknownAllowance& each : own.unknown) {
      if (counts_keys(each)) found.add_unknown(*each.limit, each.reason);
    }
  }
}

bool has_same_pace(const core::Rule& a, const core::Rule& b) {
  return a.rate.period == b.rate.period && a.rate.span == b.rate.span &&
         (!core::is_bucket(a.algorithm) || a.rate.amount == b.rate.amount);
}

/// What holds under every plan, with the rest marked as uncertain.
Allowances allowances_under_any_plan(const Policy& policy, Subject subject) {
  constexpr std::string_view remedy = "the plan that its requests name; give that plan.";
  Allowances found;
  std::vector<Allowance> all;
  for (const Plan& plan : policy.plans) {
    subject.plan = plan.name;
    Allowances under_plan = AllowanceSearch{policy, subject}.run();
    for (Allowance& each : under_plan.known) all.push_back(std::move(each));
    for (const UnknownAllowance& each : under_plan.unknown) found.add_unknown(*each.limit, each.reason);
  }
  for (Allowance each : all) {
    std::size_t plans = 0;
    bool can_be_read = !each.limit->is_keyed_by(Fact::Kind::plan);
    for (const Allowance& other : all) {
      if (other.limit->index != each.limit->index) continue;
      ++plans;
      can_be_read = can_be_read && has_same_pace(other.limit->rule, each.limit->rule);
      each.size_is_known = each.size_is_known && other.limit->rule.capacity == each.limit->rule.capacity;
    }
    if (plans < policy.plans.size()) each.note = fmt::format("Whether it applies depends on {}", remedy);
    if (!each.size_is_known) each.note = fmt::format("Its size depends on {}", remedy);
    can_be_read ? found.add(each) : found.add_unknown(*each.limit, fmt::format("It depends on {}", remedy));
  }
  return found;
}

}  // namespace

void Allowances::add(Allowance allowance) {
  const auto is_same = [&](const Allowance& other) {
    return other.limit->index == allowance.limit->index && other.key == allowance.key;
  };
  if (std::ranges::none_of(known, is_same)) known.push_back(std::move(allowance));
}

void Allowances::add_unknown(const Limit& limit, std::string reason) {
  const auto is_same = [&](const UnknownAllowance& other) { return other.limit->index == limit.index; };
  if (std::ranges::none_of(unknown, is_same)) unknown.push_back({&limit, std::move(reason)});
}

Allowances allowances_of(const Policy& policy, const Subject& subject) {
  AllowanceSearch search{policy, subject};
  Allowances found = search.plan_is_unknown() ? allowances_under_any_plan(policy, subject) : search.run();
  if (subject.key_id.empty() && search.tenant_entry() != nullptr)
    add_allowances_of_keys(policy, subject, *search.tenant_entry(), found);
  return found;
}

std::optional<Allowance> allowance_at(const std::shared_ptr<const Policy>& policy, const Subject& subject,
                                      std::string_view key, bool key_is_shown) {
  const SubjectFields fields{subject};
  Evaluator evaluator{policy};
  const Match& match = evaluator.check(
      {.limits = {&subject.limit, 1}, .key = key, .key_is_shown = key_is_shown, .facts = fields.all()});
  if (match.status != Status::ok) throw std::invalid_argument{std::string{match.problem}};
  if (match.charges.empty()) return std::nullopt;
  const engine::Charge& charge = match.charges.front();
  Allowance allowance{&limit_of(charge), std::string{charge.key}, charge.tenant};
  if (allowance.limit->is_keyed_by(Fact::Kind::api_key) && subject.key_id.empty()) {
    allowance.size_is_known = false;
    allowance.note = "An API key may have a size of its own; ask about its tenant.";
  }
  return allowance;
}

std::string_view level_of(std::string_view key) {
  const std::string_view kind = key.substr(0, key.find(':'));
  if (kind == "ip") return "address";
  for (const std::string_view level : {"api_key", "tenant", "team", "plan", "global"}) {
    if (kind == level) return level;
  }
  return "other";
}

}  // namespace penstock::policy
