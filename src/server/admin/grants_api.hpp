#pragma once

#include "server/admin/api_request.hpp"
#include "server/admin/grant_registry.hpp"

namespace penstock::admin {

/// `POST` and `GET /v1/grants`. False if the request is neither.
bool serve_grants(GrantRegistry& registry, const ApiRequest& request, core::Instant now,
                  const Respond& respond, const DraftEntry& draft);

}  // namespace penstock::admin
