#pragma once

#include <map>
#include <memory>
#include <string>

#include "policy/rules/evaluator.hpp"
#include "server/admin/api_request.hpp"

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
  /// Counts a report as under way, from its request until its client has taken it, for as long as it is kept.
  using Slot = std::shared_ptr<void>;

  /// `tenant` is empty for an operator. Throws `ApiError` if it has too many.
  Slot take_slot(const std::string& tenant);

  ledger::Ledger& ledger_;
  std::shared_ptr<std::map<std::string, int>> under_way_ = std::make_shared<std::map<std::string, int>>();
};

inline constexpr std::string_view usage_path = "/v1/usage";

}  // namespace penstock::admin
