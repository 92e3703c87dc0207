#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "base/text/ascii.hpp"
#include "io/http/url.hpp"
#include "policy/config/sections.hpp"

namespace penstock::config {
namespace {

ip::Endpoint parse_endpoint(std::string_view written) {
  std::string full{text::trim(written)};
  if (full.find(':') == std::string::npos) full.insert(0, "127.0.0.1:");
  if (full.starts_with(':')) full.insert(0, "0.0.0.0");
  if (constexpr std::string_view name = "localhost"; text::starts_with_ignoring_case(full, "localhost:")) {
    full.replace(0, name.size(), "127.0.0.1");
  }
  const auto endpoint = ip::Endpoint::parse(full);
  if (!endpoint) {
    throw std::invalid_argument(fmt::format(
        "\"{}\" is not an address and a port; write it like 127.0.0.1:8080, 0.0.0.0:8080 or '[::1]:8080'",
        written));
  }
  return *endpoint;
}

ip::ListenAddress parse_listen_address(std::string_view written) {
  if (!written.starts_with("unix:")) return {.endpoint = parse_endpoint(written)};
  const auto url = http::Url::parse_upstream(written);
  if (!url) {
    throw std::invalid_argument{
        "a Unix socket needs a full path of at most 107 bytes; write it like "
        "unix:/run/penstock/gateway.sock"};
  }
  return {.path = std::filesystem::path{url->socket}.lexically_normal()};
}

std::filesystem::perms parse_socket_mode(std::string_view written) {
  if (written.size() == 4 && written.starts_with('0')) written.remove_prefix(1);
  if (written.size() != 3 || written.find_first_not_of("01234567") != std::string_view::npos)
    throw std::invalid_argument{"these are not permissions; write them in octal, like 0660"};
  return static_cast<std::filesystem::perms>(std::stoi(std::string{written}, nullptr, 8));
}

/// The gateway is open to all. The others are for those who show a token. Some proxies that call the gRPC
/// listener can send none, so its config may waive the token.
enum class Access { open, by_token, by_token_unless_waived, by_token_or_read_token };

/// Returns whether the listener has a token, or needs none.
bool read_access(const Node& node, Fields& fields, Access access, Listener& listener) {
  if (access == Access::open) return true;
  const bool has_token = static_cast<bool>(fields["token"]);
  listener.token = fields["token"].secret().value_or("");
  if (access == Access::by_token_or_read_token && fields["read_token"]) {
    listener.read_token = fields["read_token"].secret().value_or("");
    if (!has_token) {
      node.fail("with no token, anyone who can read can also make changes", "add a token beside read_token");
    } else if (!listener.token.empty() && listener.read_token == listener.token) {
      node.fail("read_token is the same as token", "give each its own secret");
    }
  }
  if (access != Access::by_token_unless_waived || !fields["allow_anonymous"].flag().value_or(false))
    return has_token;
  if (has_token) node.fail("a listener with a token is not anonymous", "remove token or allow_anonymous");
  return true;
}

bool read_redirect(const Node& node, const NetworkOptions& network) {
  constexpr std::array<std::string_view, 1> schemes{"https"};
  const bool redirects = node.choice(schemes).has_value();
  if (redirects && network.tls) node.fail("this listener is HTTPS already", "remove redirect or tls");
  return redirects;
}

/// Whether a socket on `wide` also takes the connections to `narrow`, so that both cannot be bound.
bool takes_connections_to(const ip::ListenAddress& wide, const ip::ListenAddress& narrow) {
  if (wide.is_unix() || narrow.is_unix() || wide.endpoint.port != narrow.endpoint.port) return false;
  const ip::Address& bound = wide.endpoint.address;
  return bound == ip::Address{} ||
         (bound == ip::Address::parse("0.0.0.0") && narrow.endpoint.address.is_v4());
}

void check_address_is_free(const Node& node, const ip::ListenAddress& address,
                           const std::vector<ip::ListenAddress>& taken) {
  if (address.has_any_port()) return;
  for (const ip::ListenAddress& other : taken) {
    if (other == address) return node.fail("another listener has this address", "give each its own port");
    if (takes_connections_to(other, address) || takes_connections_to(address, other)) {
      return node.fail(fmt::format("this address overlaps {}", other.to_string()),
                       "keep the wider one; 0.0.0.0 takes all of IPv4, and [::] both IPv6 and IPv4");
    }
  }
}

std::optional<Listener> read_listener(const Node& node, Access access, std::vector<ip::ListenAddress>& taken,
                                      ListenerProtocol protocol = ListenerProtocol::http) {
  if (!node) return std::nullopt;
  Listener listener;
  std::optional<ip::ListenAddress> address;
  bool is_guarded = access == Access::open;
  if (node.is_map()) {
    Fields fields{node};
    address = fields.required("address").parse(parse_listen_address);
    listener.network = read_network_options(fields, protocol);
    is_guarded = read_access(node, fields, access, listener);
    if (access == Access::open) listener.redirects = read_redirect(fields["redirect"], listener.network);
    listener.mode = fields["mode"].parse(parse_socket_mode).value_or(listener.mode);
    if (fields["mode"] && address && !address->is_unix())
      fields["mode"].fail("only a Unix socket has permissions", "remove mode");
  } else {
    address = node.parse(parse_listen_address);
  }
  if (!address) return listener;

  listener.address = *address;
  if (!is_guarded && !address->is_local()) {
    node.fail("beyond loopback this listener needs a token", "write {address: ADDRESS, token: \"${TOKEN}\"}");
  }
  check_address_is_free(node, *address, taken);
  taken.push_back(*address);
  return listener;
}

std::vector<Listener> read_gateway_listeners(const Node& node, std::vector<ip::ListenAddress>& taken) {
  constexpr std::size_t most = 32;
  std::vector<Listener> listeners;
  for (const Node& item : node.items()) {
    if (auto listener = read_listener(item, Access::open, taken)) listeners.push_back(std::move(*listener));
  }
  if (listeners.size() > most) node.fail("there are more than 32 addresses", "listen on 0.0.0.0 or [::]");
  return listeners;
}

}  // namespace

std::span<const Listener> Listeners::named(std::string_view name) const {
  if (name == "gateway") return gateway;
  for (const auto& [its_name, listener] :
       {std::pair{"api", &api}, {"grpc", &grpc}, {"resp", &resp}, {"admin", &admin}}) {
    if (name == its_name && listener->has_value()) return {&**listener, 1};
  }
  return {};
}

Listeners read_listeners(const Node& node) {
  std::vector<ip::ListenAddress> taken;
  if (!node.is_map()) return {.gateway = read_gateway_listeners(node, taken)};
  Fields fields{node};
  return {
      .gateway = read_gateway_listeners(fields["gateway"], taken),
      .api = read_listener(fields["api"], Access::by_token, taken),
      .grpc = read_listener(fields["grpc"], Access::by_token_unless_waived, taken),
      .resp = read_listener(fields["resp"], Access::by_token, taken, ListenerProtocol::resp),
      .admin = read_listener(fields["admin"], Access::by_token_or_read_token, taken),
  };
}

}  // namespace penstock::config
