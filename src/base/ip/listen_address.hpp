#pragma once

#include <string>

#include "base/ip/address.hpp"

namespace penstock::ip {

/// Where a listener is bound: an IP address and a port, or a Unix socket's file.
struct ListenAddress {
  Endpoint endpoint{};  ///< With port zero the system chooses. Unused for a Unix socket.
  std::string path{};   ///< Empty for TCP.

  bool is_unix() const { return !path.empty(); }
  /// Whether only this machine can connect.
  bool is_local() const { return is_unix() || endpoint.address.is_loopback(); }
  bool has_any_port() const { return !is_unix() && endpoint.port == 0; }
  std::string to_string() const { return is_unix() ? "unix:" + path : endpoint.to_string(); }

  friend bool operator==(const ListenAddress&, const ListenAddress&) = default;
};

}  // namespace penstock::ip
