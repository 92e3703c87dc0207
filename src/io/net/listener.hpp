#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/ip/listen_address.hpp"
#include "io/net/loop.hpp"
#include "io/net/stream.hpp"
#include "io/net/tls.hpp"

namespace penstock::net {

struct PortOptions {
  std::shared_ptr<const TlsServer> tls;  ///< Plain TCP if null.
  /// These peers are exempt from `max_connections_per_client`.
  std::vector<ip::Cidr> trusted_proxies;
  /// Connections from trusted proxies begin with a PROXY header, version 1 or 2.
  bool proxy_protocol = false;
  std::size_t max_connections = 100'000;
  std::size_t max_connections_per_client = 20'000;  ///< An IPv6 /64 is one client.
  /// Whether to close a new connection from this client at once, before any TLS handshake. It may be empty,
  /// is called on any thread, and is never asked about a trusted proxy.
  std::function<bool(const ip::Address&)> turns_away;
};

class Descriptor;
struct PortState;

/// A bound address, which every worker listens on. Copies share it, across threads. It closes when its
/// last listener goes, or if it never had one, with its last copy.
class Port {
 public:
  /// Port 0 takes a free one. Throws std::runtime_error, naming the address and the cause.
  explicit Port(const ip::Endpoint& endpoint, PortOptions options = {});
  /// Takes a non-blocking socket that is listening.
  Port(Descriptor listening, PortOptions options);

  /// The address as bound.
  const ip::ListenAddress& address() const;
  const ip::Endpoint& endpoint() const { return address().endpoint; }
  /// For passing the socket to another process. Not for use once its listeners are stopping.
  const Descriptor& descriptor() const;
  /// Leaves new connections in the kernel's queue, for any other process that has the socket. Those that
  /// were accepted still reach their listeners.
  void stop_accepting();
  /// Replaces the options for connections from now on.
  void configure(PortOptions options);
  std::size_t connections() const;

 private:
  friend class Listener;
  std::shared_ptr<PortState> state_;
};

/// Accepts on one loop. Each connection goes to whichever of the port's listeners has the fewest.
/// Past a bound, or out of descriptors, a new connection is closed at once.
class Listener {
 public:
  using OnAccept = std::function<void(Stream)>;

  /// `refusal` is a whole error message in the port's protocol. It is sent to a connection that is refused,
  /// unless the port uses TLS, and then `on_refusal` is called.
  Listener(Loop& loop, const Port& port, OnAccept on_accept, std::string refusal = {}, Task on_refusal = {});
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  class State;

 private:
  std::shared_ptr<State> state_;
};

/// Raises the soft limit on open descriptors to the hard one.
void raise_descriptor_limit();

}  // namespace penstock::net
