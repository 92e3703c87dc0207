#include <algorithm>
#include <new>
#include <utility>

#include "base/text/ascii.hpp"
#include "io/http/http1_writer.hpp"
#include "io/http/http2_connection.hpp"

namespace penstock::http {
namespace {

constexpr std::size_t unsent_high_water = std::size_t{64} << 10;
/// A few uploads at a time get a window large enough for a distant client; the rest keep the protocol's 64
/// KB.
constexpr std::int32_t wide_window = 1 << 20;
constexpr int max_wide_windows = 4;
/// What the protocol adds to each header when it measures a head.
constexpr std::size_t header_overhead = 32;
/// Roughly the memory that an exchange and its handler use.
constexpr std::size_t memory_of_any_request = 4096;

nghttp2_nv to_nv(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

void append_headers(std::vector<nghttp2_nv>& header_list, const Headers& headers) {
  for (const auto [name, value] : headers) header_list.push_back(to_nv(name, value));
}

void empty_and_trim(std::string& bytes) {
  bytes.clear();
  if (bytes.capacity() > 4096) bytes.shrink_to_fit();
}

}  // namespace

Http2Exchange::Http2Exchange(net::Loop& loop)
    : receive_deadline_{loop, [this] { on_receive_timeout(); }},
      send_deadline_{loop, [this] { on_send_timeout(); }} {}

nghttp2_session* Http2Exchange::session() const {
  return connection_->session_.get();
}

void Http2Exchange::start(Http2Connection& connection, std::int32_t id) {
  open(connection.server_, connection.stream_);
  connection_ = &connection;
  state_ = {.id = id};
  head_.method.clear();
  head_.target.clear();
  head_.authority.clear();
  head_.headers.clear();
  head_.content_length.reset();
  request_trailers_.clear();
  response_trailers_.clear();
  receive_deadline_.expire_in(connection.server_.options.head_timeout);
}

bool Http2Exchange::add_header(std::string_view name, std::string_view value) {
  state_.header_bytes += name.size() + value.size() + header_overhead;
  if (state_.header_bytes > largest_head) {
    state_.error = head_too_large;
    return state_.header_bytes <= 4 * largest_head;
  }
  if (!state_.head_arrived) {
    add_request_header(name, value);
  } else if (!over_ && !is_connection_header(name)) {
    request_trailers_.add_unchecked(name, value);
  }
  return true;
}

void Http2Exchange::add_request_header(std::string_view name, std::string_view value) {
  if (name == ":method") {
    head_.method = value;
  } else if (name == ":path") {
    head_.target = value;
  } else if (name == ":authority" || name == "host") {
    if (connection_->server_.options.ignores_authority) return;
    if (!head_.authority.empty() && !text::equal_ignoring_case(head_.authority, value)) {
      state_.error = {400, "Host and :authority differ."};
    }
    head_.authority = value;
  } else if (name == "content-length") {
    head_.content_length = text::to_number<std::uint64_t>(value);
  } else if (name == "expect") {
    continue_awaited_ = text::equal_ignoring_case(value, "100-continue");
  } else if (name == "cookie") {  // HTTP/2 may split it, and HTTP/1.1 may not.
    cookies_.append(cookies_.empty() ? "" : "; ").append(value);
  } else if (!name.starts_with(':') && !is_connection_header(name)) {
    head_.headers.add_unchecked(name, value);
  }
}

void Http2Exchange::serve() {
  if (!state_.dispatched) start_handling();
  if (state_.error.status == internal_error.status) cancel_with(internal_error);  // Some input was lost.
  if (state_.error && !over_) return reset(NGHTTP2_ENHANCE_YOUR_CALM);            // In the trailers.
  deliver_body();
  if (!over_ && state_.drain_awaited && unsent_.empty()) {
    state_.drain_awaited = false;
    observer_->on_drain();
  }
}

void Http2Exchange::start_handling() {
  state_.dispatched = true;
  receive_deadline_.clear();
  if (!cookies_.empty()) head_.headers.add_unchecked("cookie", cookies_);
  if (state_.body_arrived) {
    continue_awaited_ = false;
    if (request_trailers_.empty()) head_.content_length = unread_.size();
  }
  if (state_.error) {
    report_malformed(peer(), state_.error.detail);
    return refuse(*this, state_.error);
  }
  const std::size_t body = state_.body_arrived ? unread_.size() : NGHTTP2_INITIAL_WINDOW_SIZE;
  if (!hold_memory(memory_of_any_request + state_.header_bytes + body)) {
    hold_memory(0);
    report_bound(peer(), "too many HTTP/2 requests are open");
    return refuse(*this, {503, "Too many HTTP/2 requests are open."});
  }
  dispatch(connection_->server_.handler);
}

bool Http2Exchange::hold_memory(std::size_t bytes) {
  connection_->stream_bytes_ += bytes - std::exchange(state_.memory, bytes);
  return connection_->stream_memory_.hold(connection_->stream_bytes_,
                                          connection_->server_.options.stream_memory);
}

void Http2Exchange::deliver_body() {
  if (!reading_ && !over_) return;
  if (state_.body_arrived) receive_deadline_.clear();
  if (!unread_.empty()) {
    if (!state_.body_arrived) {
      nghttp2_session_consume_stream(session(), state_.id, unread_.size());
      if (!over_ && renews_timeout(unread_.size())) {
        receive_deadline_.expire_in(connection_->server_.options.body_timeout);
      }
    }
    if (!over_) run_contained([this] { observer_->on_body(unread_); });
    unread_.clear();
  }
  if (!over_ && reading_ && state_.body_arrived && !std::exchange(body_end_reported_, true)) {
    // The response may stream for minutes, and the body needs no room meanwhile.
    empty_and_trim(unread_);
    hold_memory(memory_of_any_request + state_.header_bytes);
    observer_->on_body_end(request_trailers_);
  }
}

void Http2Exchange::free_request_head() {
  if (!over_ || std::exchange(state_.request_head_freed, true)) return;
  std::exchange(head_, {});  // Assignment would keep the storage.
  std::exchange(request_trailers_, {});
  empty_and_trim(cookies_);
}

void Http2Exchange::clean_up() {
  cancel();
  hold_memory(0);
  receive_deadline_.clear();
  send_deadline_.clear();
  if (state_.wide_window) --connection_->wide_windows_;
  empty_and_trim(cookies_);
  empty_and_trim(unread_);
  empty_and_trim(unsent_);
}

void Http2Exchange::on_receive_timeout() {
  // An unfinished head blocks every other frame.
  if (!state_.head_arrived) return connection_->terminate(NGHTTP2_ENHANCE_YOUR_CALM);
  if (over_ && !unsent_.empty()) return receive_deadline_.expire_in(discard_timeout);
  if (begun_ || over_) return reset(over_ ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
  cancel_with(body_too_slow);
}

void Http2Exchange::on_send_timeout() {
  reset(NGHTTP2_CANCEL);
}

void Http2Exchange::reset(std::uint32_t code) {
  nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, state_.id, code);
  connection_->serve_and_send_.schedule();
  state_.aborted = true;
  cancel();
}

std::optional<std::string_view> Http2Exchange::arrived_body() const {
  return state_.body_arrived ? std::optional<std::string_view>{unread_} : std::nullopt;
}

void Http2Exchange::read_body() {
  if (over_ || std::exchange(reading_, true)) return;
  connection_->schedule_serve(*this);
  if (state_.body_arrived || state_.closed) return;
  if (std::exchange(continue_awaited_, false)) send_interim_response({.status = 100});
  receive_deadline_.expire_in(connection_->server_.options.body_timeout);
  if (!state_.wide_window && connection_->wide_windows_ < max_wide_windows) {
    state_.wide_window = true;
    ++connection_->wide_windows_;
    nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, state_.id, wide_window);
  }
}

void Http2Exchange::pause_body() {
  if (over_) return;
  reading_ = false;
  receive_deadline_.clear();
}

void Http2Exchange::send_interim_response(const ResponseHead& head) {
  if (over_ || begun_) return;
  const Digits status(head.status);
  auto& header_list = connection_->header_list_ = {to_nv(":status", status.view())};
  append_headers(header_list, head.headers);
  nghttp2_submit_headers(session(), NGHTTP2_FLAG_NONE, state_.id, nullptr, header_list.data(),
                         header_list.size(), nullptr);
  connection_->serve_and_send_.schedule();
}

void Http2Exchange::respond(int status, const Headers& headers, std::string_view body) {
  if (!may_begin()) return;
  submit_head(status, headers, body.size(), !body.empty());
  write(body);
  Exchange::end();
}

void Http2Exchange::begin(const ResponseHead& head) {
  if (may_begin()) submit_head(head.status, head.headers, head.content_length, true);
}

void Http2Exchange::submit_head(int status, const Headers& headers, std::optional<std::uint64_t> length,
                                bool has_body) {
  state_.bodiless = !has_body || is_bodiless(status);
  const Digits status_digits(status);
  const Digits length_digits{length.value_or(0)};
  auto& header_list = connection_->header_list_ = {to_nv(":status", status_digits.view())};
  if (!headers.contains("date")) header_list.push_back(to_nv("date", connection_->server_.date()));
  append_headers(header_list, headers);
  if (!id().empty()) {
    // No id comes again, so it must not push other headers out of the compression table.
    header_list.emplace_back(to_nv(connection_->server_.options.id_header, id())).flags =
        NGHTTP2_NV_FLAG_NO_INDEX;
  }
  if (states_length(status, length)) header_list.push_back(to_nv("content-length", length_digits.view()));

  const nghttp2_data_provider body{
      .source = {.ptr = this},
      .read_callback = [](nghttp2_session*, std::int32_t, std::uint8_t* frame, std::size_t room,
                          std::uint32_t* flags, nghttp2_data_source* source, void*) {
        ssize_t result = NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;  // Resets this stream only.
        check::contain("sending a response", [&] {
          result = static_cast<Http2Exchange*>(source->ptr)->fill_frame(frame, room, *flags);
        });
        return result;
      }};
  const int result = nghttp2_submit_response(session(), state_.id, header_list.data(), header_list.size(),
                                             state_.bodiless ? nullptr : &body);
  if (result == NGHTTP2_ERR_NOMEM) throw std::bad_alloc{};
  begun_ = true;
  status_ = status;
  connection_->serve_and_send_.schedule();
}

bool Http2Exchange::write(std::string_view bytes) {
  if (!may_write() || state_.bodiless || bytes.empty()) return true;
  if (unsent_.empty()) offer_unsent();
  if (state_.sent > unsent_.size() / 2) unsent_.erase(0, std::exchange(state_.sent, 0));
  unsent_ += bytes;
  if (unsent_.size() - state_.sent >= unsent_high_water) state_.drain_awaited = true;
  return !state_.drain_awaited;
}

void Http2Exchange::end(const Headers& trailers) {
  if (!may_write()) return;
  response_trailers_.append(trailers);
  mark_over();
  if (!state_.bodiless && unsent_.empty()) offer_unsent();
  if (state_.body_arrived || state_.closed) return;
  receive_deadline_.expire_in(continue_awaited_ ? net::Millis{} : discard_timeout);
  connection_->schedule_serve(*this);
}

void Http2Exchange::abort() {
  if (over_) return;
  state_.aborted = true;
  mark_over();
  if (!begun_) return reset(NGHTTP2_INTERNAL_ERROR);
  if (!state_.bodiless) offer_unsent();
}

net::Stream Http2Exchange::upgrade(const Headers& /*headers*/) {
  abort();  // No HTTP/2 request is marked `websocket`.
  return {};
}

void Http2Exchange::offer_unsent() {
  nghttp2_session_resume_data(session(), state_.id);
  send_deadline_.expire_in(connection_->server_.options.write_timeout);
  connection_->serve_and_send_.schedule();
}

ssize_t Http2Exchange::fill_frame(std::uint8_t* frame, std::size_t room, std::uint32_t& flags) {
  const std::size_t count = unsent_.copy(reinterpret_cast<char*>(frame), room, state_.sent);
  state_.sent += count;
  if (state_.sent < unsent_.size()) {
    send_deadline_.expire_in(connection_->server_.options.write_timeout);
    return static_cast<ssize_t>(count);
  }
  unsent_.clear();
  state_.sent = 0;
  send_deadline_.clear();
  if (state_.drain_awaited) connection_->schedule_serve(*this);
  if (!over_ || state_.aborted) {
    if (count > 0) return static_cast<ssize_t>(count);
    return state_.aborted ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : NGHTTP2_ERR_DEFERRED;
  }
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!response_trailers_.empty()) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    auto& header_list = connection_->header_list_;
    header_list.clear();
    append_headers(header_list, response_trailers_);
    nghttp2_submit_trailer(session(), state_.id, header_list.data(), header_list.size());
  }
  return static_cast<ssize_t>(count);
}

}  // namespace penstock::http
