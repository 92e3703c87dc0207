#pragma once

#include <memory>

#include "server/admin/allowance_reader.hpp"
#include "server/admin/api_request.hpp"
#include "server/admin/fleet.hpp"

namespace penstock::admin {

/// What a request about allowances needs, for as long as it takes. The references outlive the listener.
struct AllowanceSources {
  std::shared_ptr<const policy::Policy> policy;
  std::weak_ptr<AllowanceReader> reader;
  ledger::Ledger& ledger;
  Fleet& fleet;
};

/// `GET` and `DELETE /v1/allowance`.
void serve_allowance(const AllowanceSources& sources, const ApiRequest& request, const Respond& respond);

/// The subject's allowances, with those that only its refusals show: under a header's value, or at the size
/// of a plan that its token names.
policy::Allowances allowances_with_refusals(const std::shared_ptr<const policy::Policy>& policy,
                                            policy::Subject subject, const telemetry::Refusals& refusals);

/// Throws ApiError while the node does not know the subject's limits, and so gives it 503.
void require_known_limits(const policy::Policy& policy, const policy::Subject& subject);

}  // namespace penstock::admin
