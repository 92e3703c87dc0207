#include "server/service/forward_auth.hpp"

#include <memory>
#include <string>
#include <utility>

#include "base/check/contain.hpp"
#include "base/log/log.hpp"
#include "base/log/peer_problems.hpp"
#include "server/responses/cors.hpp"
#include "server/responses/json.hpp"
#include "server/responses/problem.hpp"
#include "server/service/respond.hpp"

namespace penstock::service {
namespace {

using admission::Action;
using Dialect = ForwardAuth::Dialect;

constexpr std::string_view envoy_prefix = "/v1/auth/envoy";

/// The request that the proxy asks about; none if it does not say.
std::optional<policy::Request> described_request(const http::Exchange& exchange, Dialect dialect) {
  const http::RequestHead& head = exchange.request();
  policy::Request request{.headers = policy::Headers{head.headers}, .peer = exchange.peer().address};
  request.peer_is_proxy = true;
  if (dialect == Dialect::envoy) {
    request.method = head.method;
    request.host = head.authority;
    request.target = std::string_view{head.target}.substr(envoy_prefix.size());
    return request;
  }
  if (dialect == Dialect::ingress_nginx) {
    if (head.headers.count("X-Original-Method") != 1 || head.headers.count("X-Original-URL") != 1)
      return std::nullopt;
    request.method = *head.headers.find("X-Original-Method");
    const std::string_view url = *head.headers.find("X-Original-URL");
    const auto scheme_end = url.find("://");
    const auto path = scheme_end == std::string_view::npos ? scheme_end : url.find('/', scheme_end + 3);
    if (path == std::string_view::npos) return std::nullopt;
    request.host = url.substr(0, path).substr(scheme_end + 3);
    request.target = url.substr(path);
    return request;
  }
  for (const auto& [name, part] : {std::pair{"X-Forwarded-Method", &request.method},
                                   {"X-Forwarded-Host", &request.host},
                                   {"X-Forwarded-Uri", &request.target}}) {
    if (head.headers.count(name) != 1) return std::nullopt;
    *part = *head.headers.find(name);
  }
  return request;
}

/// What the match's limits must know that a proxy never tells; empty if there is nothing.
std::string_view unseen_need(const policy::Match& match) {
  for (const engine::Charge& charge : match.charges) {
    if (charge.limit->shadow) continue;
    if (charge.limit->rule.algorithm == core::Algorithm::concurrency) return "the end of the request";
    if (!policy::limit_of(charge).counted_statuses.empty()) return "the response's status";
    const bool metered =
        match.upstream != nullptr ? match.upstream->is_provider() : charge.cost == core::Cost{};
    if (metered && charge.limit->unit != engine::Unit::requests) return "what the call used";
  }
  return {};
}

}  // namespace

/// Carries out the actions of one request's admission, and then goes back to the pool.
class ForwardAuth::Subrequest final : http::ExchangeObserver, admission::Admission::Listener {
 public:
  explicit Subrequest(ForwardAuth& owner)
      : owner_(owner), admission_(owner.context_.engine(), owner.context_.bans(), *this) {}

  void begin(http::Exchange& exchange, Dialect dialect, const policy::Request& request) {
    exchange_ = &exchange;
    dialect_ = dialect;
    exchange.observe(*this);
    run([&] {
      return admission_.start(owner_.context_.shared_evaluator(), request, admission::Body::unreadable,
                              owner_.context_.now());
    });
  }

 private:
  /// Carries out actions, starting with the one that `first` returns, until the request waits or is over.
  template <class First>
  void run(First first) {
    check::contain(
        "serving forward auth",
        [&] {
          for (std::optional<Action> next = first(); next;) next = perform(*next);
        },
        [&] {
          if (exchange_ != nullptr) std::exchange(exchange_, nullptr)->fail();
        });
    if (exchange_ == nullptr) finish();
  }

  std::optional<Action> perform(Action action) {
    switch (action) {
      case Action::route:
        return route();
      case Action::route_later:
        retry_ = std::make_unique<net::Timer>(owner_.loop_,
                                              [this] { run([this] { return admission_.on_retry(); }); });
        retry_->start(admission::retry_delay);
        return std::nullopt;
      case Action::read_body:
        return admission_.on_failed(owner_.unenforceable("the request's body"));
      case Action::size:
        return size();
      case Action::await_store:
      case Action::wait:
        return std::nullopt;
      case Action::refuse:
        note_refusal(responses::status_of(*admission_.verdict()),
                     telemetry::cause::of(*admission_.verdict()));
        [[fallthrough]];
      case Action::admit:
        owner_.respond(*exchange_, dialect_, admission_.verdict(), {tenant_, plan_, team_});
        break;
      case Action::reject:
        note_refusal(admission_.rejection().status, admission_.rejection().cause);
        owner_.reject(*exchange_, dialect_, admission_.rejection());
        break;
      case Action::drop:
        break;
    }
    exchange_ = nullptr;
    return std::nullopt;
  }

  Action route() {
    const policy::Match& match = admission_.evaluator().evaluate(admission_.request(), owner_.context_.now());
    exchange_->attribution().route = match.route != nullptr ? std::string_view{match.route->label} : "";
    client_ = match.client;
    tenant_ = match.tenant;
    plan_ = match.plan != nullptr ? std::string_view{match.plan->name} : "";
    team_ = match.team;
    return admission_.on_routed(match);
  }

  void note_refusal(int status, std::string_view cause) const {
    telemetry::RefusalLog* log = owner_.context_.refusals();
    if (log == nullptr) return;
    telemetry::RefusalLog::Response response{exchange_->id(),
                                             status,
                                             cause.empty() ? telemetry::cause::of(status) : cause,
                                             admission_.verdict(),
                                             {},
                                             client_,
                                             tenant_,
                                             team_,
                                             plan_};
    if (const admission::Sender* sender = admission_.unrouted_sender())
      response = {response.id, status, response.cause, nullptr, {}, sender->address, sender->tenant};
    log->add(response, owner_.context_.now().wall);
  }

  Action size() {
    const policy::Match& match = admission_.match();
    if (const std::string_view need = unseen_need(match); !need.empty()) {
      return admission_.on_failed(owner_.unenforceable(need));
    }
    // The upstream's response is never seen, so a shadow limit has nothing to hold its charge for.
    for (engine::Charge& charge : match.charges) charge.hold = false;
    return admission_.on_sized();
  }

  void finish() {
    retry_.reset();
    admission_.reset();
    owner_.subrequests_.give_back(*this);
  }

  void on_action(Action action) override {
    run([action] { return action; });
  }
  void on_cancel() override {
    exchange_ = nullptr;
    run([this] { return admission_.on_client_left(); });
  }
  bool is_waiting() const override { return admission_.stage() == admission::Stage::wait; }

  ForwardAuth& owner_;
  admission::Admission admission_;
  http::Exchange* exchange_ = nullptr;  ///< Null once the request is over.
  Dialect dialect_ = Dialect::forwarded;
  ip::Address client_;
  std::string tenant_;
  std::string_view plan_;
  std::string team_;
  std::unique_ptr<net::Timer> retry_;
};

ForwardAuth::ForwardAuth(net::Loop& loop, ServiceContext& context) : loop_(loop), context_(context) {}

ForwardAuth::~ForwardAuth() = default;

std::optional<Dialect> ForwardAuth::dialect_at(std::string_view path) {
  if (path == "/v1/auth") return Dialect::forwarded;
  if (path == "/v1/auth/nginx") return Dialect::nginx;
  if (path == "/v1/auth/ingress-nginx") return Dialect::ingress_nginx;
  if (path.starts_with(envoy_prefix) && path.substr(envoy_prefix.size()).starts_with('/'))
    return Dialect::envoy;
  return std::nullopt;
}

void ForwardAuth::handle(http::Exchange& exchange, Dialect dialect) {
  if (!check_listener_token(exchange, context_.token())) {
    return reject(exchange, dialect, {403, "The proxy must send the listener's token as Penstock-Token"});
  }
  responses::adopt_request_id(exchange);
  const std::optional<policy::Request> request = described_request(exchange, dialect);
  if (!request) {
    const char* need =
        dialect == Dialect::ingress_nginx
            ? "The proxy must send one X-Original-Method and X-Original-URL"
            : "The proxy must send one X-Forwarded-Method, X-Forwarded-Host and X-Forwarded-Uri";
    log::report(log::PeerProblem::forward_auth,
                "forward auth refused {}. {}; ingress-nginx asks at /v1/auth/ingress-nginx",
                exchange.peer().address.text().view(), need);
    return reject(exchange, dialect, {400, need});
  }
  if (context_.policy().client_address.header.empty() &&
      !exchange.request().headers.contains("X-Forwarded-For")) {
    log::report(log::PeerProblem::client_address,
                "the proxy {} asks forward auth with no X-Forwarded-For, so all its clients count as one",
                exchange.peer().address.text().view());
  }
  if (context_.policy().cors && responses::is_preflight(request->method, exchange.request().headers))
    return answer_preflight(exchange, dialect, *request);
  subrequests_.take(*this).begin(exchange, dialect, *request);
}

// It is a 403, since proxies can be set to let a request through on a server error.
admission::Rejection ForwardAuth::unenforceable(std::string_view need) {
  const std::string cause = fmt::format("its route needs {}, which forward auth cannot see", need);
  log::count(log::PeerProblem::forward_auth);
  if (const core::Micros now = context_.now().steady; now >= next_warning_) {
    next_warning_ = now + std::chrono::minutes{1};
    log::warning("a request was refused because {}: send that route through the gateway, or use /v1/check",
                 cause);
  }
  return {403, "This request cannot be limited: " + cause};
}

// Only a refusal's headers reach the browser, so the application has to answer a preflight that passes. As in
// the gateway, it needs no credentials and costs nothing.
void ForwardAuth::answer_preflight(http::Exchange& exchange, Dialect dialect,
                                   const policy::Request& request) {
  if (const auto refusal = responses::check_preflight(*context_.policy().cors, exchange.request()))
    return reject(exchange, dialect, {403, std::string{*refusal}});
  const policy::Match& match = context_.evaluator().evaluate(request, context_.now());
  if (match.status == policy::Status::forbidden || match.status == policy::Status::bad_request)
    return reject(exchange, dialect, {static_cast<int>(match.status), std::string{match.problem}});
  respond(exchange, dialect, nullptr, {});
}

void ForwardAuth::send_refusal(http::Exchange& exchange, Dialect dialect, int status, http::Headers& headers,
                               std::string_view problem) {
  if (const auto& cors = context_.policy().cors)
    responses::add_cors_headers(*cors, exchange.request(), headers);
  if (dialect != Dialect::nginx && dialect != Dialect::ingress_nginx)
    return exchange.respond(status, headers, problem);
  headers.remove("Content-Type");
  headers.add_unchecked("Penstock-Status", std::to_string(status));
  exchange.respond(status == 401 ? 401 : 403, headers, {});
}

void ForwardAuth::reject(http::Exchange& exchange, Dialect dialect, const admission::Rejection& rejection) {
  // A request whose limits conflict must not pass a proxy that lets requests through on a server error.
  const int status = rejection.status == 500 ? 403 : rejection.status;
  exchange.attribution().cause = rejection.cause;
  responses::Reply reply = responses::problem(status, rejection.detail);
  responses::set_retry_after(reply.headers, rejection.retry_after);
  send_refusal(exchange, dialect, status, reply.headers, reply.body);
}

void ForwardAuth::respond(http::Exchange& exchange, Dialect dialect, const engine::Verdict* verdict,
                          const responses::Caller& caller) {
  headers_.clear();
  if (verdict != nullptr) responses::add_verdict_headers(headers_, *verdict, context_.policy().headers);
  if (verdict == nullptr || verdict->allowed) {
    // Some proxies replace a client's own copy only with a header that the response has.
    responses::add_caller_headers(headers_, caller, responses::IfEmpty::send);
    return exchange.respond(200, headers_, {});
  }
  exchange.attribution().cause = telemetry::cause::of(*verdict);
  responses::Text problem;
  responses::write_problem(problem, *verdict);
  headers_.add_unchecked("Content-Type", responses::problem_type);
  send_refusal(exchange, dialect, responses::status_of(*verdict), headers_, problem.view());
}

}  // namespace penstock::service
