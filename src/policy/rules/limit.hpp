#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "limits/engine/limit.hpp"
#include "policy/rules/condition.hpp"

namespace penstock::policy {

/// The index of a limit in `Policy::limits`.
using LimitIndex = std::size_t;

/// How many leading bits of an address make one client, where a key holds an address.
struct IpPrefix {
  bool operator==(const IpPrefix&) const = default;

  int v4 = 32;
  int v6 = 64;
};

/// A configured limit: the engine's rule, and whom it counts.
struct Limit : engine::Limit {
  /// Whether a request that got this response status keeps its charge. If not, its final cost is zero.
  bool counts(int status) const {
    return counted_statuses.empty() || std::ranges::find(counted_statuses, status) != counted_statuses.end();
  }

  bool is_keyed_by(Fact::Kind kind) const { return std::ranges::find(key, kind, &Fact::kind) != key.end(); }
  /// Whether it counts tenants, teams or API keys, of which a client cannot invent any number.
  bool counts_accounts() const;

  /// This limit at another size, sharing its allowance. Throws std::invalid_argument.
  Limit resized(std::optional<core::Rate> rate, std::optional<core::Cost> capacity) const;

  LimitIndex index = 0;
  std::vector<Fact> key;  ///< Empty for `global`.
  IpPrefix ip_prefix;
  Conditions conditions;
  std::vector<int> counted_statuses;          ///< If there are any, the limit's charges are holds.
  std::optional<core::Cost> stated_capacity;  ///< Without one, the capacity follows the rate.
  /// How long a key that asks again after using up the limit is banned: the first time, the second, and so
  /// on.
  std::vector<core::Micros> ban;
};

/// A limit that applies to a plan or a tenant, perhaps at a size of its own.
struct AssignedLimit {
  LimitIndex index = 0;
  std::shared_ptr<const Limit> resized;  ///< Null for the limit's own size.
};

/// `key` as a config spells it: `global`, `ip`, `tenant, path`.
std::string describe_key(const std::vector<Fact>& key);

}  // namespace penstock::policy
