#pragma once

#include <filesystem>
#include <optional>

#include "base/ip/listen_address.hpp"
#include "io/net/descriptor.hpp"

namespace penstock::net {

/// Binds and listens. A Unix socket's file gets `mode`, and replaces one that nothing listens on. Throws
/// std::runtime_error, naming the address and the cause.
Descriptor listen_on(const ip::ListenAddress& address,
                     std::filesystem::perms mode = std::filesystem::perms::owner_all);

/// Where it is bound. None unless it is a stream socket that is listening.
std::optional<ip::ListenAddress> listening_address(const Descriptor& descriptor);

}  // namespace penstock::net
