#pragma once

#include "server/admin/allowances.hpp"
#include "server/bans/list.hpp"

namespace penstock::admin {

/// `GET /v1/why`: what has refused a tenant, a team, an address or a request lately, and what it has left.
void serve_why(const AllowanceSources& sources, bans::List& bans, const ApiRequest& request,
               const Respond& respond);
/// `GET /v1/refusals`: what the fleet is refusing now, and has refused lately.
void serve_refusals(Fleet& fleet, const ApiRequest& request, const Respond& respond);

}  // namespace penstock::admin
