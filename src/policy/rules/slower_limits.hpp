#pragma once

#include "limits/engine/expiry_extension.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::policy {

/// How much longer keys must be kept after a reload. A key expires once it has refilled, and that takes
/// longer if `after` lowers its rate, whether in the limit itself or in a plan. slower_accounts.hpp has the
/// same for each tenant and team.
engine::ExpiryExtension expiry_extension_between(const Policy& before, const Policy& after);

/// The slowest size that anyone has of each durable limit. A start compares stored keys with these, since it
/// does not know the config that they were used under.
engine::RulesByAllowance slowest_durable_rules(const Policy& policy);

}  // namespace penstock::policy
