#include "server/gateway/router.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "server/gateway/forwarding.hpp"

namespace penstock::gateway {

/// Owns all that the other thread reads, since the client may leave while it works.
struct Router::Job {
  void run() {
    request.method = head.method;
    request.target = head.target;
    request.host = head.authority;
    request.headers = policy::Headers{head.headers};
    request.body = body.whole();
    evaluator.emplace(policy);
    match = has_provider ? &evaluate_with_model(*evaluator, head, request, body, now, call)
                         : &evaluator->evaluate(request, now);
    const std::string& json = call && call->inflated ? *call->inflated : body.text();
    model_edits = find_model_edits(*match, head, json);
    if (is_provider(match->upstream)) sealed_id = find_sealed_id(head, json);
    // Only a provider is sent the inflated text, and only then does it count against the body budget.
    const bool is_plain = match->status == policy::Status::ok && !is_provider(match->upstream);
    if (call && is_plain && !request.as_unauthenticated) call->inflated.reset();
  }

  std::shared_ptr<const policy::Policy> policy;
  bool has_provider = false;
  http::RequestHead head;
  policy::Request request;
  core::Instant now;
  BodyBuffer body;
  std::optional<ParsedCall> call;
  std::shared_ptr<ParseTurn> turn;
  Done done;  ///< Only for the worker's thread. Empty once the router has stopped.

  std::optional<policy::Evaluator> evaluator;
  const policy::Match* match = nullptr;
  ModelEdits model_edits;
  std::optional<text::Edit> sealed_id;
};

const policy::Match& Router::route() {
  policy::Evaluator& evaluator = context_.config->evaluator();
  policy::Request request = context_.admission.request();
  request.body = context_.body.whole();
  if (!context_.config->has_provider()) return note(evaluator.evaluate(request, context_.arrived));
  if (request.body) context_.sealed_id = find_sealed_id(context_.exchange->request(), context_.body.text());
  return note(evaluate_with_model(evaluator, context_.exchange->request(), request, context_.body,
                                  context_.arrived, context_.call));
}

void Router::await_turn(net::Task on_turn) {
  turn_ = ParseTurn::join(context_.client_id(), context_.worker.loop, std::move(on_turn));
}

void Router::route_in_background(Done done) {
  job_ = std::make_shared<Job>();
  job_->policy = context_.config->evaluator().policy();
  job_->has_provider = context_.config->has_provider();
  job_->head = context_.exchange->request();
  job_->request = context_.admission.request();
  job_->now = context_.arrived;
  job_->body = std::exchange(context_.body, {});
  job_->call = std::exchange(context_.call, {});
  job_->turn = turn_;

  job_->done = std::move(done);
  context_.worker.loop.offload([job = job_.get()] { job->run(); },
                               [this, job = job_] {
                                 if (!job->done) return;
                                 context_.body = std::move(job->body);
                                 context_.call = std::move(job->call);
                                 context_.model_edits = std::move(job->model_edits);
                                 context_.sealed_id = std::move(job->sealed_id);
                                 const Done then = std::exchange(job->done, {});
                                 then(job->match != nullptr ? &note(*job->match) : nullptr);
                               });
}

void Router::stop() {
  if (!turn_) return;
  if (job_) std::exchange(job_, nullptr)->done = nullptr;
  turn_.reset();
}

bool Router::is_for_intercept() const {
  return context_.config->has_provider() &&
         std::ranges::count(context_.worker.intercept.paths, context_.exchange->request().path()) > 0;
}

const policy::Match& Router::note(const policy::Match& found) {
  // The intercept tells a right key from a wrong one even where no route serves its path, so a wrong key
  // must count as a failed sign-in there too.
  const bool is_unserved =
      found.status == policy::Status::not_found || found.status == policy::Status::forbidden;
  const bool is_guess = is_unserved && found.tenant.empty() &&
                        context_.config->policy().limits_key_guesses() && is_for_intercept();
  const policy::Match& match =
      is_guess ? context_.config->evaluator().identify(context_.admission.request(), context_.arrived)
               : found;

  if (match.untrusted_forwarding) note_untrusted_forwarding(context_.exchange->peer().address);
  context_.client = match.client;
  context_.plan = match.plan;
  context_.route = match.route;
  context_.upstream = match.upstream;
  context_.tenant = match.tenant;
  context_.team = match.team;
  context_.exchange->attribution().route = match.route != nullptr ? std::string_view{match.route->label} : "";
  context_.target = match.target;
  if (!match.target.starts_with('/') && match.target != "*") context_.target.insert(0, 1, '/');
  return match;
}

}  // namespace penstock::gateway
