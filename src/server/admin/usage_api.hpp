#pragma once

#include <string>

#include "policy/rules/evaluator.hpp"
#include "server/admin/api_request.hpp"
#include "server/admin/reads_in_flight.hpp"

namespace penstock::admin {

/// `GET /v1/usage` and `GET /v1/calls`, for one thread.
class UsageApi {
 public:
  explicit UsageApi(ledger::Ledger& ledger) : ledger_(ledger) {}

  void serve(const ApiRequest& request, const policy::Policy& policy, core::Instant now,
             const Respond& respond);
  void serve_calls(const ApiRequest& request, const policy::Policy& policy, core::Instant now,
                   const Respond& respond);
  /// As `serve` for a tenant, who sees its own usage alone, in smaller reports and fewer at once.
  void serve_tenant(const std::string& tenant, const ApiRequest& request, const policy::Policy& policy,
                    core::Instant now, const Respond& respond);

 private:
  /// A report is in flight from its request until its client has taken it. `tenant` is empty for an operator.
  ReadsInFlight::Slot take_slot(const std::string& tenant);

  ledger::Ledger& ledger_;
  ReadsInFlight reports_{"usage"};
};

inline constexpr std::string_view usage_path = "/v1/usage";

}  // namespace penstock::admin
