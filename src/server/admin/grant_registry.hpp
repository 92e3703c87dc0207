#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include "limits/ledger/record_mirror.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::admin {

/// An amount added to one key's allowance. Each is a run-time record named by its id, so however often it is
/// sent or put back, it counts once.
struct Grant {
  /// Throws std::invalid_argument if the text is of another format.
  static Grant read(std::string id, std::string_view text);
  std::string write() const;

  std::string id;
  std::string limit;
  /// A limit that is renamed, or keyed by something else, counts spending afresh, and so leaves its grants
  /// too.
  engine::AllowanceId allowance{};
  std::string key;  ///< As a charge has it.
  engine::Unit unit = engine::Unit::requests;
  core::Cost amount;  ///< Negative if it takes credit back.
  core::Micros granted_at{};
  core::Micros until = core::never;
};

/// Keeps a policy's credits equal to the sums of the ledger's grants, on one thread.
class GrantRegistry {
 public:
  using PolicyPointer = std::shared_ptr<const policy::Policy>;
  /// A key, and the limit that it has grants under.
  using Holder = std::pair<std::string, engine::AllowanceId>;
  using ByHolder = std::map<Holder, std::set<const Grant*>>;

  GrantRegistry(ledger::RecordMirror& mirror, PolicyPointer policy);

  const PolicyPointer& policy() const { return policy_; }
  const Grant* find(const std::string& id) const;
  const ByHolder& by_holder() const { return by_holder_; }

  /// Throws std::invalid_argument if `next` lacks a balance that is in force and has grants.
  void require_balances_in(const policy::Policy& next) const;
  /// For a reload. `next` must already have every credit.
  void adopt(PolicyPointer next);

  /// Loads what any node has granted.
  void refresh(ledger::Reply<bool> reply) { mirror_.refresh(std::move(reply)); }
  /// Stores the grant unless its id is taken. If it was stored, it is in force here when the reply comes.
  /// `also` is stored in the same write.
  void add(const Grant& grant, ledger::RecordChange also, ledger::Reply<ledger::ChangeResult> reply);
  /// Takes out of the credits what has lapsed. Call it now and then.
  void sweep();

 private:
  /// A limit, with its name.
  using Balance = std::pair<engine::AllowanceId, std::string>;

  void load(std::span<const ledger::Record* const> changed);
  policy::Credit credit_of(const Holder& holder) const;
  static bool is_in(const policy::Policy& policy, const Balance& balance);
  void warn_if_stranded(const Balance& balance) const;

  ledger::RecordMirror& mirror_;
  PolicyPointer policy_;
  std::unordered_map<std::string, Grant> grants_;
  ByHolder by_holder_;
  std::set<std::pair<core::Micros, Holder>> lapsing_;
  std::set<Balance> balances_;  ///< Those under which a grant that never lapses has been seen.
};

}  // namespace penstock::admin
