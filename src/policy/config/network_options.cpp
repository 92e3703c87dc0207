#include "policy/config/network_options.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "io/net/tls.hpp"
#include "policy/config/config.hpp"
#include "policy/config/node.hpp"

namespace penstock::config {
namespace {

std::shared_ptr<const net::TlsServer> read_listener_tls(const Node& node, ListenerProtocol protocol) {
  if (!node) return nullptr;
  const std::vector<Node> items = node.items();
  if (items.empty() || !std::ranges::all_of(items, &Node::is_map)) {
    node.fail("TLS needs a certificate and its key", "write {certificate: fullchain.pem, key: key.pem}");
    return nullptr;
  }
  std::vector<net::TlsServerOptions> certificates;
  for (const Node& item : items) {
    Fields fields{item};
    const auto certificate = fields.required("certificate").file();
    const auto key = fields.required("key").file();
    if (certificate && key) certificates.push_back({*certificate, *key, protocol == ListenerProtocol::http});
  }
  if (certificates.size() < items.size()) return nullptr;
  try {
    return std::make_shared<net::TlsServer>(net::TlsServer::choosing_from(certificates));
  } catch (const std::runtime_error& error) {
    node.fail(error.what());
    return nullptr;
  }
}

std::optional<core::Micros> read_idle_timeout(const Node& node) {
  const auto timeout = node.duration();
  if (timeout && (*timeout < std::chrono::milliseconds{100} || *timeout > std::chrono::hours{24}))
    node.fail("this is out of range", "give from 100ms to 24h");
  return timeout;
}

}  // namespace

NetworkOptions read_network_options(Fields& fields, ListenerProtocol protocol) {
  constexpr std::int64_t most_connections = 100'000'000;
  return {
      .tls = read_listener_tls(fields["tls"], protocol),
      .proxy_protocol = fields["proxy_protocol"].flag().value_or(false),
      .max_connections = fields["max_connections"].integer(1, most_connections),
      .max_connections_per_client = fields["max_connections_per_client"].integer(1, most_connections),
      .idle_timeout =
          protocol == ListenerProtocol::http ? read_idle_timeout(fields["idle_timeout"]) : std::nullopt,
  };
}

void review_proxy_protocol(const Node& trusted_proxies, const Listeners& listeners) {
  if (!trusted_proxies.items().empty()) return;
  for (const std::string_view name : Listeners::names) {
    const auto expects_header = [](const Listener& listener) { return listener.network.proxy_protocol; };
    if (std::ranges::none_of(listeners.named(name), expects_header)) continue;
    return trusted_proxies.fail("proxy_protocol is on, but only a trusted proxy's header is believed",
                                "list the balancers in trusted_proxies");
  }
}

}  // namespace penstock::config
