#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/rules/policy.hpp"

namespace penstock::admin {

/// What is kept of a key.
struct KeyRecord {
  /// Identifies the key without revealing it.
  std::string id() const { return sha256.substr(0, 12); }

  std::string sha256;
  std::string ends_with;
  std::string created;
  std::string label{};
  std::optional<std::string> expires{};  ///< A time in UTC.
  std::optional<std::string> models{};   ///< JSON: a list of names.
  std::optional<std::string> limits{};   ///< JSON, as in a config.
  std::optional<std::string> starts_with{};
};

/// A tenant made at run time, or the changes to one in the config. A team's record is the same, with only
/// its limits.
struct TenantRecord {
  /// Throws std::invalid_argument if the text is of another format.
  static TenantRecord read(std::string_view text);
  std::string write() const;

  /// The config's entry, or a new one, with this record laid over it. Throws std::invalid_argument.
  policy::Tenant applied_to(policy::Tenant tenant, const policy::Policy& policy) const;
  policy::Team applied_to(policy::Team changed, const policy::Policy& policy) const;

  /// The tenant was created at run time. If false, the record applies only while the config has the tenant,
  /// so that its keys stop working when its limits are removed.
  bool made_here = false;
  std::optional<std::string> plan{};
  std::optional<std::string> team{};           ///< Empty for none, whatever the config says.
  std::optional<std::string> limits{};         ///< JSON, in place of the tenant's `limits` in the config.
  std::optional<std::string> merged_limits{};  ///< JSON, laid over those.
  std::vector<KeyRecord> keys{};
  std::optional<unsigned> billing_day{};
  std::vector<core::BillingDays::Earlier> earlier_billing_days{};
};

}  // namespace penstock::admin
