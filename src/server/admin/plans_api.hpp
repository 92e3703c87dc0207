#pragma once

#include "policy/rules/policy.hpp"
#include "server/admin/api_request.hpp"

namespace penstock::admin {

/// `GET /v1/plans`: each plan's name and limits, in the config's order.
Response plans_response(const policy::Policy& policy);

}  // namespace penstock::admin
