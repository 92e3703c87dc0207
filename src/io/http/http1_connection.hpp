#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/http/http1_parser.hpp"
#include "io/http/http1_writer.hpp"
#include "io/http/memory_share.hpp"
#include "io/http/served_exchange.hpp"
#include "io/http/server_state.hpp"

namespace penstock::http {

class Http1Connection;

/// The handler's side of an HTTP/1.x connection: one request, and the writing of its response.
class Http1Exchange final : public ServedExchange {
 public:
  explicit Http1Exchange(net::Loop& /*loop*/) {}

  std::string_view version() const override { return parser_.framing().http10 ? "HTTP/1.0" : "HTTP/1.1"; }
  std::optional<std::string_view> arrived_body() const override { return arrived_; }
  void read_body() override;
  void pause_body() override;
  void send_interim_response(const ResponseHead& head) override;
  void respond(int status, const Headers& headers, std::string_view body) override;
  void begin(const ResponseHead& head) override;
  bool write(std::string_view bytes) override;
  void end(const Headers& trailers) override;
  void abort() override;
  net::Stream upgrade(const Headers& headers) override;

 private:
  friend class Http1Connection;

  void write_head(int status, const Headers& headers, std::optional<std::uint64_t> length);
  void write_interim_head(int status, const Headers& headers, std::string_view own_headers = {});
  Header id_header() const;

  Http1Connection* connection_ = nullptr;
  Http1Parser<RequestHead> parser_;
  BodyWriter writer_;
  std::optional<std::string_view> arrived_;
  bool keep_alive_ = false;
  bool drain_awaited_ = false;
};

/// Reads one client's requests, one after another. Between them it holds no exchange, and so next to no
/// memory.
class Http1Connection final : public Connection, net::StreamObserver {
 public:
  Http1Connection(ServerState& server, net::Stream stream);

  void drain() override;
  void drop() override;

 private:
  friend class Http1Exchange;

  std::size_t on_data(std::string_view bytes) override;
  void on_close(const net::CloseReason& close_reason) override;
  void on_drain() override;
  void on_hangup() override;
  void on_reset() override { drop(); }
  void on_timeout() override;

  std::size_t read_requests(std::string_view bytes);
  // Each returns the bytes that it used, or none if it must wait.
  std::optional<std::size_t> read_head(std::string_view bytes);
  std::optional<std::size_t> read_body(std::string_view bytes);
  std::optional<std::size_t> await_rest_of_head(std::size_t size);
  bool become_http2(std::string_view bytes);
  void start_exchange(std::string_view after_head);
  void report_body_end();

  bool send(std::string_view bytes);
  void probe_client();
  void pause();
  void resume();
  void on_response_ended();
  void await_next_request();
  void fail(const HttpError& error);
  void close_when_sent();
  void release_exchange();

  ServerState& server_;
  net::Stream stream_;
  std::shared_ptr<Http1Exchange> exchange_;
  net::Deferred body_end_;
  HeadEndScanner head_scanner_;
  MemoryShare<UnfinishedHead> head_memory_;
  std::size_t sent_ahead_ = 0;  ///< Bytes of the next status line that `probe_client` has already sent.
  bool half_closed_ = false;    ///< The client has stopped sending.
  bool served_any_ = false;
  bool paused_ = false;
  bool congested_ = false;  ///< Responses are waiting for the client to read them.
  bool closing_ = false;
  bool dropped_ = false;
};

/// A whole response that explains the error and ends the connection. `id` is left out if it has no name.
std::string closing_response(const HttpError& error, Header id = {});

}  // namespace penstock::http
