#pragma once

#include <optional>
#include <vector>

#include "base/ip/listen_address.hpp"
#include "server/upgrade/channel.hpp"
#include "server/upgrade/counts_file.hpp"

namespace penstock::upgrade {

/// Lists the descriptors that an old process passes to a new one, with commas between them.
inline constexpr const char* inherited_variable = "PENSTOCK_INHERITED";

/// What this process was started with: by an old one that it replaces, or by systemd.
struct Inheritance {
  struct Socket {
    ip::ListenAddress address;
    net::Descriptor descriptor;
  };

  /// Takes the descriptors that the environment names. Call it once.
  static Inheritance receive();

  /// Takes the socket that serves as `wanted`, if there is one.
  net::Descriptor claim(const ip::ListenAddress& wanted);

  std::vector<Socket> sockets;
  std::optional<CountsFile> counts;
  std::optional<Channel> channel;  ///< Only in an upgrade.
};

}  // namespace penstock::upgrade
