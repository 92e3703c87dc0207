#include "server/process/ports.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/log/log.hpp"
#include "io/net/listening_socket.hpp"
#include "limits/engine/system_clock.hpp"
#include "server/upgrade/systemd.hpp"

namespace penstock::process {
namespace {

constexpr std::string_view stored_sockets_name = "listener";

bool has_same_socket(const config::Listener& one, const config::Listener& other) {
  return one.address == other.address && one.mode == other.mode && one.redirects == other.redirects;
}

/// On a listening socket, `SO_PEERCRED` names the process that made it listen.
bool was_made_by_systemd(const net::Descriptor& socket) {
  ucred maker{};
  socklen_t size = sizeof maker;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0 && maker.pid == 1;
}

/// An inherited Unix socket still has the mode of an earlier config. That of a `.socket` unit keeps the
/// unit's.
void update_socket_mode(const net::Descriptor& socket, const config::Listener& listener) {
  if (!listener.address.is_unix() || was_made_by_systemd(socket)) return;
  std::error_code error;
  std::filesystem::permissions(listener.address.path, listener.mode, error);
  if (error) log::warning("cannot set the mode of {}: {}", listener.address.path, error.message());
}

}  // namespace

std::vector<OpenPort> open_ports(const config::Config& config, upgrade::Inheritance& inheritance,
                                 bans::List& bans) {
  std::vector<net::Descriptor> sockets;
  for (const ListenerKind& kind : listener_kinds) {
    for (const config::Listener& listener : config.listen.named(kind.name))
      sockets.push_back(inheritance.claim(listener.address));
  }
  // A socket that is no longer wanted may be in the way of a new one, on the same port.
  if (!inheritance.sockets.empty() && !inheritance.channel) upgrade::systemd::keep(stored_sockets_name, {});
  inheritance.sockets.clear();

  std::vector<OpenPort> ports;
  for (const ListenerKind& kind : listener_kinds) {
    const auto listeners = config.listen.named(kind.name);
    for (std::size_t index = 0; index < listeners.size(); ++index) {
      net::Descriptor socket = std::move(sockets[ports.size()]);
      if (socket) {
        update_socket_mode(socket, listeners[index]);
      } else {
        socket = net::listen_on(listeners[index].address, listeners[index].mode);
      }
      ports.push_back({&kind, index, net::Port{std::move(socket), port_options(config, kind, index, bans)}});
    }
  }
  return ports;
}

net::PortOptions port_options(const config::Config& config, const ListenerKind& kind, std::size_t index,
                              bans::List& bans) {
  const config::NetworkOptions& network = config.listen.named(kind.name)[index].network;
  const net::PortOptions defaults;
  net::PortOptions options{network.tls, config.policy->trusted_proxies, network.proxy_protocol,
                           network.max_connections.value_or(defaults.max_connections),
                           network.max_connections_per_client.value_or(defaults.max_connections_per_client)};
  // The peers of the other listeners are operators, and services that ask on behalf of many clients.
  if (network.tls && kind.open == open_gateway) {
    options.turns_away = [&bans](const ip::Address& peer) {
      return bans.has_addresses() && bans.closes_connection(peer, engine::system_now().wall);
    };
  }
  return options;
}

std::vector<int> descriptors_of(const std::vector<OpenPort>& ports) {
  std::vector<int> descriptors;
  descriptors.reserve(ports.size());
  for (const OpenPort& bound : ports) descriptors.push_back(bound.port.descriptor().get());
  return descriptors;
}

void keep_through_restarts(const std::vector<OpenPort>& ports) {
  upgrade::systemd::keep(stored_sockets_name, descriptors_of(ports));
}

void keep_open_sockets(const config::Listeners& running, config::Listeners& next,
                       std::vector<std::string>& kept) {
  const auto keep = [&](std::string_view name, auto setting) {
    if (std::ranges::equal(running.named(name), next.named(name), has_same_socket)) return;
    kept.push_back(fmt::format("listen.{}", name));
    next.*setting = running.*setting;
  };
  keep("gateway", &config::Listeners::gateway);
  keep("api", &config::Listeners::api);
  keep("grpc", &config::Listeners::grpc);
  keep("resp", &config::Listeners::resp);
  keep("admin", &config::Listeners::admin);
}

}  // namespace penstock::process
