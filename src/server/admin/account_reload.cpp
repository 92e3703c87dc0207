#include "server/admin/account_reload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "policy/rules/slower_accounts.hpp"
#include "policy/rules/slower_limits.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t accounts_per_step = 32;

}  // namespace

AccountReload::AccountReload(const AccountOverlay& running, AccountOverlay::PolicyPointer next,
                             const ledger::RecordMirror& mirror)
    : running_(running), mirror_(mirror), next_{AccountOverlay{std::move(next), &mirror}, {}} {
  const policy::Policy& before = *running.policy();
  const policy::Policy& after = *next_.accounts.policy();
  after.tenants.copy_tenants_from(before.tenants);
  next_.extension = policy::expiry_extension_between(before, after);
  for (std::size_t i = 0; i < before.plans.size(); ++i)
    is_plan_moved_.push_back(i >= after.plans.size() || after.plans[i].name != before.plans[i].name);
}

bool AccountReload::advance() {
  if (visiting_) {
    visit_next(*visiting_);
    return false;
  }
  if (!changed_.empty()) {
    carry_over(changed_.extract(changed_.begin()).value());
    return false;
  }
  next_.accounts.policy()->credits.copy_from(running_.policy()->credits);
  return true;
}

void AccountReload::visit_next(AccountKind kind) {
  const std::vector<std::string> dependent =
      first_names_of(running_.dependent_names(kind, visited_to_, accounts_per_step),
                     next_.accounts.dependent_names(kind, visited_to_, accounts_per_step), accounts_per_step);
  std::vector<std::string> names = dependent;
  if (kind == AccountKind::tenant && std::ranges::count(is_plan_moved_, true) > 0) {
    const policy::NameQuery any{.after = visited_to_, .count = accounts_per_step};
    names = first_names_of(running_.policy()->tenants.tenant_names(any), dependent, accounts_per_step);
  }
  for (const std::string& name : names) {
    if (std::ranges::binary_search(dependent, name) || has_moved_plan(name)) carry_over({kind, name});
  }
  visited_to_ = names.empty() ? "" : names.back();
  if (names.empty())
    visiting_ = kind == AccountKind::team ? std::optional{AccountKind::tenant} : std::nullopt;
}

bool AccountReload::has_moved_plan(const std::string& tenant) const {
  const std::optional<std::size_t> plan = running_.policy()->tenants.find(tenant)->plan;
  return plan && is_plan_moved_[*plan];
}

void AccountReload::carry_over(const Account& account) {
  const auto& [kind, name] = account;
  next_.accounts.put(account, mirror_.find(name_of(kind), name));
  if (next_.accounts.rejected().contains(account) && !running_.rejected().contains(account)) {
    throw std::invalid_argument{
        fmt::format("{} {} was changed at run time and does not fit this config; change it first: {}",
                    name_of(kind), name, next_.accounts.rejected().at(account))};
  }

  const policy::Policy& before = *running_.policy();
  const policy::Policy& after = *next_.accounts.policy();
  if (kind == AccountKind::team) return policy::note_reloaded_team(before, after, name, next_.extension);
  policy::note_reloaded_tenant(before, after, name, next_.extension);
  const policy::Tenant* was = before.tenants.find(name);
  const policy::Tenant* is = after.tenants.find(name);
  next_.earlier_billing_days.erase(name);
  if (was != nullptr && is != nullptr && was->billing_day() != is->billing_day())
    next_.earlier_billing_days.emplace(name, was->billing_day());
}

}  // namespace penstock::admin
