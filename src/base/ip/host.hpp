#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// A host as a URL writes it: a name, an IPv4 address, or an IPv6 address in brackets.
namespace penstock::ip {

/// `host`, in brackets if it is an IPv6 address.
inline std::string url_host(const std::string& host) {
  return host.find(':') == std::string::npos ? host : '[' + host + ']';
}

inline std::string host_and_port(const std::string& host, std::uint16_t port) {
  return url_host(host) + ':' + std::to_string(port);
}

/// `authority` without its port. An IPv6 address keeps its brackets, and gives nothing if one is missing.
constexpr std::string_view without_port(std::string_view authority) {
  return authority.substr(0, authority.starts_with('[') ? authority.find(']') + 1 : authority.find(':'));
}

}  // namespace penstock::ip
