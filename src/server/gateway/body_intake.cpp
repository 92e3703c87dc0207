#include "server/gateway/body_intake.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log/peer_problems.hpp"

namespace penstock::gateway {
namespace {

/// A longer body is parsed off the worker's thread, after a check of the client's request limits.
constexpr std::size_t longest_small_body = std::size_t{256} << 10;

}  // namespace

admission::Rejection over_max_body(const policy::Route& route) {
  log::report(log::PeerProblem::body_size, "a request to the route {} was refused: its body is over max_body",
              route.label);
  return {413, fmt::format("A body on this route may be {} bytes at most.", route.max_body)};
}

admission::Rejection no_room_for_body() {
  log::report(log::PeerProblem::body_size,
              "a request was refused: its client's share of the memory for whole bodies is in use");
  return {503, "Too many large requests from this client are in progress. Retry when some have ended."};
}

void BodyIntake::enter_handler() {
  arrived_ = context_.exchange->request().has_body() ? context_.exchange->arrived_body() : std::string_view{};
}

void BodyIntake::leave_handler() {
  if (arrived_ && !arrived_->empty()) arrived_.reset();
}

std::optional<std::string_view> BodyIntake::whole() const {
  return context_.body.whole() ? context_.body.whole() : arrived_;
}

admission::Body BodyIntake::kind() const {
  const http::RequestHead& head = context_.exchange->request();
  if (!head.has_body()) return admission::Body::none;
  const std::optional<std::uint64_t> length = whole() ? whole()->size() : head.content_length;
  const bool is_small = length && *length <= longest_small_body && !head.headers.contains("content-encoding");
  return is_small ? admission::Body::small : admission::Body::large;
}

bool BodyIntake::exceeds_max_body() const {
  const std::uint64_t known =
      context_.exchange->request().content_length.value_or(arrived_ ? arrived_->size() : received_);
  return known > context_.route->max_body;
}

bool BodyIntake::take_arrived() {
  if (!arrived_) return false;
  context_.body.assign(*arrived_);
  received_ = arrived_->size();
  return true;
}

std::optional<admission::Rejection> BodyIntake::read_whole(std::size_t limit) {
  limit_ = context_.route != nullptr ? std::min<std::uint64_t>(limit, context_.route->max_body) : limit;
  const auto length = context_.exchange->request().content_length.value_or(0);
  if (length > limit_) return too_large();
  mode_ = Mode::reading_whole;
  context_.body.expect(length);
  context_.exchange->read_body();
  return std::nullopt;
}

void BodyIntake::read_ahead() {
  if (mode_ != Mode::unread || whole() || !context_.body.may_read_ahead()) return;
  mode_ = Mode::reading_ahead;
  context_.exchange->read_body();
}

std::optional<admission::Rejection> BodyIntake::on_body(std::string_view bytes) {
  BodyBuffer& body = context_.body;
  received_ += bytes.size();
  if (mode_ == Mode::reading_ahead) {
    body.append_ahead(context_.client_id(), bytes);
    if (!body.may_read_ahead() || exceeds_max_body()) context_.exchange->pause_body();
  }
  if (mode_ != Mode::reading_whole) return std::nullopt;

  const bool fits = body.text().size() + bytes.size() <= limit_;
  if (fits && body.append(context_.client_id(), bytes)) return std::nullopt;
  mode_ = Mode::given_up;
  return fits ? no_room_for_body() : too_large();
}

bool BodyIntake::on_body_end(const http::Headers& trailers) {
  if (mode_ == Mode::reading_ahead) early_trailers_ = trailers;
  if (mode_ != Mode::reading_whole) return false;
  context_.body.finish();
  return true;
}

void BodyIntake::hand_to(Relay& relay) {
  if (mode_ != Mode::reading_ahead) return relay.start(whole());
  relay.start_midway(std::exchange(context_.body.text(), {}), early_trailers_);
}

void BodyIntake::clear() {
  mode_ = Mode::unread;
  received_ = 0;
  early_trailers_.reset();
}

admission::Rejection BodyIntake::too_large() const {
  if (context_.route != nullptr && limit_ == context_.route->max_body) return over_max_body(*context_.route);
  log::report(log::PeerProblem::body_size,
              "a request was refused: its route needs the whole body at once, and it is over {} MB",
              limit_ >> 20);
  return {413,
          fmt::format("This route needs the whole body at once, so it may be {} MB at most.", limit_ >> 20)};
}

}  // namespace penstock::gateway
