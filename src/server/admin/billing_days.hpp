#pragma once

#include "server/admin/tenant_registry.hpp"

// A new billing day takes effect when the present window ends. So that every node, now or after a restart,
// finds the same windows, a tenant's record lists its recent days and when each was changed.
namespace penstock::admin {

/// Notes that `tenant`, as it is in force, is given another day now. Throws ApiError after too many changes.
void note_billing_change(const policy::Tenant& tenant, core::Micros now, TenantRecord& record);

/// After a reload: notes each day that the new config has changed.
void note_billing_changes(const policy::Policy& before, core::Micros now, TenantRegistry& registry);

}  // namespace penstock::admin
