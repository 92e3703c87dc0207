#include "server/admission/admission.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/check/invariant.hpp"

namespace penstock::admission {

Action Admission::start(std::shared_ptr<policy::Evaluator> evaluator, const policy::Request& request,
                        Body body, core::Instant now) {
  expect(Stage::idle);
  stage_ = Stage::blocked;
  evaluator_ = std::move(evaluator);
  request_ = request;
  arrived_ = now;
  body_ = body;
  body_is_read_ = false;
  if (bans_.has_addresses() && address_is_barred()) return enter(Stage::decided, Action::reject);

  stage_ = Stage::identify;
  // A right key is first routed as if it were wrong, so that a client that has guessed too often gets the
  // same refusal for both and learns nothing.
  request_.as_unauthenticated =
      evaluator_->policy()->limits_key_guesses() && evaluator_->identify(request_, now).by_key;
  return request_.as_unauthenticated ? enter(Stage::lock_out, Action::route) : pass_lock_out();
}

Action Admission::on_routed(const policy::Match& match) {
  if (stage_ == Stage::lock_out) return check_lock_out(match);
  expect(Stage::route);
  if (match.status == policy::Status::needs_body) return prepare_body();
  if (match.keys_pending) return Action::route_later;
  if (match.status == policy::Status::ok) {
    match_ = &match;
    return enter(Stage::size, Action::size);
  }
  Rejection rejection{static_cast<int>(match.status), std::string{match.problem}};
  if (match.status == policy::Status::unavailable) rejection.cause = telemetry::cause::not_ready;
  if (match.status != policy::Status::unauthorized) return on_failed(std::move(rejection));

  rejection_ = std::move(rejection);
  after_penalty_ = Action::reject;
  return ask_store(Stage::penalty, match.charges, {});
}

Action Admission::on_retry() {
  expect(Stage::route);
  return Action::route;
}

Action Admission::check_lock_out(const policy::Match& match) {
  const bool route_is_open = match.route != nullptr && !match.route->auth;
  if (match.status == policy::Status::needs_body && !route_is_open && body_ != Body::unreadable) {
    return enter(Stage::read_body, Action::read_body);
  }
  if (match.status != policy::Status::unauthorized) return pass_lock_out();
  return ask_store(Stage::lock_out, match.charges, {.intent = engine::Intent::peek, .reports_refusal = true});
}

Action Admission::pass_lock_out() {
  request_.as_unauthenticated = false;
  // Any earlier, the response would tell a client that is locked out that it has guessed a right key.
  if (bans_.has_tenants() && tenant_is_barred()) return enter(Stage::decided, Action::reject);
  return body_is_read_ ? prepare_body() : enter(Stage::route, Action::route);
}

Action Admission::on_body_needed() {
  expect(Stage::size);
  return prepare_body();
}

Action Admission::on_peek_needed() {
  expect(Stage::size);
  return ask_store(Stage::size, match_->charges, {.intent = engine::Intent::peek});
}

// A large body is checked before it is read, and again before it is parsed: the client's other requests
// may have used up a limit meanwhile.
Action Admission::prepare_body() {
  if (body_ != Body::large) return pass_pre_check();
  const policy::KnownCharges known = evaluator_->charges_before_body(request_, arrived_);
  longest_wait_ = known.longest_wait;
  return ask_store(Stage::pre_check, known.charges,
                   {.intent = engine::Intent::peek, .reports_refusal = longest_wait_ == core::Micros{}});
}

Action Admission::pass_pre_check() {
  return body_is_read_ ? enter(Stage::route, Action::route) : enter(Stage::read_body, Action::read_body);
}

Action Admission::on_body_read(Body body) {
  expect(Stage::read_body);
  body_ = body;
  body_is_read_ = true;
  return request_.as_unauthenticated ? enter(Stage::lock_out, Action::route) : prepare_body();
}

Action Admission::on_sized(const engine::Usage* usage) {
  expect(Stage::size);
  if (permit_) permit_ = {};
  // A body that came with its head is at hand only until the server's handler returns, so only a request
  // with no body gains from a deferred decision.
  return ask_store(Stage::charge, match_->charges,
                   {.max_wait = match_->route->wait,
                    .max_wait_for_holds = usage != nullptr ? match_->route->wait_for_holds : core::Micros{},
                    .may_defer = body_ == Body::none || body_ == Body::unreadable,
                    .usage = usage});
}

Action Admission::on_failed(Rejection rejection) {
  check::invariant(stage_ != Stage::idle && stage_ < Stage::charge && !permit_,
                   "a front end fails a request only while it is acting on it");
  // A large body is paid for whatever the status, or a client could fill its share of the body budget and
  // then have any number of bodies inflated for a free 503.
  const bool owes = owes_for_body() || (body_is_read_ && rejection.status < 500);
  rejection_ = std::move(rejection);
  after_penalty_ = Action::reject;
  return owes ? charge_one_request() : enter(Stage::decided, Action::reject);
}

Action Admission::on_client_left() {
  check::invariant(stage_ != Stage::idle && stage_ != Stage::decided, "a decided request hears no events");
  after_penalty_ = Action::drop;
  if (stage_ == Stage::penalty) return Action::await_store;
  const bool owes = owes_for_body() && stage_ != Stage::pre_check;
  permit_ = {};
  return owes ? charge_one_request() : enter(Stage::decided, Action::drop);
}

Action Admission::refuse() {
  if (!owes_for_body() || permit_.verdict().unavailable) return refuse_or_ban();
  refused_ = std::move(permit_);
  after_penalty_ = Action::refuse;
  return charge_one_request();
}

// Without this, a client could make the server parse bodies for ever, as long as each one then failed.
Action Admission::charge_one_request() {
  const int status = after_penalty_ == Action::reject ? rejection_->status : 0;
  const auto charges = evaluator_->charges_before_body(request_, arrived_).charges;
  const auto uncounted = std::ranges::remove_if(
      charges, [&](const engine::Charge& charge) { return !policy::limit_of(charge).counts(status); });
  return ask_store(Stage::penalty, {charges.begin(), uncounted.begin()}, {.serve_delay = false});
}

Action Admission::end_penalty() {
  if (after_penalty_ == Action::refuse) permit_ = std::move(refused_);
  const bool over_limit = after_penalty_ == Action::reject && permit_ && !permit_.verdict().allowed;
  return over_limit || after_penalty_ == Action::refuse ? refuse_or_ban()
                                                        : enter(Stage::decided, after_penalty_);
}

Action Admission::ask_store(Stage stage, std::span<const engine::Charge> charges,
                            engine::AcquireOptions options) {
  stage_ = stage;
  if (charges.empty() && options.usage == nullptr) return read_permit();
  options.pin = evaluator_;
  try {
    permit_ = engine_.acquire(charges, std::move(options), *this);
  } catch (const std::invalid_argument& error) {
    rejection_ = Rejection{500, error.what()};
    return enter(Stage::decided, Action::reject);
  }
  return read_permit();
}

Action Admission::read_permit() {
  if (permit_ && permit_.pending()) {
    if (!permit_.waiting()) return Action::await_store;
    return stage_ == Stage::penalty ? Action::await_store : enter(Stage::wait, Action::wait);
  }
  const bool allowed = !permit_ || permit_.verdict().allowed;
  switch (stage_) {
    case Stage::lock_out:
      if (!allowed) return refuse_or_ban();
      permit_ = {};
      return pass_lock_out();
    case Stage::pre_check:
      if (!allowed && permit_.verdict().retry_after > longest_wait_) return refuse_or_ban();
      permit_ = {};
      return pass_pre_check();
    case Stage::size:
      return Action::size;
    case Stage::penalty:
      return end_penalty();
    default:
      return allowed ? enter(Stage::decided, Action::admit) : refuse();
  }
}

void Admission::reset() {
  stage_ = Stage::idle;
  permit_ = {};
  refused_ = {};
  rejection_.reset();
  unrouted_sender_.reset();
  evaluator_.reset();
}

Action Admission::enter(Stage stage, Action action) {
  stage_ = stage;
  return action;
}

void Admission::expect(Stage stage) const {
  check::invariant(stage_ == stage, "an admission gets the event that its last action asked for");
}

}  // namespace penstock::admission
