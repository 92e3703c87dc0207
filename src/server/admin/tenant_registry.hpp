#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>

#include "base/check/owner_thread.hpp"
#include "limits/engine/expiry_extension.hpp"
#include "limits/ledger/record_mirror.hpp"
#include "policy/rules/policy.hpp"
#include "server/admin/api_request.hpp"
#include "server/admin/grant_registry.hpp"
#include "server/admin/tenant_record.hpp"

namespace penstock::admin {

/// Lays the ledger's tenants, teams and grants over a policy's, and keeps them up to date one by one, on one
/// thread.
class TenantRegistry {
 public:
  using PolicyPointer = std::shared_ptr<const policy::Policy>;
  /// Changes a record, or makes or removes it. It may throw, and may be called again.
  using Edit = std::function<void(std::optional<TenantRecord>&)>;
  /// Is told, if the store is a shared one, whether a replica has the change.
  using Done = std::function<void(std::optional<bool> replicated)>;
  /// Is called after a change that slowed a limit.
  using OnSlowdown = std::function<void(const engine::ExpiryExtension&)>;

  enum class Kind { tenant, team };
  /// A tenant or a team.
  using Account = std::pair<Kind, std::string>;

  /// One config's policy with the records laid over it.
  struct Merged {
    PolicyPointer policy;
    const ledger::RecordMirror* revocations = nullptr;  ///< Null if the policy will not be served.
    /// What the config says of each tenant and team that has a record. Null if it does not name it.
    std::map<std::string, std::unique_ptr<policy::Tenant>> configured_tenants{};
    std::map<std::string, std::unique_ptr<policy::Team>> configured_teams{};
    std::map<Account, std::string> rejected{};  ///< Those whose records could not be used, and why.
  };

  TenantRegistry(ledger::RecordMirror& mirror, PolicyPointer policy, OnSlowdown on_slowdown);

  /// Lays a ledger's records over a policy that is not in use, and says which do not fit it, and why.
  static std::map<Account, std::string> misfits(std::span<const ledger::Record> records,
                                                PolicyPointer unused);

  const policy::Policy& policy() const { return *merged_.policy; }
  GrantRegistry& grants() { return grants_; }
  /// None if there is no record, or it cannot be read.
  std::optional<TenantRecord> find(const Account& account) const;
  bool has_record(const Account& account) const;
  bool is_configured(const Account& account) const;
  /// Why the record is not in force. Null if it is.
  const std::string* problem_with(const Account& account) const;
  /// Without a search or a team, this includes those that have left the config and still have a record.
  std::vector<std::string> names(Kind kind, const policy::NameQuery& query) const;
  /// When any node last saw the key, to within an hour.
  std::optional<std::string> last_use_of(const std::string& key_id) const;

  /// For a reload: changes `next`, which is not yet in use. Throws std::invalid_argument if it would reject a
  /// record that now works.
  Merged merge_into(PolicyPointer next) const;
  void adopt(Merged merged);

  /// Loads what any node has changed.
  void refresh(ledger::Reply<bool> reply) { mirror_.refresh(std::move(reply)); }
  /// Calls `done` once the change is durable and in force here. Any failure goes to `respond` instead.
  void change(const Account& account, Edit edit, Respond respond, Done done);
  /// Stores some of the times at which keys were used, and the changes that a rollback of the store would
  /// otherwise have lost. Call it a few times a second.
  void store_key_uses();

 private:
  struct Change {
    Edit edit;
    Respond respond;
    Done done;
    int tries = 0;
  };

  void load_records(Kind kind, std::span<const ledger::Record* const> changed);
  /// Puts the account's record in force, or what the config says if `stored` is null.
  static void merge(const Account& account, const ledger::Record* stored, Merged& merged,
                    engine::ExpiryExtension& extension);
  void check_record(const Account& account, const TenantRecord& record) const;
  void restore_overtaken();
  void try_first_change(const Account& account);
  void store_first_change(const Account& account, const Respond& fail);
  void go_to_next_change(const Account& account);

  check::OwnerThread thread_;
  ledger::RecordMirror& mirror_;
  OnSlowdown on_slowdown_;
  Merged merged_;
  GrantRegistry grants_{mirror_, merged_.policy};
  /// One at a time for each account, so that they do not make each other try again.
  std::map<Account, std::deque<Change>> changes_;
  std::size_t change_count_ = 0;
  std::map<std::string, core::Micros> unstored_uses_;
  bool storing_uses_ = false;
  std::vector<ledger::Record> overtaken_;  ///< To be merged again, since the last try failed.
};

/// `tenant` or `team`.
const char* name_of(TenantRegistry::Kind kind);

}  // namespace penstock::admin
