#pragma once

#include <memory>

#include "policy/rules/policy.hpp"
#include "server/admin/allowance_reader.hpp"
#include "server/admin/api_request.hpp"
#include "server/bans/records.hpp"

namespace penstock::admin {

/// Serves `/v1/blocks`, which lists and lifts bans too. False if the request is for another call.
/// Without a `reader`, lifting a ban does not refill its limit.
bool serve_blocks(bans::Records& records, const std::shared_ptr<const policy::Policy>& policy,
                  const ApiRequest& request, core::Instant now, const Respond& respond,
                  const DraftEntry& draft, const std::weak_ptr<AllowanceReader>& reader = {});

}  // namespace penstock::admin
