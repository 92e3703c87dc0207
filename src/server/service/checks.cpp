#include "server/service/checks.hpp"

#include <stdexcept>
#include <string>

#include "io/http/pending_response.hpp"
#include "server/admission/admission.hpp"
#include "server/responses/json.hpp"
#include "server/responses/problem.hpp"
#include "server/service/awaited_exchange.hpp"
#include "server/service/check_bans.hpp"
#include "server/service/respond.hpp"

namespace penstock::service {
namespace {

void respond_barred(http::Exchange& exchange, const bans::Refusal& refusal) {
  responses::Text body;
  responses::begin_problem(body, refusal.status(), http::reason_phrase(refusal.status()), refusal.detail());
  body << ",";
  write_barred_members(body, refusal);
  body << "}\n";
  http::Headers headers{{"Content-Type", responses::problem_type}};
  responses::set_retry_after(headers, refusal.retry_after);
  exchange.attribution().cause = admission::cause_of(refusal.kind);
  exchange.respond(refusal.status(), headers, body.view());
}

}  // namespace

const policy::Match& match_for(ServiceContext& context, const policy::Check& check, const Costs& costs) {
  const policy::Match& match = context.evaluator().check(check);
  if (match.status == policy::Status::unavailable) throw CheckUnavailable{std::string{match.problem}};
  if (match.status != policy::Status::ok) throw std::invalid_argument(std::string{match.problem});
  costs.apply_to(match.charges);
  return match;
}

void Checks::check(http::Exchange& exchange, std::string_view body) {
  const CheckBody parsed = reader_.read_check(body);
  const policy::Match& match = match_for(context_, parsed.check, parsed.costs);
  const std::span<engine::Charge> charges = match.charges;
  if (const auto refusal = find_barred_key(context_, charges, {&match.client, 1}))
    return respond_barred(exchange, *refusal);
  for (engine::Charge& charge : charges) charge.hold = parsed.hold.has_value();
  when_decided(
      context_, exchange,
      context_.acquire(charges, {.max_wait = parsed.wait, .serve_delay = false, .pin = context_.pin()}),
      [this, hold = parsed.hold](http::Exchange& client, std::unique_ptr<PendingCheck>& pending) {
        const engine::Verdict& verdict = pending->permit.verdict();
        ban_spent_keys(context_, verdict);
        if (hold && verdict.allowed) return respond_with_hold(client, pending, *hold + verdict.delay);
        respond(client, verdict);
      });
}

void Checks::settle(http::Exchange& exchange, std::string_view body) {
  end_hold(exchange, reader_.read_settlement(body));
}

void Checks::release(http::Exchange& exchange, std::string_view body) {
  end_hold(exchange, reader_.read_release(body));
}

void Checks::respond_with_hold(http::Exchange& exchange, std::unique_ptr<PendingCheck>& pending,
                               core::Micros lifetime) {
  if (!holds_.can_share()) {
    engine::Permit& permit = pending->permit;
    return respond_once_kept(exchange, permit, holds_.keep(pending, lifetime));
  }
  holds_.share(std::move(pending), lifetime,
               [this, response = std::make_shared<http::PendingResponse>(exchange)](
                   engine::Permit& permit, const std::optional<std::string>& id) {
                 if (http::Exchange* client = response->take()) return respond_once_kept(*client, permit, id);
                 // The client has left, so no one else will ever know the id.
                 if (!id) return permit.cancel();
                 Costs nothing;
                 nothing.set_all(Costs::Amount::of(0));
                 holds_.settle(*id, nothing, [](const Holds::Result& /*result*/) {});
               });
}

void Checks::respond_once_kept(http::Exchange& exchange, engine::Permit& permit,
                               const std::optional<std::string>& id) {
  if (id) return respond(exchange, permit.verdict(), *id);
  permit.cancel();
  respond_problem(exchange, 503, "Too many holds are open: settle or release some");
}

void Checks::respond(http::Exchange& exchange, const engine::Verdict& verdict, std::string_view hold) {
  responses::Text body;
  if (verdict.allowed) {
    responses::write_decision_members(body << "{", verdict);
    if (!hold.empty()) body << R"(,"hold":")" << hold << "\"";
    body << "}\n";
  } else {
    responses::write_problem(body, verdict);
  }
  headers_.clear();
  headers_.add_unchecked("Content-Type", verdict.allowed ? json_type : responses::problem_type);
  responses::add_verdict_headers(headers_, verdict, context_.policy().headers);
  exchange.attribution().cause = telemetry::cause::of(verdict);
  exchange.respond(responses::status_of(verdict), headers_, body.view());
}

void Checks::end_hold(http::Exchange& exchange, const SettlementBody& settlement) {
  auto pending = std::make_shared<http::PendingResponse>(exchange);
  holds_.settle(settlement.hold, settlement.costs, [pending](const Holds::Result& result) {
    http::Exchange* client = pending->take();
    if (client == nullptr) return;
    if (result.problem.empty()) return client->respond(result.status, {}, {});
    if (result.status == 503) client->attribution().cause = telemetry::cause::store;
    respond_problem(*client, result.status, result.problem);
  });
}

}  // namespace penstock::service
