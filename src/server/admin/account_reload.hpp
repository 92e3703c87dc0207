#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/admin/account_overlay.hpp"

namespace penstock::admin {

/// Lays the records over a new config's policy, a few at a time, while the running one goes on changing. The
/// new policy starts with the running one's tenants, so only the accounts that depend on the config cost
/// anything.
class AccountReload {
 public:
  struct Result {
    AccountOverlay accounts;
    engine::ExpiryExtension extension;                       ///< For all that the new config slows.
    std::map<std::string, unsigned> earlier_billing_days{};  ///< Of the tenants whose day it changes.
  };

  AccountReload(const AccountOverlay& running, AccountOverlay::PolicyPointer next,
                const ledger::RecordMirror& mirror);

  /// Call it for each account that changes meanwhile.
  void note_change(const Account& account) { changed_.insert(account); }
  /// Does a little of the work, and returns true if none is left. Throws std::invalid_argument if the new
  /// config rejects a record that now works.
  bool advance();
  /// Call it as soon as `advance` has returned true.
  Result finish() { return std::move(next_); }

 private:
  void visit_next(AccountKind kind);
  bool has_moved_plan(const std::string& tenant) const;
  void carry_over(const Account& account);

  const AccountOverlay& running_;
  const ledger::RecordMirror& mirror_;
  Result next_;
  /// By a plan's place in the running policy: whether the new one has it elsewhere, or not at all.
  std::vector<bool> is_plan_moved_;
  /// Teams come first, since their sizes count for their members. None when both kinds are done.
  std::optional<AccountKind> visiting_ = AccountKind::team;
  std::string visited_to_;
  std::set<Account> changed_;
};

}  // namespace penstock::admin
