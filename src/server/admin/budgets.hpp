#pragma once

#include <memory>

#include "server/admin/allowance_reader.hpp"
#include "server/admin/api_request.hpp"

namespace penstock::admin {

/// `GET /v1/budgets`: this month's spenders, the biggest first, and then the tenants that have a budget and
/// have spent nothing. Each comes with its dollar limits.
void serve_budgets(const ApiRequest& request, const std::shared_ptr<const policy::Policy>& policy,
                   ledger::Ledger& ledger, std::weak_ptr<AllowanceReader> reader, core::Micros wall,
                   const Respond& respond);

}  // namespace penstock::admin
