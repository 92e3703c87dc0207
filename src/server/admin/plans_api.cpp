#include "server/admin/plans_api.hpp"

#include <utility>

#include "server/admin/json.hpp"

namespace penstock::admin {

Response plans_response(const policy::Policy& policy) {
  json::array plans;
  for (const policy::Plan& plan : policy.plans) {
    json::array limits;
    for (const auto& [index, resized] : plan.limits)
      limits.push_back(json_limit(resized ? *resized : policy.limits[index]));
    plans.push_back({{"plan", json_text(plan.name)}, {"limits", std::move(limits)}});
  }
  return json_response({{"plans", std::move(plans)}});
}

}  // namespace penstock::admin
