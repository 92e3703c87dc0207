#pragma once

#include <deque>
#include <map>
#include <optional>

#include "base/check/owner_thread.hpp"
#include "limits/engine/expiry_extension.hpp"
#include "limits/ledger/record_mirror.hpp"
#include "policy/rules/policy.hpp"
#include "server/admin/account_reload.hpp"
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
  /// Is called after a reload, or a change that slowed a limit.
  using OnSlowdown = std::function<void(const engine::ExpiryExtension&)>;

  using Kind = AccountKind;
  using Account = admin::Account;

  TenantRegistry(ledger::RecordMirror& mirror, PolicyPointer policy, OnSlowdown on_slowdown);

  /// Lays a ledger's records over a policy that is not in use, and says which do not fit it, and why.
  static std::map<Account, std::string> misfits(std::span<const ledger::Record> records,
                                                PolicyPointer unused);

  const policy::Policy& policy() const { return *accounts_.policy(); }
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

  // A reload. `next` must not be used until `advance_reload`, which is as `AccountReload::advance`, has
  // returned true. Then finish or abandon the reload before anything else changes.
  void begin_reload(PolicyPointer next) { reload_.emplace(accounts_, std::move(next), mirror_); }
  bool advance_reload() { return reload_.value().advance(); }
  void finish_reload();
  void abandon_reload() { reload_.reset(); }

  /// Loads what any node has changed.
  void refresh(ledger::Reply<bool> reply) { mirror_.refresh(std::move(reply)); }
  /// Calls `done` once the change is durable and in force here. Any failure goes to `respond` instead.
  /// `also` is stored in the same write.
  void change(const Account& account, Edit edit, Respond respond, Done done,
              std::optional<ledger::RecordChange> also = {});
  /// Stores the changes that a rollback of the store would otherwise have lost. Call it a few times a second.
  void restore_overtaken();
  /// Stores some of the times at which keys were used. Call it a few times a second.
  void store_key_uses();

 private:
  struct Change {
    Edit edit;
    Respond respond;
    Done done;
    std::optional<ledger::RecordChange> also;
    int tries = 0;
  };

  void load_records(Kind kind, std::span<const ledger::Record* const> changed);
  void check_record(const Account& account, const TenantRecord& record) const;
  void try_first_change(const Account& account);
  void store_first_change(const Account& account, const Respond& fail);
  void go_to_next_change(const Account& account);

  check::OwnerThread thread_;
  ledger::RecordMirror& mirror_;
  OnSlowdown on_slowdown_;
  AccountOverlay accounts_;
  std::optional<AccountReload> reload_;
  GrantRegistry grants_{mirror_, accounts_.policy()};
  /// One at a time for each account, so that they do not make each other try again.
  std::map<Account, std::deque<Change>> changes_;
  std::size_t change_count_ = 0;
  std::map<std::string, core::Micros> unstored_uses_;
  bool storing_uses_ = false;
  std::vector<ledger::Record> overtaken_;  ///< To be merged again, since the last try failed.
};

}  // namespace penstock::admin
