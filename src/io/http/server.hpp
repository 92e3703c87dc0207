#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "io/http/exchange.hpp"
#include "io/http/memory_share.hpp"
#include "io/net/listener.hpp"
#include "io/net/loop.hpp"

namespace penstock::http {

struct ServerOptions {
  net::Millis head_timeout{30'000};   ///< For a whole head, from its first byte or from connecting.
  net::Millis idle_timeout{75'000};   ///< Between requests; longer than a balancer's usual minute.
  net::Millis body_timeout{60'000};   ///< For each next kilobyte of a body that is being read.
  net::Millis write_timeout{60'000};  ///< For the client to take any more of a response.
  /// Bytes for the open HTTP/2 requests of all connections that need more than `OpenStreams::usual`.
  std::size_t stream_memory = OpenStreams::allowance;
  /// Take HTTP/2 requests whatever their `:authority`, in which Envoy puts a cluster's name, and ignore it.
  /// nghttp2 then checks no header at all, so this is only for a handler that passes no request on.
  bool ignores_authority = false;
  /// The header in which every response carries `Exchange::id`. Static text; if empty, there are no ids.
  std::string_view id_header{};
  /// Called once for each request as it ends, also one that never reached the handler. `status` is 0 if no
  /// response had begun. It may be empty.
  std::function<void(int status, const Attribution& attribution, net::Millis duration)> on_response{};
};

struct ServerState;

/// Serves HTTP/1.0, HTTP/1.1 and HTTP/2 (by ALPN or prior knowledge) on one loop. Make one per worker,
/// on the same port. Destroying it cancels its exchanges, so the handler must outlive it; do not
/// destroy it from inside a handler.
class Server {
 public:
  Server(net::Loop& loop, const net::Port& port, Handler& handler, const ServerOptions& options = {});
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Stops accepting, closes idle connections, and calls `done` when the requests in flight have had
  /// their responses. `done` may destroy the server. There is no time limit.
  void drain(net::Task done);
  /// Applies from each connection's next pause between requests. None restores the default.
  void set_idle_timeout(std::optional<std::chrono::microseconds> timeout);

 private:
  std::unique_ptr<ServerState> state_;
};

}  // namespace penstock::http
