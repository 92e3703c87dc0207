#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "limits/engine/expiry_extension.hpp"
#include "limits/ledger/record_mirror.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::admin {

enum class AccountKind { tenant, team };
/// A tenant or a team.
using Account = std::pair<AccountKind, std::string>;

/// `tenant` or `team`.
const char* name_of(AccountKind kind);

/// One config's policy, with the records of tenants and teams laid over it.
class AccountOverlay {
 public:
  using PolicyPointer = std::shared_ptr<const policy::Policy>;

  /// `policy` has only its config's accounts. `revocations` is null if it will not be served.
  AccountOverlay(PolicyPointer policy, const ledger::RecordMirror* revocations);

  const PolicyPointer& policy() const { return policy_; }
  /// Puts the account's record in force, or what the config says if `stored` is null. Adds to `extension`, if
  /// there is one, what the change calls for.
  void put(const Account& account, const ledger::Record* stored,
           engine::ExpiryExtension* extension = nullptr);

  // What the config says. Null if it does not name them.
  std::shared_ptr<const policy::Tenant> configured_tenant(const std::string& name) const;
  std::shared_ptr<const policy::Team> configured_team(const std::string& name) const;
  /// The accounts whose records could not be used, and why.
  const std::map<Account, std::string>& rejected() const { return rejected_; }

  /// The first names after `after` of the accounts that depend on the config: every team, and each tenant
  /// that is in the config, has limits of its own or a key's, or has a record that is not in force. Any other
  /// tenant means the same under each config that has its plan in the same place.
  std::vector<std::string> dependent_names(AccountKind kind, const std::string& after,
                                           std::size_t count) const;

 private:
  /// Each of these returns why the record cannot be used, or nothing.
  std::string put_tenant(const std::string& name, const ledger::Record* stored,
                         engine::ExpiryExtension* extension);
  std::string put_team(const std::string& name, const ledger::Record* stored,
                       engine::ExpiryExtension* extension);

  PolicyPointer policy_;
  const ledger::RecordMirror* revocations_;
  // Those that depend on the config, each with the config's entry or null.
  std::map<std::string, std::shared_ptr<const policy::Tenant>> tenants_;
  std::map<std::string, std::shared_ptr<const policy::Team>> teams_;
  std::map<Account, std::string> rejected_;
};

/// The first `count` names of the two lists, in order and without repeats.
std::vector<std::string> first_names_of(std::vector<std::string> some, const std::vector<std::string>& others,
                                        std::size_t count);

}  // namespace penstock::admin
