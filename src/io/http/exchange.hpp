#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/ip/address.hpp"
#include "io/http/message.hpp"
#include "io/net/stream.hpp"

namespace penstock::http {

class ServedExchange;

/// Callbacks for an exchange that is still open when `Handler::handle` returns. Never called from inside one
/// of the exchange's own methods, nor once the exchange is over.
///
/// If a callback or `Handler::handle` throws, the exchange is ended by `Exchange::fail`, and the observer
/// then gets `on_cancel`. An observer that an exception destroys also fails the exchange that it was
/// observing.
class ExchangeObserver {
 public:
  ExchangeObserver() = default;
  virtual ~ExchangeObserver();
  ExchangeObserver(const ExchangeObserver&) = delete;
  ExchangeObserver& operator=(const ExchangeObserver&) = delete;

  /// The client hung up, stalled or broke the protocol, or the server is being destroyed. The exchange
  /// is over: its head can be read during this call, and its other methods do nothing.
  virtual void on_cancel() = 0;
  /// The next piece of the body, after `read_body`. The view lasts for this call.
  virtual void on_body(std::string_view /*bytes*/) {}
  /// Follows `read_body` even if there is no body.
  virtual void on_body_end(const Headers& /*trailers*/) {}
  /// `write` returned false, and there is room again.
  virtual void on_drain() {}
  /// True while the request waits in a queue. If an HTTP/1.x client closes its sending side during that time,
  /// the exchange is cancelled. At other times it still gets a response, unless it has stopped reading too.
  virtual bool is_waiting() const { return false; }

 private:
  friend class ServedExchange;
  ServedExchange* observed_ = nullptr;
};

/// What a handler says of a response, for whoever counts them. See `ServerOptions::on_response`.
struct Attribution {
  std::string route;
  std::string_view cause;  ///< Static text.
  std::string upstream;    ///< Empty unless an upstream responded or failed.
  net::Millis upstream_time{};
};

/// One request and its response, in any version of HTTP. The server owns it. It is over, and must not be
/// touched, once `respond`, `end`, `abort`, `fail` or `upgrade` is called or `on_cancel` returns; views of
/// its head still last until control goes back to the loop. Arguments are copied before a call returns.
class Exchange {
 public:
  virtual const RequestHead& request() const = 0;
  /// `HTTP/1.0`, `HTTP/1.1` or `HTTP/2.0`, as access logs spell them.
  virtual std::string_view version() const = 0;
  virtual const ip::Endpoint& peer() const = 0;
  virtual bool is_tls() const = 0;
  /// Random, and sent with the response. Empty unless the server has a `ServerOptions::id_header`.
  virtual std::string_view id() const = 0;
  /// Replaces the id with one that a proxy gave the request, if it is fit for a header and a log.
  virtual void adopt_id(std::string_view id) = 0;
  /// It is counted as it stands when the exchange ends.
  virtual Attribution& attribution() = 0;
  /// The status of the response, or 0 if none has begun.
  virtual int status() const = 0;

  /// A handler that returns with the exchange still open must have set an observer. It may be replaced.
  virtual void observe(ExchangeObserver& observer) = 0;

  /// The whole body, if it came with the head, as small ones do. Only for use inside `Handler::handle`.
  /// It consumes nothing: `read_body` would still deliver it.
  virtual std::optional<std::string_view> arrived_body() const = 0;
  /// Starts or resumes `on_body`, sending `100 Continue` if the client waits for it. A body that is never
  /// read is discarded.
  virtual void read_body() = 0;
  /// Holds back `on_body` and `on_body_end`. The client then cannot send much more.
  virtual void pause_body() = 0;

  /// Sends a 1xx response ahead of the final one.
  virtual void send_interim_response(const ResponseHead& head) = 0;
  /// Sends a whole response. `Date` is added if missing; HEAD, 204 and 304 get no body.
  virtual void respond(int status, const Headers& headers, std::string_view body) = 0;

  /// Streams a response: `begin`, any `write`s, then `end` or `abort`. What is written during one loop
  /// iteration is sent together.
  virtual void begin(const ResponseHead& head) = 0;
  /// Takes all of `bytes`. False means: stop until `on_drain`.
  virtual bool write(std::string_view bytes) = 0;
  /// Trailers need a head with no `content_length`.
  virtual void end(const Headers& trailers) = 0;
  void end() { end(Headers{}); }
  /// Sends what was written, then fails the response in a way that the client cannot mistake for its end.
  virtual void abort() = 0;
  /// Ends the exchange after an internal error: with a 500 if no response has begun, or else as `abort` does.
  virtual void fail() noexcept { abort(); }

  /// Responds to a `websocket` request with 101 and hands over the connection, paused. See tunnel.hpp.
  virtual net::Stream upgrade(const Headers& headers) = 0;

 protected:
  ~Exchange() = default;
};

/// Serves one loop's requests.
class Handler {
 public:
  virtual ~Handler() = default;
  /// Called when a request's head has arrived.
  virtual void handle(Exchange& exchange) = 0;
};

}  // namespace penstock::http
