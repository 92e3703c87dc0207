#include <utility>

#include "io/http/http1_connection.hpp"

namespace penstock::http {
namespace {

/// Past this, an unwanted body costs more to read than a new connection costs the client.
constexpr std::uint64_t largest_discarded_body = 1 << 20;

void add_id(text::Builder& out, Header id) {
  if (!id.name.empty()) out.add(id.name, ": ", id.value, "\r\n");
}

}  // namespace

Header Http1Exchange::id_header() const {
  return {connection_->server_.options.id_header, id()};
}

void Http1Exchange::read_body() {
  if (over_ || std::exchange(reading_, true)) return;
  if (parser_.done()) return connection_->body_end_.schedule();
  if (std::exchange(continue_awaited_, false) && !begun_) write_interim_head(100, {});
  connection_->stream_.expire_in(connection_->server_.options.body_timeout);
  connection_->resume();
}

void Http1Exchange::pause_body() {
  if (over_) return;
  reading_ = false;
  connection_->stream_.never_expire();
}

void Http1Exchange::send_interim_response(const ResponseHead& head) {
  if (!over_ && !begun_ && !parser_.framing().http10) write_interim_head(head.status, head.headers);
}

void Http1Exchange::respond(int status, const Headers& headers, std::string_view body) {
  if (!may_begin()) return;
  if (!parser_.done() && head_.content_length > largest_discarded_body) keep_alive_ = false;
  write_head(status, headers, body.size());
  write(body);
  Exchange::end();
}

void Http1Exchange::begin(const ResponseHead& head) {
  if (may_begin()) write_head(head.status, head.headers, head.content_length);
}

bool Http1Exchange::write(std::string_view bytes) {
  if (!may_write()) return true;
  const auto sink = [this](std::string_view piece) { return connection_->send(piece); };
  if (writer_.write(sink, bytes)) return true;
  drain_awaited_ = true;
  return false;
}

void Http1Exchange::end(const Headers& trailers) {
  if (!may_write()) return;
  const auto sink = [this](std::string_view piece) { return connection_->send(piece); };
  if (!writer_.end(sink, trailers)) keep_alive_ = false;
  mark_over();
  connection_->on_response_ended();
}

void Http1Exchange::abort() {
  if (over_) return;
  mark_over();
  if (!begun_ || writer_.mode() != BodyWriter::Mode::until_close) return connection_->close_when_sent();
  connection_->stream_.abort();  // An orderly close would pass for the end of the body.
  connection_->drop();
}

net::Stream Http1Exchange::upgrade(const Headers& headers) {
  if (!may_begin()) return {};
  write_interim_head(101, headers, websocket_headers);
  status_ = 101;
  mark_over();
  net::Stream stream = std::move(connection_->stream_);
  stream.pause();
  stream.never_expire();
  connection_->drop();
  return stream;
}

void Http1Exchange::write_interim_head(int status, const Headers& headers, std::string_view own_headers) {
  text::Builder& out = connection_->server_.scratch;
  out.clear();
  add_status_line(out, status);
  if (status == 101) add_id(out, id_header());
  out.add(headers.wire(), own_headers, "\r\n");
  connection_->send(out.view());
}

void Http1Exchange::write_head(int status, const Headers& headers, std::optional<std::uint64_t> length) {
  using Mode = BodyWriter::Mode;
  ServerState& server = connection_->server_;
  const bool http10 = parser_.framing().http10;
  if (is_bodiless(status)) {
    writer_ = BodyWriter{Mode::discard};
  } else if (length) {
    writer_ = BodyWriter{Mode::length, *length};
  } else {
    writer_ = BodyWriter{http10 ? Mode::until_close : Mode::chunked};
  }
  // A client that was never told to continue may or may not send its body, so nothing can follow it.
  if (server.draining || continue_awaited_ || writer_.mode() == Mode::until_close) keep_alive_ = false;

  text::Builder& out = server.scratch;
  out.clear();
  add_status_line(out, status);
  if (!headers.contains("Date")) out.add("Date: ", server.date(), "\r\n");
  out.add(headers.wire());
  add_id(out, id_header());
  if (states_length(status, length) || writer_.mode() == Mode::chunked) add_length(out, length);
  if (!keep_alive_) {
    out.add("Connection: close\r\n");
  } else if (http10) {
    out.add("Connection: keep-alive\r\n");
  }
  out.add("\r\n");
  begun_ = true;
  status_ = status;
  connection_->send(out.view());
}

std::string closing_response(const HttpError& error, Header id) {
  const std::string body = describe(error);
  text::Builder out;
  add_status_line(out, error.status);
  add_length(out, body.size());
  add_id(out, id);
  out.add("Content-Type: application/problem+json\r\nConnection: close\r\n\r\n", body);
  return std::string{out.view()};
}

}  // namespace penstock::http
