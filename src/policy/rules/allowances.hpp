#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "limits/engine/charge.hpp"
#include "policy/rules/policy.hpp"

// Which allowances a tenant, a team, an API key or an address has. It selects limits and writes keys with the
// code that the evaluator uses for a request, so whatever shows an allowance agrees with the gateway.
namespace penstock::policy {

/// Whom a question is about. What is left empty is taken from the tenant's entry, where there is one.
struct Subject {
  std::string_view tenant{};
  std::string_view team{};
  std::string_view key_id{};  ///< Without one, each of the tenant's keys is looked at.
  std::string_view plan{};
  std::optional<ip::Address> address{};
  std::string_view limit{};  ///< Only this limit, whether or not a route or a plan gives it to the subject.
};

struct Allowance {
  engine::Charge charge(core::Cost cost) const {
    return {.limit = limit, .key = key, .cost = cost, .tenant = is_account};
  }

  const Limit* limit = nullptr;  ///< At the subject's size. It lasts as long as the policy.
  std::string key;
  bool is_account = false;  ///< As `engine::Charge::tenant`.
  /// False if the size depends on something that only a request shows. What is used is right even so.
  bool size_is_known = true;
  std::string note{};  ///< A sentence on what is not certain.
};

/// A limit that may apply, under a key or at a size that only a request shows.
struct UnknownAllowance {
  const Limit* limit = nullptr;
  std::string reason;
};

struct Allowances {
  /// Each does nothing if that allowance is already listed.
  void add(Allowance allowance);
  void add_unknown(const Limit& limit, std::string reason);

  std::vector<Allowance> known;
  std::vector<UnknownAllowance> unknown;
};

/// The subject's allowances on any route. For any thread. Throws std::invalid_argument if the subject names a
/// plan or a limit that does not exist.
Allowances allowances_of(const Policy& policy, const Subject& subject);

/// The allowance of `key` under `subject.limit`, at the subject's size. `key` is as in a `Check`. Throws as
/// above.
std::optional<Allowance> allowance_at(const std::shared_ptr<const Policy>& policy, const Subject& subject,
                                      std::string_view key, bool key_is_shown);

/// `api_key`, `tenant`, `team`, `plan`, `address`, `global` or `other`: whose allowance a key is.
std::string_view level_of(std::string_view key);

}  // namespace penstock::policy
