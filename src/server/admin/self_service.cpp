#include "server/admin/self_service.hpp"

#include <stdexcept>
#include <utility>
#include <vector>

#include "server/admin/allowance_view.hpp"
#include "server/admin/json.hpp"

namespace penstock::admin {
namespace {

constexpr int max_allowance_reads_per_tenant = 8;

/// A tenant is not shown shadow limits, nor those that it shares with other clients, which would reveal what
/// they spend.
bool is_shown_to_tenant(const policy::Limit& limit) {
  using Kind = policy::Fact::Kind;
  return !limit.shadow && (limit.is_keyed_by(Kind::tenant) || limit.is_keyed_by(Kind::caller) ||
                           limit.is_keyed_by(Kind::team) || limit.is_keyed_by(Kind::api_key));
}

}  // namespace

bool SelfService::intercept(http::Exchange& exchange, const policy::Request& request,
                            policy::Evaluator& evaluator, core::Instant now) {
  if (request.method != "GET") return false;
  const policy::Match& routed = evaluator.evaluate(request, now);
  if (routed.upstream != nullptr && !routed.upstream->is_provider()) return false;
  const policy::Match& client = evaluator.identify(request, now);
  if (client.status != policy::Status::ok || client.tenant.empty()) return false;

  const Respond respond = responder(exchange);
  respond_on_error(respond, [&] {
    const ApiRequest asked{"GET", request.target};
    if (asked.is("GET", usage_path))
      return usage_.serve_tenant(std::string{client.tenant}, asked, *evaluator.policy(), now, respond);
    if (!asked.query.empty()) throw std::invalid_argument{"A tenant's own allowances take no parameters."};
    serve_allowances(client, evaluator.policy(), respond);
  });
  return true;
}

void SelfService::serve_allowances(const policy::Match& client,
                                   const std::shared_ptr<const policy::Policy>& policy,
                                   const Respond& respond) {
  if (policy->awaits_tenants) throw ApiError{503, "This node has not yet read the tenants from its store."};
  policy::Allowances found = policy::allowances_of(
      *policy, {.tenant = client.tenant,
                .team = client.team,
                .key_id = client.key_id,
                .plan = client.plan != nullptr ? std::string_view{client.plan->name} : ""});
  const auto is_hidden = [](const auto& each) { return !is_shown_to_tenant(*each.limit); };
  std::erase_if(found.known, is_hidden);
  std::erase_if(found.unknown, is_hidden);

  const auto slot = allowance_reads_.take_slot(std::string{client.tenant}, max_allowance_reads_per_tenant);
  reader_.read(policy, std::move(found), [slot, respond](const Readings& readings) {
    respond(readings.store_failed ? problem(503, "The store is unavailable.")
                                  : json_response(json_allowances(readings)));
  });
}

}  // namespace penstock::admin
