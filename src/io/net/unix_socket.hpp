#pragma once

#include <optional>
#include <string_view>

#include "io/net/descriptor.hpp"

namespace penstock::net {

/// A non-blocking Unix stream socket. Empty on failure, with the cause in `errno`.
Descriptor open_unix_socket();

/// None if the path is too long for a socket's address.
std::optional<SocketAddress> unix_address(std::string_view path);

}  // namespace penstock::net
