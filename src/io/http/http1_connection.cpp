#include "io/http/http1_connection.hpp"

#include <utility>

#include "io/net/proxy_header.hpp"

namespace penstock::http {
namespace {

constexpr std::string_view http2_preface = "PRI * HTTP/2.0\r\n";
constexpr std::string_view start_of_any_head = "HTTP/1.1 ";
constexpr net::Millis shortest_probe_gap{25};

// When draining, a request that is already on its way is still served.
constexpr net::Millis drain_grace_idle{50};
constexpr net::Millis drain_grace_unfinished{1000};

}  // namespace

void serve_http1(ServerState& server, net::Stream stream) {
  server.add(std::make_shared<Http1Connection>(server, std::move(stream)));
}

Http1Connection::Http1Connection(ServerState& server, net::Stream stream)
    : server_{server}, stream_{std::move(stream)}, body_end_{server.loop, [this] { report_body_end(); }} {
  stream_.observe(*this);
  stream_.set_write_timeout(server.options.write_timeout);
  stream_.expire_in(server.options.head_timeout);
}

std::size_t Http1Connection::on_data(std::string_view bytes) {
  std::size_t used = bytes.size();
  if (!check::contain("reading a request", [&] { used = read_requests(bytes); }) && !closing_) {
    stream_ ? fail(internal_error) : drop();
  }
  return used;
}

std::size_t Http1Connection::read_requests(std::string_view bytes) {
  std::size_t used = 0;
  while (used < bytes.size() && !closing_) {
    const auto step = exchange_ ? read_body(bytes.substr(used)) : read_head(bytes.substr(used));
    if (!step) break;
    used += *step;
  }
  if (exchange_ && exchange_->parser_.done()) pause();  // So that the end of input does not end the stream.
  return closing_ && !dropped_ ? bytes.size() : used;
}

std::optional<std::size_t> Http1Connection::read_head(std::string_view bytes) {
  if (congested_) {
    pause();
    return std::nullopt;
  }
  if (bytes.starts_with("\r\n")) {  // Old clients add an empty line after a body.
    if (!served_any_ && net::report_unexpected_proxy_header(bytes)) {  // Version 2 begins with one too.
      fail({400, "A PROXY header is not expected."});
      return std::nullopt;
    }
    head_scanner_.reset();
    return 2;
  }
  if (!served_any_ && become_http2(bytes)) return std::nullopt;
  if (bytes == "\r" || !head_scanner_.may_be_whole(bytes)) return await_rest_of_head(bytes.size());

  auto exchange = server_.http1_exchanges.take();
  const ParseStep step = exchange->parser_.read_head(bytes, exchange->head_);
  if (step.used == 0) {
    server_.http1_exchanges.give_back(std::move(exchange));
    if (!step.error) return await_rest_of_head(bytes.size());
    if (!net::report_unexpected_proxy_header(bytes)) report_malformed(stream_.peer(), step.error.detail);
    fail(step.error);
    return std::nullopt;
  }
  const bool is_last = !exchange->parser_.framing().keep_alive && !exchange->head_.has_body() &&
                       !exchange->head_.websocket && step.used == bytes.size();
  if (is_last) stream_.expect_nothing_more();
  exchange_ = std::move(exchange);
  start_exchange(bytes.substr(step.used));
  return step.used;
}

/// True if `bytes` are, or may yet be, HTTP/2.
bool Http1Connection::become_http2(std::string_view bytes) {
  if (!bytes.starts_with(http2_preface)) return http2_preface.starts_with(bytes);
  serve_http2(server_, std::move(stream_));
  drop();
  return true;
}

std::optional<std::size_t> Http1Connection::await_rest_of_head(std::size_t size) {
  const bool just_begun = served_any_ && !head_scanner_.waiting() && size > 1;
  if (just_begun) stream_.expire_in(server_.draining ? drain_grace_unfinished : server_.options.head_timeout);
  if (size > 1) head_scanner_.note_incomplete(size);
  if (!head_memory_.hold(size)) fail({503, "Too many clients are sending large request headers."});
  return std::nullopt;
}

void Http1Connection::start_exchange(std::string_view after_head) {
  head_scanner_.reset();
  head_memory_.release();
  served_any_ = true;
  stream_.never_expire();

  Http1Exchange& exchange = *exchange_;
  exchange.open(server_, stream_);
  exchange.connection_ = this;
  exchange.drain_awaited_ = false;
  const Framing& framing = exchange.parser_.framing();
  exchange.keep_alive_ = framing.keep_alive;
  if (const auto length = exchange.head_.content_length; length && *length <= after_head.size()) {
    exchange.arrived_ = after_head.substr(0, *length);
  }
  exchange.continue_awaited_ = framing.expects_continue && !exchange.arrived_;
  exchange.dispatch(server_.handler);
  exchange.arrived_.reset();
}

std::optional<std::size_t> Http1Connection::read_body(std::string_view bytes) {
  Http1Exchange& exchange = *exchange_;
  if (exchange.parser_.done() || !(exchange.reading_ || exchange.over_)) {
    pause();
    return std::nullopt;
  }
  const ParseStep step = exchange.parser_.read_body(bytes);
  if (step.error) {
    report_malformed(stream_.peer(), step.error.detail);
    fail(step.error);
  }
  if (step.used == 0) return std::nullopt;

  const bool done = exchange.parser_.done();
  if (exchange.over_) {
    if (done) await_next_request();
    return step.used;
  }
  if (done) {
    stream_.never_expire();
  } else if (exchange.renews_timeout(step.body.size())) {
    stream_.expire_in(server_.options.body_timeout);
  }
  if (!step.body.empty()) exchange.run_contained([&] { exchange.observer_->on_body(step.body); });
  if (done) report_body_end();
  return step.used;
}

void Http1Connection::report_body_end() {
  if (!exchange_ || exchange_->over_ || !exchange_->reading_ || !exchange_->parser_.done()) return;
  if (std::exchange(exchange_->body_end_reported_, true)) return;
  exchange_->run_contained([this] { exchange_->observer_->on_body_end(exchange_->parser_.trailers()); });
}

bool Http1Connection::send(std::string_view bytes) {
  bytes.remove_prefix(std::exchange(sent_ahead_, 0));
  if (!stream_.write(bytes)) congested_ = true;
  return !congested_;
}

void Http1Connection::pause() {
  paused_ = true;
  stream_.pause();
}

void Http1Connection::resume() {
  if (std::exchange(paused_, false)) stream_.resume();
}

void Http1Connection::on_response_ended() {
  if (!exchange_->keep_alive_) return close_when_sent();
  if (exchange_->parser_.done()) return await_next_request();
  stream_.expire_in(server_.draining ? drain_grace_unfinished : discard_timeout);
  resume();
}

void Http1Connection::await_next_request() {
  release_exchange();
  stream_.expire_in(server_.draining ? drain_grace_idle : server_.options.idle_timeout);
  resume();
}

void Http1Connection::on_drain() {
  if (closing_) return drop();
  congested_ = false;
  if (!exchange_) return await_next_request();
  if (!exchange_->over_ && std::exchange(exchange_->drain_awaited_, false)) {
    exchange_->run_contained([this] { exchange_->observer_->on_drain(); });
  }
}

void Http1Connection::on_timeout() {
  if (exchange_ && half_closed_ && !exchange_->over_) return probe_client();
  if (exchange_) return fail(body_too_slow);
  if (head_scanner_.waiting()) return fail({408, "The request headers came too slowly."});
  if (!congested_) close_when_sent();
}

void Http1Connection::on_hangup() {
  const bool is_first_hangup = !std::exchange(half_closed_, true);
  if (!exchange_ || exchange_->over_) return;
  // A client that half-closes on purpose does so right after its request. A FIN after the response has begun
  // means that it left.
  if (is_first_hangup && exchange_->begun_) return drop();
  probe_client();
}

// A client that has gone looks like one that has only stopped sending, until it is sent something: then
// it resets the connection. Every response starts with the same few bytes, so those are sent early, one
// at a time, to find out which it is.
void Http1Connection::probe_client() {
  bool is_waiting = false;
  exchange_->run_contained([&] { is_waiting = exchange_->observer_->is_waiting(); });
  if (is_waiting) return drop();
  if (!exchange_ || exchange_->over_) return;
  if (exchange_->begun_ || sent_ahead_ == start_of_any_head.size()) return;
  stream_.write(start_of_any_head.substr(sent_ahead_++, 1));
  stream_.expire_in(shortest_probe_gap * (1 << sent_ahead_));
}

void Http1Connection::on_close(const net::CloseReason& /*closure*/) {
  drop();
}

void Http1Connection::fail(const HttpError& error) {
  if (error.status == 408 || error.status == 503) report_bound(stream_.peer(), error.detail);
  if (exchange_ && exchange_->begun_) {
    if (!exchange_->over_ && exchange_->writer_.mode() == BodyWriter::Mode::until_close) {
      stream_.abort();
      return drop();
    }
  } else if (exchange_) {
    exchange_->status_ = error.status;
    send(closing_response(error, exchange_->id_header()));
  } else {
    server_.count_response(error.status);
    send(closing_response(error));
  }
  close_when_sent();
}

void Http1Connection::close_when_sent() {
  closing_ = true;
  head_memory_.release();
  stream_.never_expire();
  stream_.await_drain();
  stream_.resume();
  release_exchange();
}

void Http1Connection::release_exchange() {
  if (!exchange_) return;
  auto exchange = std::move(exchange_);
  exchange->cancel();
  server_.http1_exchanges.give_back(std::move(exchange));
}

void Http1Connection::drain() {
  if (closing_ || (exchange_ && !exchange_->over_)) return;
  stream_.expire_in(served_any_ && !head_scanner_.waiting() ? drain_grace_idle : drain_grace_unfinished);
}

void Http1Connection::drop() {
  if (std::exchange(dropped_, true)) return;
  closing_ = true;
  head_memory_.release();
  stream_.close();
  release_exchange();
  server_.remove(*this);
}

}  // namespace penstock::http
