#include "server/gateway/relay.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "base/check/contain.hpp"
#include "base/log/peer_problems.hpp"
#include "server/gateway/body_intake.hpp"
#include "server/gateway/forwarding.hpp"
#include "server/gateway/header_rules.hpp"
#include "server/responses/problem.hpp"

namespace penstock::gateway {
namespace {

constexpr std::chrono::hours tunnel_idle_timeout{1};
/// How long a `count` limit waits for the status of a request whose client has left.
constexpr std::chrono::seconds status_timeout{5};
/// WSGI servers and others read a chunked body as empty, so one within these bounds is sent with its length.
constexpr std::size_t longest_collected_body = std::size_t{64} << 10;
constexpr std::chrono::milliseconds collect_timeout{500};
/// The bounds until an upstream has shown that it reads chunks. A stall of `collect_timeout` still ends it.
constexpr std::size_t longest_cautious_body = std::size_t{1} << 20;
constexpr std::chrono::seconds cautious_collect_timeout{5};
/// A status that no `count` lists, for a request that the upstream never received.
constexpr int no_status = 0;

std::string_view explain_to_client(http::Failure::Cause cause) {
  using enum http::Failure::Cause;
  switch (cause) {
    case unreachable:
      return "The upstream could not be reached.";
    case tls:
      return "No secure connection to the upstream could be made.";
    case timeout:
      return "The upstream did not respond in time.";
    case closed:
      return "The upstream closed the connection without a response.";
    case internal:
      return "Penstock failed while it was handling this request.";
    default:
      return "The upstream's response was not valid HTTP.";
  }
}

std::string_view cause_for(http::Failure::Cause cause) {
  if (cause == http::Failure::Cause::internal) return telemetry::cause::internal;
  return cause == http::Failure::Cause::timeout ? telemetry::cause::upstream_timeout
                                                : telemetry::cause::upstream_error;
}

std::string_view cause_for(const upstream::Refusal& refusal) {
  return refusal.cause == upstream::Refusal::Cause::overloaded ? telemetry::cause::shed
                                                               : telemetry::cause::queue;
}

int status_for(http::Failure::Cause cause) {
  if (cause == http::Failure::Cause::internal) return 500;
  return cause == http::Failure::Cause::timeout ? 504 : 502;
}

}  // namespace

Relay::Relay(Context& context, net::Task on_done) : context_(context), on_done_(std::move(on_done)) {}

void Relay::start(std::optional<std::string_view> body) {
  const engine::Verdict* verdict = context_.verdict();
  must_settle_ = context_.metering ||
                 (verdict != nullptr && std::ranges::any_of(verdict->charges, &engine::Charge::must_settle));
  responding_ = read_last_ = false;
  received_ = 0;
  body_was_parsed_ = context_.body.whole().has_value();
  context_.exchange->observe(client_side_);
  collecting_ =
      !body && context_.config->client_of(*context_.route).wants_whole_body(context_.exchange->request());
  if (!body && !context_.exchange->request().content_length && !context_.upstream->is_provider()) {
    collecting_ = true;
    collect_timer_ = std::make_unique<net::Timer>(context_.worker.loop, [this] {
      check::contain("sending a request", [this] { stream_collected(); }, [this] { cut(); });
    });
    collect_timer_->start(collect_timeout);
    collect_until_.reset();
    if (!context_.route->buffer.has_value() &&
        !context_.config->client_of(*context_.route).chunks().reads_chunks())
      collect_until_ = context_.worker.loop.now() + cautious_collect_timeout;
  }
  if (!collecting_) return send(body);
  context_.exchange->read_body();
}

void Relay::send(std::optional<std::string_view> body) {
  http::RequestHead& head = context_.worker.outbound;
  write_outbound_head(context_, head);
  if (context_.metering) {
    context_.metering->admitted(head);
    if (context_.body.whole()) body = context_.body.whole();
  }
  UpstreamClient& client = context_.config->client_of(*context_.route);
  const http::Body whole = context_.body.whole() ? context_.body.share() : http::Body{body.value_or("")};
  call_ = &client.call(context_, head, body ? &whole : nullptr, *this);
  if (!whole.original().empty() && body_.empty() && client.may_need_body_again(context_)) {
    if (whole.original().size() > BodyBuffer::unbudgeted) {
      long_body_ = whole.kept();
    } else {
      body_ = whole.original();
    }
  }
  context_.body.drop_text();
  uploading_ = !body;
  sent_all_ = body.has_value();
  if (uploading_) context_.exchange->read_body();
}

void Relay::stream_collected() {
  if (!context_.route->buffer.has_value()) {
    log::report(log::PeerProblem::chunked_body,
                "an upload to the route {} went upstream in chunks, which some WSGI "
                "applications read as empty; give the route buffer: true, or buffer: false if its upstream "
                "reads chunks",
                context_.route->label);
  }
  collecting_ = false;
  collect_timer_->stop();
  const std::string collected = std::exchange(context_.body.text(), {});
  send(std::nullopt);
  if (!collected.empty()) pass_body(collected);
}

void Relay::start_midway(const std::string& read, const std::optional<http::Headers>& trailers) {
  start(std::nullopt);
  received_ = read.size();
  if (received_ > context_.route->max_body) return refuse_long_body();
  if (!read.empty()) pass_body(read);
  if (trailers) client_side_.on_body_end(*trailers);
}

void Relay::ClientSide::on_body(std::string_view bytes) {
  relay_.received_ += bytes.size();
  if (relay_.received_ > relay_.context_.route->max_body) return relay_.refuse_long_body();
  relay_.pass_body(bytes);
}

bool Relay::collect(std::string_view bytes) {
  const std::size_t longest = collect_until_ ? longest_cautious_body : longest_collected_body;
  if (context_.body.text().size() + bytes.size() > longest) return false;
  if (collect_until_) {
    if (context_.worker.loop.now() > *collect_until_) return false;
    collect_timer_->start(collect_timeout);
  }
  return context_.body.append(context_.client_id(), bytes);
}

void Relay::pass_body(std::string_view bytes) {
  if (collecting_ && collect_timer_) {
    if (collect(bytes)) return;
    stream_collected();
  }
  if (collecting_) body_ += bytes;
  if (call_ != nullptr && !call_->write(bytes)) context_.exchange->pause_body();
}

void Relay::refuse_long_body() {
  const admission::Rejection rejection = over_max_body(*context_.route);
  context_.set_cause(rejection.cause);
  if (responding_) return cut();
  const bool may_have_arrived = call_ != nullptr && call_->may_have_arrived();
  if (call_ != nullptr) std::exchange(call_, nullptr)->cancel();
  context_.status = rejection.status;
  count_status(rejection.status);
  settle(may_have_arrived);
  context_.reject(rejection);
  finish();
}

void Relay::ClientSide::on_body_end(const http::Headers& trailers) {
  // Only a chunked body can carry trailers.
  if (relay_.collecting_ && relay_.collect_timer_ && !trailers.empty()) relay_.stream_collected();
  if (relay_.collecting_ && relay_.collect_timer_) relay_.context_.body.finish();
  relay_.collect_timer_.reset();
  if (std::exchange(relay_.collecting_, false))
    return relay_.send(relay_.context_.body.whole().value_or(relay_.body_));
  relay_.sent_all_ = true;
  if (relay_.call_ == nullptr) return;
  http::Headers passed = trailers;
  remove_proxy_headers(relay_.context_.config->policy(), passed);
  remove_ruled_headers(relay_.context_.upstream->headers, passed);
  relay_.call_->end(passed);
}

void Relay::on_drain() {
  if (uploading_ && context_.exchange != nullptr) context_.exchange->read_body();
}

void Relay::on_interim_response(const http::ResponseHead& head) {
  if (context_.exchange == nullptr) return;
  // Only a provider's final head and its body are searched for its key, so no other headers pass.
  context_.exchange->send_interim_response(context_.metering ? http::ResponseHead{.status = head.status}
                                                             : head);
}

void Relay::on_head(http::ResponseHead& head) {
  if (context_.paced && context_.paced->refusal()) {
    context_.set_cause(cause_for(*context_.paced->refusal()));
    // The queue's own response has a provider's shape, and is charged for as a provider's error would be.
    if (!context_.metering) return turn_away(*context_.paced->refusal());
  } else {
    context_.set_cause(telemetry::cause::upstream);
    context_.time_upstream();
    context_.config->client_of(*context_.route).note_response(head);
  }
  responding_ = true;
  context_.body.clear();
  long_body_.reset();
  unread_ = head.content_length;
  context_.status = head.status;
  count_status(head.status);
  if (context_.metering) context_.metering->on_head(head);
  if (context_.exchange == nullptr) {
    if (only_keeps_slot_ && !unread_) read_on_without_client();
    return;
  }
  if (head.status > 200 && head.status < 400) rewrite_location(context_, head.headers);
  context_.describe(head.headers);
  context_.exchange->begin(head);
}

void Relay::turn_away(const upstream::Refusal& refusal) {
  const bool is_shed = refusal.cause == upstream::Refusal::Cause::overloaded;
  Reply reply = responses::problem(is_shed ? 503 : 429, upstream::explain(refusal.cause));
  if (refusal.retry_after != core::never)
    reply.headers.set("Retry-After", std::to_string(core::seconds_up(refusal.retry_after)));
  std::exchange(call_, nullptr)->cancel();
  count_status(reply.status);
  if (is_shed && !body_was_parsed_ && context_.permit()) context_.permit().cancel();
  settle(false);
  if (context_.exchange != nullptr) context_.reply(std::move(reply));
  finish();
}

void Relay::on_body(std::string_view bytes) {
  if (unread_) *unread_ -= bytes.size();
  read_last_ = unread_ == std::uint64_t{0};
  const auto passed = context_.metering ? context_.metering->on_body(bytes, read_last_) : bytes;
  if (context_.exchange == nullptr) {
    if (!read_last_ && time_to_read_on() == core::Micros{}) cut();
    return;
  }
  context_.bytes_sent += passed.size();
  if (read_last_ && must_settle_) {
    tail_ = passed;
  } else if (!context_.exchange->write(passed) && !read_last_) {
    call_->pause();
  }
}

void Relay::ClientSide::on_drain() {
  if (relay_.call_ != nullptr) relay_.call_->resume();
}

void Relay::on_end(const http::Headers& trailers) {
  call_ = nullptr;
  check::contain("ending a response", [&] { settle_and_end(trailers); }, [this] { cut(); });
}

void Relay::settle_and_end(const http::Headers& trailers) {
  if (context_.metering && !read_last_) {
    const auto passed = context_.metering->on_body({}, true);
    context_.bytes_sent += passed.size();
    tail_ = passed;
  }
  if (settle(true) == engine::Completion::pending && context_.exchange != nullptr) {
    trailers_ = trailers;
  } else {
    end_response(trailers);
  }
}

void Relay::on_settled() {
  if (trailers_) end_response(*trailers_);
}

void Relay::end_response(const http::Headers& trailers) {
  if (context_.exchange != nullptr) {
    if (!tail_.empty()) context_.exchange->write(tail_);
    const http::Headers none;
    context_.release_exchange().end(context_.metering ? none : trailers);
  }
  finish();
}

void Relay::on_failure(const http::Failure& failure) {
  call_ = nullptr;
  check::contain("reporting an upstream's failure", [&] { end_with(failure); }, [this] { cut(); });
}

void Relay::end_with(const http::Failure& failure) {
  context_.config->client_of(*context_.route).report(failure);
  if (responding_) {
    context_.set_cause(cause_for(failure.cause));
    return cut();
  }
  if (try_another_server(failure)) return;
  context_.time_upstream();
  const int status = status_for(failure.cause);
  context_.status = status;
  count_status(status);
  settle(failure.may_have_arrived);
  if (context_.exchange != nullptr)
    context_.reject({.status = status,
                     .detail = std::string{explain_to_client(failure.cause)},
                     .cause = cause_for(failure.cause)});
  finish();
}

bool Relay::try_another_server(const http::Failure& failure) {
  UpstreamClient& client = context_.config->client_of(*context_.route);
  if (context_.exchange == nullptr || !client.has_another_server(context_, failure)) return false;
  http::RequestHead& head = context_.worker.outbound;
  write_outbound_head(context_, head);
  const std::string_view body = long_body_ ? long_body_->original() : std::string_view{body_};
  call_ = &client.call_another_server(context_, failure, head, body, *this);
  return true;
}

void Relay::on_upgrade(http::ResponseHead& head, net::Stream stream) {
  call_ = nullptr;
  if (context_.exchange == nullptr) return cut();
  context_.set_cause(telemetry::cause::upstream);
  context_.time_upstream();
  context_.status = head.status;
  count_status(head.status);
  context_.describe(head.headers);
  tunnel_ = std::make_unique<http::Tunnel>(context_.release_exchange().upgrade(head.headers),
                                           std::move(stream), tunnel_idle_timeout, [this] { cut(); });
}

void Relay::ClientSide::on_cancel() {
  relay_.context_.release_exchange();
  relay_.read_on_without_client();
}

/// A server goes on working for a client that has left, so its slot, or a limit's, is not yet free.
bool Relay::must_keep_slot() const {
  if (!sent_all_ || responding_) return false;
  const auto is_slot = [](const engine::Charge& charge) {
    return charge.limit->rule.algorithm == core::Algorithm::concurrency && !charge.limit->shadow;
  };
  return context_.server_call.awaits_response() ||
         (context_.permit() && std::ranges::any_of(context_.permit().verdict().charges, is_slot));
}

/// How long the response is still worth reading, for its usage or its status, when the client has left.
core::Micros Relay::time_to_read_on() const {
  const auto counts_statuses = [](const engine::Charge& charge) {
    return !policy::limit_of(charge).counted_statuses.empty();
  };
  const bool needs_status = sent_all_ && !responding_ && context_.permit() &&
                            std::ranges::any_of(context_.permit().verdict().charges, counts_statuses);
  return std::max(needs_status ? core::Micros{status_timeout} : core::Micros{},
                  context_.metering ? context_.metering->read_on() : core::Micros{});
}

void Relay::read_on_without_client() {
  const bool worth_reading = call_ != nullptr && call_->may_have_arrived();
  core::Micros wait = worth_reading ? time_to_read_on() : core::Micros{};
  only_keeps_slot_ = worth_reading && wait < upstream::abandoned_timeout && must_keep_slot();
  if (only_keeps_slot_) wait = upstream::abandoned_timeout;
  if (wait == core::Micros{}) return cut();
  call_->resume();
  if (wait == core::never) return;
  read_on_ = std::make_unique<net::Timer>(context_.worker.loop, [this] { cut(); });
  read_on_->start(wait);
}

void Relay::cut() {
  const bool may_have_arrived = call_ == nullptr ? !collecting_ : call_->may_have_arrived();
  if (call_ != nullptr) std::exchange(call_, nullptr)->cancel();
  if (!may_have_arrived) count_status(no_status);
  settle(may_have_arrived);
  if (!responding_) context_.set_cause(telemetry::cause::internal);
  if (context_.exchange != nullptr) context_.release_exchange().abort();
  finish();
}

void Relay::count_status(int status) {
  if (must_settle_ && context_.permit()) policy::waive_uncounted(context_.permit(), status);
}

engine::Completion Relay::settle(bool may_have_arrived) {
  if (!must_settle_) return engine::Completion::done;
  return context_.metering ? context_.metering->settle(may_have_arrived) : context_.permit().settle();
}

void Relay::finish() {
  constexpr std::size_t kept_for_reuse = 8 << 10;
  if (must_settle_) {
    if (tail_.capacity() > kept_for_reuse) std::string{}.swap(tail_);
    tail_.clear();
    trailers_.reset();
  }
  if (body_.capacity() > kept_for_reuse) std::string{}.swap(body_);
  body_.clear();
  long_body_.reset();
  collecting_ = only_keeps_slot_ = false;
  collect_timer_.reset();
  read_on_.reset();
  tunnel_.reset();
  on_done_();
}

}  // namespace penstock::gateway
