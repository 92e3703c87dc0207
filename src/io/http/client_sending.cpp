#include <algorithm>
#include <array>
#include <utility>

#include "io/http/client_connection.hpp"
#include "io/http/proxy.hpp"

namespace penstock::http {
namespace {

// A request is kept for resending in case its connection proves dead, which shows within a round trip.
// A large one is kept only until the server acknowledges some of it.
constexpr std::size_t always_kept = std::size_t{64} << 10;
constexpr std::size_t longest_replay = std::size_t{1} << 20;
constexpr std::size_t max_held_for_tunnel = std::size_t{64} << 10;

/// Servers want a length with these, even of zero.
bool implies_body(std::string_view method) {
  return method == "POST" || method == "PUT" || method == "PATCH";
}

}  // namespace

bool is_idempotent(std::string_view method) {
  constexpr std::array<std::string_view, 6> methods{"GET", "HEAD", "OPTIONS", "PUT", "DELETE", "TRACE"};
  return std::ranges::find(methods, method) != methods.end();
}

void ClientConnection::start(const RequestHead& head, std::optional<std::uint64_t> length,
                             CallObserver& observer, const CallOptions& options) {
  using Mode = BodyWriter::Mode;
  const std::string_view method = head.method;
  call_ = {.observer = &observer,
           .timeout = options.timeout,
           .writer = length ? BodyWriter{Mode::length, *length} : BodyWriter{Mode::chunked},
           .idempotent = is_idempotent(method),
           .is_head = method == "HEAD",
           .websocket = head.websocket,
           .replayable = reused_};

  request_.clear();
  request_.add(method, " ", head.target,
               " HTTP/1.1\r\nHost: ", head.authority.empty() ? client_.authority : head.authority, "\r\n",
               head.headers.wire());
  if (length != std::uint64_t{0} || implies_body(method)) add_length(request_, length);
  if (head.websocket) request_.add(websocket_headers);
  request_.add("\r\n");
  call_.written = request_.size();
  kept_body_.clear();
  if (reused_ && length > always_kept) kept_body_.reserve(std::min<std::uint64_t>(*length, longest_replay));

  if (!reused_) return connect();
  stream_.never_expire();
  send_kept_request();
}

void ClientConnection::start_with(const RequestHead& head, const Body& body, CallObserver& observer,
                                  const CallOptions& options) {
  upload_ = std::make_unique<Upload>(Upload{body.kept()});
  upload_->unsent = text::edited_pieces(upload_->body.original(), upload_->body.edits());
  std::erase(upload_->unsent, std::string_view{});
  std::ranges::reverse(upload_->unsent);
  std::uint64_t length = 0;
  for (const std::string_view piece : upload_->unsent) length += piece.size();
  start(head, length, observer, options);
  continue_upload();
}

void ClientConnection::continue_upload() {
  constexpr std::size_t slice_size = std::size_t{256} << 10;
  for (auto& unsent = upload_->unsent; !unsent.empty();) {
    const std::string_view slice = unsent.back().substr(0, slice_size);
    unsent.back().remove_prefix(slice.size());
    if (unsent.back().empty()) unsent.pop_back();
    if (!write(slice) && !unsent.empty()) return;
  }
  upload_.reset();
  call_.drain_awaited = false;
  end({});
}

void ClientConnection::connect() {
  const ClientOptions& options = client_.options;
  const Url& first_hop = options.proxy ? *options.proxy : client_.origin;
  const std::string& address = client_.origin.socket.empty() ? options.address : client_.origin.socket;
  const net::Destination destination{first_hop.host, first_hop.port, options.proxy ? nullptr : options.tls,
                                     options.connect_timeout, options.proxy ? std::string{} : address};
  retire_at_ = client_.loop.now() + options.max_age;
  stream_ = net::Stream::connect(client_.loop, destination, *this);
  reused_ = call_.replayable = false;
  link_ = options.proxy ? Link::tunnelling : Link::connecting;
  if (!options.proxy) return send_kept_request();
  stream_.write(tunnel_request(*options.proxy, client_.origin));
  stream_.expire_in(options.connect_timeout);
}

void ClientConnection::send_kept_request() {
  stream_.set_write_timeout(call_.timeout);
  stream_.write(request_.view());
  if (!kept_body_.empty()) stream_.write(kept_body_);
  if (call_.drain_awaited) stream_.await_drain();
  if (call_.paused) stream_.pause();
  renew_timeout();
}

void ClientConnection::on_connect() {
  if (link_ == Link::connecting) link_ = Link::ready;
  renew_timeout();
}

bool ClientConnection::send(std::string_view bytes) {
  call_.written += bytes.size();
  if (link_ == Link::tunnelling) {
    kept_body_ += bytes;
    return kept_body_.size() < max_held_for_tunnel;
  }
  const bool has_room = stream_.write(bytes);
  if (call_.replayable && call_.written > always_kept) {
    call_.replayable = kept_body_.size() < longest_replay && stream_.in_flight() >= call_.written;
  }
  if (call_.replayable) kept_body_ += bytes;
  return has_room;
}

bool ClientConnection::write(std::string_view bytes) {
  if (!verify_writable()) return true;
  const auto sink = [this](std::string_view piece) { return send(piece); };
  if (call_.writer.write(sink, bytes)) return true;
  call_.drain_awaited = true;
  return false;
}

void ClientConnection::end(const Headers& trailers) {
  if (!verify_writable()) return;
  const auto sink = [this](std::string_view piece) { return send(piece); };
  call_.writer.end(sink, trailers);
  call_.request_ended = true;
  renew_timeout();
}

void ClientConnection::on_drain() {
  if (call_.observer == nullptr || !std::exchange(call_.drain_awaited, false)) return;
  if (upload_) return continue_upload();
  call_.observer->on_drain();
}

void ClientConnection::renew_timeout() {
  if (link_ != Link::tunnelling && call_.request_ended && !call_.paused) stream_.expire_in(call_.timeout);
}

bool ClientConnection::may_have_arrived() const {
  return call_.arrived_before || call_.response_begun ||
         (link_ == Link::ready && stream_.backlog() < call_.written);
}

}  // namespace penstock::http
