#pragma once

#include "server/admin/tenant_registry.hpp"

namespace penstock::admin {

/// Serves a request under `/v1/tenants`, `/v1/teams` or `/v1/grants`. Returns false if it is none of them.
bool serve_tenants(TenantRegistry& registry, const ApiRequest& request, core::Instant now,
                   const Respond& respond, const DraftEntry& draft);

}  // namespace penstock::admin
