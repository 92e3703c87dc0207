#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/http/exchange_pool.hpp"
#include "io/http/request_ids.hpp"
#include "io/http/server.hpp"

namespace penstock::http {

class Http1Exchange;
class Http2Exchange;

/// One client's connection.
class Connection {
 public:
  virtual ~Connection() = default;
  /// Finishes the requests in flight, then closes.
  virtual void drain() = 0;
  /// Cancels them, and closes now.
  virtual void drop() = 0;

 private:
  friend struct ServerState;
  std::list<std::shared_ptr<Connection>>::iterator position_;
};

/// What a server's connections share.
struct ServerState {
  ServerState(net::Loop& its_loop, Handler& its_handler, const ServerOptions& its_options);

  void add(const std::shared_ptr<Connection>& connection);
  /// Destroys the connection at the end of the loop iteration.
  void remove(Connection& connection);
  /// The value of a Date header.
  std::string_view date();
  /// Empty unless the options ask for ids.
  std::string_view next_id() { return options.id_header.empty() ? std::string_view{} : ids.next(); }
  void count_response(int status, const Attribution& attribution = {}, net::Millis duration = {}) noexcept;

  net::Loop& loop;
  Handler& handler;
  ServerOptions options;
  std::optional<net::Listener> listener;
  std::list<std::shared_ptr<Connection>> connections;
  ExchangePool<Http1Exchange> http1_exchanges;
  ExchangePool<Http2Exchange> http2_exchanges;
  text::Builder scratch;  ///< For putting one head together.
  RequestIds ids;

  bool draining = false;
  net::Task on_drained;
  net::Deferred check_drained;

  std::string cached_date;
  net::Millis date_checked_at{-1};
  std::chrono::sys_seconds cached_second;
};

/// How long the rest of a body that nobody wants may take to arrive.
inline constexpr net::Millis discard_timeout{30'000};

void serve_http1(ServerState& server, net::Stream stream);
/// The connection preface is the next thing that `stream` will deliver.
void serve_http2(ServerState& server, net::Stream stream);

}  // namespace penstock::http
