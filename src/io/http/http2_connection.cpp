#include "io/http/http2_connection.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace penstock::http {
namespace {

constexpr std::uint32_t max_streams = 128;
/// Streams' own windows bound what is buffered, so a paused stream never starves the others.
constexpr std::int32_t connection_window = 16 << 20;
/// A client may abandon a thousand streams at once, and a hundred a second after that.
constexpr net::Millis cost_of_reset{10};
constexpr net::Millis reset_allowance = 1000 * cost_of_reset;
constexpr net::Millis drain_grace_http2{200};

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

Http2Connection& connection_of(void* user_data) {
  return *static_cast<Http2Connection*>(user_data);
}

/// Runs the body of a callback and gives its result. An exception must not pass through nghttp2.
template <class Body>
int callback_result(Body body, int on_exception = NGHTTP2_ERR_CALLBACK_FAILURE) {
  return check::contain("reading HTTP/2 frames", body) ? 0 : on_exception;
}

}  // namespace

void serve_http2(ServerState& server, net::Stream stream) {
  server.add(std::make_shared<Http2Connection>(server, std::move(stream)));
}

const nghttp2_session_callbacks* Http2Connection::callbacks() {
  static const nghttp2_session_callbacks* const shared = [] {
    nghttp2_session_callbacks* made = nullptr;
    if (nghttp2_session_callbacks_new(&made) != 0) throw std::bad_alloc{};
    nghttp2_session_callbacks_set_on_begin_headers_callback(made, [](nghttp2_session*,
                                                                     const nghttp2_frame* frame, void* self) {
      Http2Connection& connection = connection_of(self);
      const auto begin = [&] {
        if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) connection.on_stream_begin(frame->hd.stream_id);
      };
      const int result = callback_result(begin, NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE);  // Resets the stream.
      connection.unfinished_head_ = connection.find(frame->hd.stream_id);
      connection.unfinished_size_ = 0;
      return result;
    });
    nghttp2_session_callbacks_set_on_header_callback(
        made,
        [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
           const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* self) -> int {
          const bool within_bound = connection_of(self).on_header(
              frame->hd.stream_id, as_text(name, name_size), as_text(value, value_size));
          return within_bound ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        made, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          return callback_result([&] { connection_of(self).on_frame(*frame); });
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        made, [](nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t* bytes, std::size_t size,
                 void* self) {
          return callback_result([&] { connection_of(self).on_stream_data(id, as_text(bytes, size)); });
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        made, [](nghttp2_session*, std::int32_t id, std::uint32_t, void* self) {
          return callback_result([&] { connection_of(self).on_stream_close(id); });
        });
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(
        made, [](nghttp2_session*, const nghttp2_frame*, int error, void* self) {
          return callback_result(
              [&] { report_malformed(connection_of(self).stream_.peer(), nghttp2_strerror(error)); });
        });
    return made;
  }();
  return shared;
}

Http2Connection::Http2Connection(ServerState& server, net::Stream stream)
    : server_{server},
      stream_{std::move(stream)},
      serve_and_send_{server.loop, [this] { serve_and_send(); }},
      drain_deadline_{server.loop, [this] { refuse_new_streams(); }} {
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc{};
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_no_http_messaging(options, server.options.ignores_authority ? 1 : 0);
  nghttp2_option_set_max_send_header_block_length(options, 2 * largest_head);
  nghttp2_session* session = nullptr;
  const int error = nghttp2_session_server_new2(&session, callbacks(), this, options);
  nghttp2_option_del(options);
  if (error != 0) throw std::bad_alloc{};
  session_.reset(session);

  const std::array<nghttp2_settings_entry, 3> settings{
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, largest_head},
       {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}}};
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, connection_window);

  stream_.observe(*this);
  stream_.expire_in(server.options.idle_timeout);
  stream_.resume();
}

Http2Exchange* Http2Connection::find(std::int32_t stream_id) const {
  return static_cast<Http2Exchange*>(nghttp2_session_get_stream_user_data(session_.get(), stream_id));
}

void Http2Connection::on_stream_begin(std::int32_t stream_id) {
  Http2Exchange& exchange = *exchanges_.emplace_back(server_.http2_exchanges.take());
  if (exchanges_.size() == 1) stream_.never_expire();
  exchange.slot_ = exchanges_.size() - 1;
  exchange.start(*this, stream_id);
  nghttp2_session_set_stream_user_data(session_.get(), stream_id, &exchange);
}

bool Http2Connection::on_header(std::int32_t stream_id, std::string_view name, std::string_view value) {
  bool within_bound = true;
  if (Http2Exchange* exchange = find(stream_id)) {
    exchange->store_input([&] { within_bound = exchange->add_header(name, value); });
  }
  return within_bound;
}

void Http2Connection::on_frame(const nghttp2_frame& frame) {
  if (frame.hd.type != NGHTTP2_HEADERS && frame.hd.type != NGHTTP2_DATA) return;
  Http2Exchange* exchange = find(frame.hd.stream_id);
  if (exchange == nullptr) return;
  exchange->state_.head_arrived = true;
  unfinished_head_ = nullptr;
  if ((frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) exchange->state_.body_arrived = true;
  schedule_serve(*exchange);
}

void Http2Connection::on_stream_data(std::int32_t stream_id, std::string_view bytes) {
  nghttp2_session_consume_connection(session_.get(), bytes.size());
  if (Http2Exchange* exchange = find(stream_id)) {
    exchange->store_input([&] { exchange->unread_ += bytes; });
    schedule_serve(*exchange);
  }
}

void Http2Connection::on_stream_close(std::int32_t stream_id) {
  Http2Exchange* exchange = find(stream_id);
  if (exchange == nullptr) return;
  exchange->state_.closed = true;
  schedule_serve(*exchange);
}

std::size_t Http2Connection::on_data(std::string_view bytes) {
  // In slices, so that streams opened and reset in one burst are retired, and counted, as it goes.
  constexpr std::size_t slice = std::size_t{16} << 10;
  for (std::size_t at = 0; at < bytes.size() && !closing_; at += slice) {
    const auto piece = bytes.substr(at, slice);
    const auto* data = reinterpret_cast<const std::uint8_t*>(piece.data());
    if (const auto used = nghttp2_session_mem_recv(session_.get(), data, piece.size()); used < 0) {
      report_malformed(stream_.peer(), nghttp2_strerror(static_cast<int>(used)));
      terminate(NGHTTP2_PROTOCOL_ERROR);
    } else {
      serve_waiting();
    }
  }
  hold_unfinished_head(bytes.size());
  serve_and_send_.schedule();
  return bytes.size();
}

void Http2Connection::hold_unfinished_head(std::size_t more) {
  if (unfinished_head_ == nullptr) return head_memory_.release();
  unfinished_size_ += more;
  if (!head_memory_.hold(unfinished_size_)) terminate(NGHTTP2_ENHANCE_YOUR_CALM);
}

void Http2Connection::schedule_serve(Http2Exchange& exchange) {
  if (!exchange.state_.serve_scheduled) waiting_.push_back(&exchange);
  exchange.state_.serve_scheduled = true;
  serve_and_send_.schedule();
}

void Http2Connection::serve_and_send() {
  const bool succeeded = check::contain("sending HTTP/2 frames", [this] {
    serve_waiting();
    send_frames();
  });
  if (!succeeded) drop();
}

void Http2Connection::serve_waiting() {
  // NOLINTNEXTLINE(modernize-loop-convert): serving an exchange can add to the list.
  for (std::size_t index = 0; index < waiting_.size() && !dropped_; ++index) {
    Http2Exchange& exchange = *waiting_[index];
    exchange.state_.serve_scheduled = false;
    if (exchange.state_.closed) {
      if (!exchange.over_) note_abandoned_stream();
      remove_exchange(exchange);
    } else if (!closing_) {
      exchange.run_contained([&] { exchange.serve(); });
    }
  }
  waiting_.clear();
}

void Http2Connection::remove_exchange(Http2Exchange& exchange) {
  exchange.clean_up();
  if (unfinished_head_ == &exchange) unfinished_head_ = nullptr;
  const std::size_t slot = exchange.slot_;
  exchanges_.back()->slot_ = slot;
  std::swap(exchanges_[slot], exchanges_.back());
  server_.http2_exchanges.give_back(std::move(exchanges_.back()));
  exchanges_.pop_back();
  if (exchanges_.empty() && stream_) stream_.expire_in(server_.options.idle_timeout);
}

void Http2Connection::note_abandoned_stream() {
  const net::Millis now = server_.loop.now();
  reset_debt_until_ = std::max(reset_debt_until_, now) + cost_of_reset;
  if (reset_debt_until_ - now > reset_allowance) terminate(NGHTTP2_ENHANCE_YOUR_CALM);
}

void Http2Connection::terminate(std::uint32_t code) {
  if (code == NGHTTP2_ENHANCE_YOUR_CALM && !closing_ && stream_)
    report_bound(stream_.peer(),
                 "its HTTP/2 connection abandons too many streams, or its headers find no room");
  if (!std::exchange(closing_, true)) nghttp2_session_terminate_session(session_.get(), code);
  serve_and_send_.schedule();
}

void Http2Connection::send_frames() {
  if (dropped_) return;
  while (!congested_) {
    const std::uint8_t* frame = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &frame);
    if (size < 0) return drop();
    if (size == 0) break;
    congested_ = !stream_.write(as_text(frame, static_cast<std::size_t>(size)));
  }
  for (const auto& exchange : exchanges_) {
    if (!exchange->state_.closed) exchange->free_request_head();
  }
  // Some frames, such as PING, need a reply. Stop reading while replies cannot be sent, or they would pile
  // up.
  if (congested_) return stream_.pause();
  if (nghttp2_session_want_read(session_.get()) == 0 && nghttp2_session_want_write(session_.get()) == 0) {
    closing_ = true;
  }
  if (closing_) stream_.await_drain();
}

void Http2Connection::on_drain() {
  if (!std::exchange(congested_, false)) return drop();
  stream_.resume();
  serve_and_send_.schedule();
}

void Http2Connection::on_timeout() {
  terminate(NGHTTP2_NO_ERROR);
}

void Http2Connection::on_close(const net::CloseReason& /*closure*/) {
  drop();
}

void Http2Connection::drain() {
  nghttp2_submit_shutdown_notice(session_.get());
  drain_deadline_.expire_in(drain_grace_http2);
  serve_and_send_.schedule();
}

void Http2Connection::refuse_new_streams() {
  nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session_.get()), NGHTTP2_NO_ERROR, nullptr,
                        0);
  serve_and_send_.schedule();
}

void Http2Connection::drop() {
  if (std::exchange(dropped_, true)) return;
  closing_ = true;
  stream_.close();
  while (!exchanges_.empty()) remove_exchange(*exchanges_.back());
  server_.remove(*this);
}

}  // namespace penstock::http
