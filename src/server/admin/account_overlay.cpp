#include "server/admin/account_overlay.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "policy/rules/slower_accounts.hpp"
#include "server/admin/tenant_merge.hpp"
#include "server/admin/tenant_record.hpp"

namespace penstock::admin {
namespace {

template <class Entry>
using ConfiguredEntries = std::map<std::string, std::shared_ptr<const Entry>>;

template <class Entry>
std::shared_ptr<const Entry> configured_entry(const ConfiguredEntries<Entry>& entries,
                                              const std::string& name) {
  const auto found = entries.find(name);
  return found != entries.end() ? found->second : nullptr;
}

/// The entry that should be in force, if any. A record that cannot be used is left out, and `problem` says
/// why.
template <class Entry>
std::optional<Entry> merged_entry(const Entry* configured, const ledger::Record& stored,
                                  const policy::Policy& policy, std::string& problem) {
  const auto start = [&] { return configured != nullptr ? *configured : Entry{stored.name}; };
  try {
    const TenantRecord record = TenantRecord::read(*stored.value);
    if (configured == nullptr && !record.made_here) return std::nullopt;
    return record.applied_to(start(), policy);
  } catch (const std::invalid_argument& error) {
    problem = error.what();
    Entry unusable = start();
    unusable.has_unusable_changes = true;
    return unusable;
  }
}

bool depends_on_config(const policy::Tenant& tenant) {
  const auto has_limits = [](const auto& owner) { return !owner.limits.empty(); };
  return tenant.has_unusable_changes || has_limits(tenant) || std::ranges::any_of(tenant.keys, has_limits);
}

template <class Entry>
std::vector<std::string> names_after(const ConfiguredEntries<Entry>& entries, const std::string& after,
                                     std::size_t count) {
  std::vector<std::string> names;
  for (auto next = entries.upper_bound(after); next != entries.end() && names.size() < count; ++next)
    names.push_back(next->first);
  return names;
}

}  // namespace

const char* name_of(AccountKind kind) {
  return kind == AccountKind::team ? "team" : "tenant";
}

AccountOverlay::AccountOverlay(PolicyPointer policy, const ledger::RecordMirror* revocations)
    : policy_(std::move(policy)), revocations_(revocations) {
  const policy::Tenants& accounts = policy_->tenants;
  for (const policy::Tenant& tenant : accounts.all())
    tenants_.emplace_hint(tenants_.end(), tenant.name, accounts.find_shared(tenant.name));
  for (const policy::Team& team : accounts.teams())
    teams_.emplace_hint(teams_.end(), team.name, std::make_shared<const policy::Team>(team));
}

void AccountOverlay::put(const Account& account, const ledger::Record* stored,
                         engine::ExpiryExtension* extension) {
  const auto& [kind, name] = account;
  std::string problem =
      kind == AccountKind::team ? put_team(name, stored, extension) : put_tenant(name, stored, extension);
  rejected_.erase(account);
  if (!problem.empty()) rejected_.emplace(account, std::move(problem));
}

std::string AccountOverlay::put_tenant(const std::string& name, const ledger::Record* stored,
                                       engine::ExpiryExtension* extension) {
  policy::Tenants& accounts = policy_->tenants;
  const auto configured = configured_tenant(name);
  std::string problem;
  auto merged = stored != nullptr ? merged_entry(configured.get(), *stored, *policy_, problem) : std::nullopt;
  if (merged && revocations_ != nullptr) {
    std::erase_if(merged->keys, [this](const policy::ApiKey& key) {
      return key.reports_use && revocations_->find(revoked_key_kind, key.id) != nullptr;
    });
  }
  const policy::Tenant* next = merged ? &*merged : configured.get();
  if (next != nullptr && extension != nullptr)
    policy::note_tenant_change(*policy_, accounts.find(name), *next, *extension);
  if (stored != nullptr && (next == nullptr || depends_on_config(*next))) {
    tenants_.try_emplace(name);
  } else if (!configured) {
    tenants_.erase(name);
  }
  if (merged) {
    accounts.put(std::move(*merged));
  } else {
    configured ? accounts.put_shared(configured) : accounts.remove(name);
  }
  return problem;
}

std::string AccountOverlay::put_team(const std::string& name, const ledger::Record* stored,
                                     engine::ExpiryExtension* extension) {
  policy::Tenants& accounts = policy_->tenants;
  const auto configured = configured_team(name);
  std::string problem;
  const auto merged =
      stored != nullptr ? merged_entry(configured.get(), *stored, *policy_, problem) : std::nullopt;
  const policy::Team* next = merged ? &*merged : configured.get();
  if (extension != nullptr) policy::note_team_change(*policy_, accounts.find_team(name), next, *extension);
  if (stored != nullptr) {
    teams_.try_emplace(name);
  } else if (!configured) {
    teams_.erase(name);
  }
  next != nullptr ? accounts.put_team(*next) : accounts.remove_team(name);
  return problem;
}

std::shared_ptr<const policy::Tenant> AccountOverlay::configured_tenant(const std::string& name) const {
  return configured_entry(tenants_, name);
}

std::shared_ptr<const policy::Team> AccountOverlay::configured_team(const std::string& name) const {
  return configured_entry(teams_, name);
}

std::vector<std::string> AccountOverlay::dependent_names(AccountKind kind, const std::string& after,
                                                         std::size_t count) const {
  return kind == AccountKind::team ? names_after(teams_, after, count) : names_after(tenants_, after, count);
}

std::vector<std::string> first_names_of(std::vector<std::string> some, const std::vector<std::string>& others,
                                        std::size_t count) {
  some.insert(some.end(), others.begin(), others.end());
  std::ranges::sort(some);
  some.erase(std::ranges::unique(some).begin(), some.end());
  some.resize(std::min(some.size(), count));
  return some;
}

}  // namespace penstock::admin
