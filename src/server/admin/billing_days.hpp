#pragma once

#include <map>
#include <string>

#include "server/admin/tenant_registry.hpp"

// A new billing day takes effect when the present window ends. So that every node, now or after a restart,
// finds the same windows, a tenant's record lists its recent days and when each was changed.
namespace penstock::admin {

/// Notes that `tenant`, as it is in force, is given another day now. Throws ApiError after too many changes.
void note_billing_change(const policy::Tenant& tenant, core::Micros now, TenantRecord& record);

/// After a reload: notes the day that each of these tenants had before the new config changed it.
void note_billing_changes(const std::map<std::string, unsigned>& changed, core::Micros now,
                          TenantRegistry& registry);

}  // namespace penstock::admin
