#include "server/gateway/transaction.hpp"

#include <utility>

#include "base/check/contain.hpp"
#include "server/responses/cors.hpp"
#include "server/responses/identity_headers.hpp"

namespace penstock::gateway {
namespace {

/// Whether the route leaves `buffer` to Penstock, and its upstream would lose a body that came in chunks.
bool upstream_needs_length(const Context& context) {
  const policy::Route* route = context.route;
  return route != nullptr && route->upstream && !route->buffer.has_value() &&
         context.config->client_of(*route).chunks().needs_length();
}

}  // namespace

Transaction::Transaction(WorkerState& worker, std::function<void(Transaction&)> on_free)
    : context_(worker, *this), on_free_(std::move(on_free)), relay_(context_, [this] {
        phase_ = Phase::over;
        if (is_running_) return;  // It ended as it started, and `run` still needs the transaction.
        if (!context_.metering || !context_.metering->await_usage([this] { finish(); })) finish();
      }) {}

template <class First>
void Transaction::run(First first) {
  is_running_ = true;
  const bool worked = check::contain("admitting a request", [&] {
    for (Next next = first(); next;) next = perform(*next);
  });
  is_running_ = false;
  intake_.leave_handler();
  if (!worked) return fail();
  if (phase_ == Phase::over) finish();
}

void Transaction::begin(http::Exchange& exchange, std::shared_ptr<WorkerConfig> config) {
  check::invariant(phase_ == Phase::idle, "a transaction serves one request at a time");
  phase_ = Phase::admitting;
  context_.exchange = &exchange;
  context_.config = std::move(config);
  context_.arrived = context_.worker.engine.now();
  exchange.observe(*this);
  run([this] { return start(); });
}

Transaction::Next Transaction::start() {
  http::Exchange& exchange = *context_.exchange;
  WorkerConfig& config = *context_.config;
  if (config.policy().trusts(exchange.peer().address)) responses::adopt_request_id(exchange);
  if (const auto& cors = config.policy().cors;
      cors && responses::is_preflight(exchange.request().method, exchange.request().headers)) {
    context_.client = config.evaluator().identify(request_of(exchange), context_.arrived).client;
    if (const auto refusal = responses::check_preflight(*cors, exchange.request())) {
      context_.reject({403, std::string{*refusal}});
    } else {
      context_.reply({.status = 204, .headers = responses::preflight_headers(*cors, exchange.request())});
    }
    return end();
  }
  intake_.enter_handler();
  return context_.admission.start({context_.config, &config.evaluator()}, request_of(exchange),
                                  intake_.kind(), context_.arrived);
}

Transaction::Next Transaction::perform(Action action) {
  switch (action) {
    case Action::route:
      return route();
    case Action::route_later:
      return route_later();
    case Action::read_body:
      return read_body();
    case Action::size:
      return size();
    case Action::await_store:
      return std::nullopt;
    case Action::wait:
      intake_.read_ahead();
      return std::nullopt;
    case Action::admit:
      return admit();
    case Action::refuse:
      context_.refuse();
      break;
    case Action::reject:
      context_.reject(context_.admission.rejection());
      break;
    case Action::drop:
      break;
  }
  return end();
}

Transaction::Next Transaction::route() {
  admission::Admission& admission = context_.admission;
  if (admission.stage() == admission::Stage::route && router_.is_for_intercept() &&
      context_.worker.intercept.take(*context_.exchange, admission.evaluator())) {
    context_.exchange = nullptr;
    return end();
  }
  if (!router_.has_turn()) return admission.on_routed(router_.route());

  router_.route_in_background([this](const policy::Match* match) {
    if (match == nullptr) return fail();
    run([&] { return context_.admission.on_routed(*match); });
  });
  return std::nullopt;
}

Transaction::Next Transaction::route_later() {
  if (!retry_) {
    retry_ = std::make_unique<net::Timer>(context_.worker.loop,
                                          [this] { run([this] { return context_.admission.on_retry(); }); });
  }
  retry_->start(admission::retry_delay);
  return std::nullopt;
}

Transaction::Next Transaction::read_body() {
  if (intake_.take_arrived()) return end_body();
  const bool may_be_metered =
      context_.upstream != nullptr ? is_provider(context_.upstream) : context_.config->has_provider();
  // A route that states its own bound may buffer as much as a call to a provider.
  const policy::Route* route = context_.route;
  const bool states_bound =
      route != nullptr && route->buffer.value_or(false) && route->max_body != policy::Route::any_size;
  const bool is_for_length = !context_.exchange->request().content_length && upstream_needs_length(context_);
  auto rejection = intake_.read_whole(
      may_be_metered || states_bound || is_for_length ? BodyBuffer::max_metered : BodyBuffer::max_plain);
  return rejection ? Next{context_.admission.on_failed(std::move(*rejection))} : std::nullopt;
}

void Transaction::on_body(std::string_view bytes) {
  run([&] {
    auto rejection = intake_.on_body(bytes);
    return rejection ? Next{context_.admission.on_failed(std::move(*rejection))} : std::nullopt;
  });
}

void Transaction::on_body_end(const http::Headers& trailers) {
  run([&] { return intake_.on_body_end(trailers) ? end_body() : std::nullopt; });
}

Transaction::Next Transaction::end_body() {
  if (intake_.kind() != admission::Body::large)
    return context_.admission.on_body_read(admission::Body::small);
  router_.await_turn(
      [this] { run([this] { return context_.admission.on_body_read(admission::Body::large); }); });
  return std::nullopt;
}

Transaction::Next Transaction::size() {
  admission::Admission& admission = context_.admission;
  router_.stop();
  if (context_.upstream == nullptr) return admission.on_failed({404, "This path's route has no upstream."});
  if (!admission.permit() && intake_.exceeds_max_body())
    return admission.on_failed(over_max_body(*context_.route));
  if (!context_.exchange->request().content_length && !context_.body.whole() &&
      (context_.route->buffer.value_or(false) || upstream_needs_length(context_)))
    return admission.on_body_needed();
  if (!is_provider(context_.upstream)) {
    context_.metering.reset();
    return admission.on_sized();
  }
  if (!context_.metering) context_.metering = std::make_unique<Metering>(context_);
  if (context_.metering->needs_body() && !context_.body.whole()) return admission.on_body_needed();
  if (admission.permit()) {
    context_.metering->skip_full_fallbacks(admission.permit().verdict(), admission.match());
  } else if (auto rejection = context_.metering->hold(admission.match())) {
    return admission.on_failed(std::move(*rejection));
  } else if (context_.call && context_.call->reachable && context_.call->reachable->has_fallback_charges()) {
    return admission.on_peek_needed();
  }
  return admission.on_sized(&context_.metering->usage());
}

Transaction::Next Transaction::admit() {
  if (context_.metering && context_.metering->endpoint() == llm::Endpoint::model_list) {
    phase_ = Phase::listing_models;
    listing_ = std::make_unique<ModelListing>(
        context_, [this](Reply list) { run([&] { return send_list(std::move(list)); }); });
  } else {
    phase_ = Phase::relaying;
    intake_.hand_to(relay_);
  }
  return std::nullopt;
}

// The listing is kept until a slow client has taken the list, so that it stays within the bound on memory.
Transaction::Next Transaction::send_list(Reply list) {
  context_.describe(list.headers);
  context_.status = list.status;
  context_.bytes_sent = list.body.size();
  context_.exchange->begin(
      {.status = list.status, .headers = std::move(list.headers), .content_length = list.body.size()});
  return context_.exchange->write(list.body) ? end_list() : std::nullopt;
}

Transaction::Next Transaction::end_list() {
  context_.release_exchange().end();
  return end();
}

void Transaction::on_drain() {
  run([this] { return end_list(); });
}

void Transaction::on_action(Action action) {
  run([action] { return action; });
}

void Transaction::on_cancel() {
  run([this] {
    router_.stop();
    retry_.reset();
    const Next next = phase_ == Phase::admitting ? context_.admission.on_client_left() : end();
    context_.release_exchange();
    return next;
  });
}

Transaction::Next Transaction::end() {
  phase_ = Phase::over;
  return std::nullopt;
}

void Transaction::fail() {
  if (context_.exchange != nullptr) context_.fail();
  cut();
}

void Transaction::cut() {
  if (context_.metering) context_.metering->forgo_usage();
  if (phase_ == Phase::relaying) return relay_.cut();
  if (context_.exchange != nullptr) context_.release_exchange().abort();
  finish();
}

void Transaction::finish() {
  phase_ = Phase::idle;
  router_.stop();
  intake_.clear();
  retry_.reset();
  listing_.reset();
  context_.clear();
  on_free_(*this);
}

}  // namespace penstock::gateway
