#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "server/gateway/context.hpp"
#include "server/gateway/relay.hpp"

namespace penstock::gateway {

/// Reads a request's body into the context's buffer before the relay starts: whole, if admission needs it,
/// or ahead, while the request waits. Most requests need neither.
class BodyIntake {
 public:
  explicit BodyIntake(Context& context) : context_(context) {}

  /// A body that came with its head is at hand between these two calls, made inside the server's handler.
  void enter_handler();
  void leave_handler();

  /// What the body may cost: by its head or, once it is whole, by its size.
  admission::Body kind() const;
  /// Puts the whole body in the buffer. False if it is not at hand.
  bool take_arrived();
  /// Starts to read a body of at most `limit` bytes, or the route's `max_body` if that is less.
  std::optional<admission::Rejection> read_whole(std::size_t limit);
  /// Whether the body is already known to be longer than the route's `max_body`.
  bool exceeds_max_body() const;
  /// Reads on while the request waits, since TCP reports a hang-up only after the bytes before it.
  void read_ahead();

  std::optional<admission::Rejection> on_body(std::string_view bytes);
  /// True if this ends `read_whole`.
  bool on_body_end(const http::Headers& trailers);

  /// Starts `relay` with as much as has come.
  void hand_to(Relay& relay);
  void clear();

 private:
  enum class Mode { unread, reading_whole, reading_ahead, given_up };

  std::optional<std::string_view> whole() const;
  admission::Rejection too_large() const;

  Context& context_;
  Mode mode_ = Mode::unread;
  std::optional<std::string_view> arrived_;
  std::size_t limit_ = 0;
  std::uint64_t received_ = 0;                   ///< As the client sent it, before any inflating.
  std::optional<http::Headers> early_trailers_;  ///< Set once a body that is read ahead has ended.
};

/// For a body that is longer than its route's `max_body`. Logs and counts it.
admission::Rejection over_max_body(const policy::Route& route);
/// For a client that has used up its share of the body budget.
admission::Rejection no_room_for_body();

}  // namespace penstock::gateway
