#include "server/admin/admin.hpp"

#include "base/log/peer_problems.hpp"
#include "io/http/url.hpp"
#include "io/http/whole_body.hpp"
#include "server/admin/blocks_api.hpp"
#include "server/admin/budgets.hpp"
#include "server/admin/console.hpp"
#include "server/admin/holds_api.hpp"
#include "server/admin/json.hpp"
#include "server/admin/metrics.hpp"
#include "server/admin/plans_api.hpp"
#include "server/admin/tenants_api.hpp"
#include "server/admin/why.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t max_body_bytes = std::size_t{64} << 10;
constexpr std::chrono::seconds audit_retry_interval{2};

bool is_loopback_host(const std::string& authority) {
  const std::optional<http::Url> url = http::Url::parse("http://" + authority);
  if (!url) return authority.empty();
  const std::optional<ip::Address> address = ip::Address::parse(url->host);
  return address ? address->is_loopback() : url->host == "localhost";
}

/// With no token, being on this machine is the only credential, and any page in a local browser has it.
/// So refuse a page on another origin, and one whose host name resolves to loopback (DNS rebinding).
void refuse_cross_site_request(const http::RequestHead& head) {
  if (!is_loopback_host(head.authority)) {
    throw ApiError{403, "With no token, the admin listener answers only to localhost or a loopback address."};
  }
  const std::string_view site = head.headers.find("Sec-Fetch-Site").value_or("none");
  const std::optional<std::string_view> origin = head.headers.find("Origin");
  const bool is_own_origin =
      !origin || origin == "http://" + head.authority || origin == "https://" + head.authority;
  if (!is_own_origin || (site != "none" && site != "same-origin")) {
    throw ApiError{403, "Another site's page may not call the admin API."};
  }
}

bool has_credentials(const http::Headers& headers) {
  return std::ranges::any_of(policy::credential_headers, [&](auto name) { return headers.contains(name); });
}

Response reload_response(const std::optional<std::string>& failure) {
  json::array errors;
  if (failure) {
    for (std::string_view lines = *failure; !lines.empty();)
      errors.push_back(json_text(text::take_until(lines, '\n')));
  }
  return with_change(
      json_response({{"reloaded", !failure}, {"errors", std::move(errors)}}, failure ? 422 : 200),
      {"reload", "config"});
}

}  // namespace

Admin::Admin(Services services, std::shared_ptr<const policy::Policy> policy, Tokens tokens)
    : services_(std::move(services)),
      audit_(std::make_shared<AuditList>(services_.records, services_.fleet.own().name(),
                                         [&engine = services_.engine] { return engine.now().wall; })) {
  use(std::move(policy), std::move(tokens));
  retry_audit();
}

void Admin::use(std::shared_ptr<const policy::Policy> policy, Tokens tokens) {
  evaluator_.emplace(std::move(policy));
  tokens_ = std::move(tokens);
}

void Admin::retry_audit() {
  audit_timer_.start(audit_retry_interval);
  audit_->catch_up();
}

void Admin::handle(http::Exchange& exchange) {
  http::read_whole_body(exchange, max_body_bytes,
                        [this](http::Exchange& whole, std::string_view body) { serve(whole, body); });
}

void Admin::serve(http::Exchange& exchange, std::string_view body) {
  const http::RequestHead& head = exchange.request();
  const Respond respond = responder(exchange);
  respond_on_error(respond, [&] {
    const ApiRequest request{head.method, head.target, body};
    if (const std::optional<Response> response = public_response(request)) return respond(*response);
    if (!tokens_.full.required()) refuse_cross_site_request(head);

    const auto is_sent = [&](const policy::ListenerToken& token) {
      return token.required() && token.accepts_bearer(head.headers.find("Authorization").value_or(""));
    };
    const bool only_reads = is_sent(tokens_.read_only);
    const bool has_token = only_reads || is_sent(tokens_.full);
    if (!has_token && has_credentials(head.headers) && request.is("GET", usage_path)) {
      const core::Instant now = services_.engine.now();
      const policy::Match& client = evaluator_->identify(
          {head.method, head.target, head.authority, policy::Headers{head.headers}, exchange.peer().address},
          now);
      if (client.by_key)
        return usage_.serve_tenant(std::string{client.tenant}, request, *evaluator_->policy(), now, respond);
    }
    if (tokens_.full.required() && !has_token) {
      log::report(log::PeerProblem::admin_token,
                  "{} called the admin API without the admin token, and was refused",
                  exchange.peer().address.text().view());
      throw ApiError{401, "Send the admin token as Authorization: Bearer TOKEN."};
    }
    if (only_reads && request.method != "GET") throw ApiError{403, "This token may only read."};
    const AuditList::Recording audited =
        audit_->recording(request, exchange.peer().address.to_string(), respond);
    respond_on_error(audited.respond, [&] {
      if (!serve_figures(request, !only_reads, audited.respond))
        serve_operator(request, audited.respond, audited.draft);
    });
  });
}

std::optional<Response> Admin::public_response(const ApiRequest& request) const {
  if (request.is("GET", "/healthz")) return Response{200, "text/plain", "ok\n"};
  if (!request.is("GET", "/readyz")) return console_file(request);
  if (evaluator_->policy()->awaits_tenants) return Response{503, "text/plain", "waiting for the store\n"};
  return services_.fleet.own().process_status().draining ? Response{503, "text/plain", "draining\n"}
                                                         : Response{200, "text/plain", "ready\n"};
}

bool Admin::serve_figures(const ApiRequest& request, bool can_change, const Respond& respond) {
  const AllowanceSources sources{evaluator_->policy(), allowances_, services_.ledger, services_.fleet};
  const OwnFigures& own = services_.fleet.own();
  if (request.is("GET", "/v1/status")) {
    respond(status_response(own.process_status(), own.snapshot(), own.history(), own.refusals({}),
                            *sources.policy, can_change));
  } else if (request.is("GET", "/v1/fleet")) {
    respond(services_.fleet.describe(can_change));
  } else if (request.is("GET", "/v1/refusals")) {
    serve_refusals(services_.fleet, request, respond);
  } else if (request.is("GET", "/v1/why")) {
    serve_why(sources, services_.bans.list(), request, respond);
  } else if (request.is("GET", "/v1/budgets")) {
    serve_budgets(request, sources.policy, services_.ledger, allowances_, own.now(), respond);
  } else if (request.is("GET", "/v1/allowance") || request.is("DELETE", "/v1/allowance")) {
    serve_allowance(sources, request, respond);
  } else {
    return false;
  }
  return true;
}

void Admin::serve_operator(const ApiRequest& request, const Respond& respond, const DraftEntry& draft) {
  const std::shared_ptr<const policy::Policy> policy = evaluator_->policy();
  const core::Instant now = services_.engine.now();
  if (request.is("GET", "/metrics")) {
    return respond(metrics_response(services_.fleet.own().process_status(), services_.telemetry.snapshot(),
                                    services_.telemetry.responses(), services_.alert_counts(), *policy));
  }
  if (request.is("GET", "/v1/audit")) return audit_->serve(request, respond);
  if (request.is("GET", usage_path)) return usage_.serve(request, *policy, now, respond);
  if (request.is("GET", "/v1/calls")) return usage_.serve_calls(request, *policy, now, respond);
  if (request.is("GET", "/v1/plans")) return respond(plans_response(*policy));
  if (request.is("GET", "/v1/holds")) return list_holds(services_.ledger, respond);
  if (request.is("DELETE", "/v1/holds/*")) return release_hold(services_.ledger, request.path[2], respond);
  if (request.is("POST", "/v1/reload")) {
    return services_.reload([respond](const auto& failure) { respond(reload_response(failure)); });
  }
  if (serve_blocks(services_.bans, policy, request, now, respond, draft, allowances_)) return;
  if (!serve_tenants(services_.registry, request, now, respond, draft)) {
    throw ApiError{404, "The admin API has no such call; check the method and the path."};
  }
}

}  // namespace penstock::admin
