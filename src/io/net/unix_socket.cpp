#include "io/net/unix_socket.hpp"

#include <sys/un.h>

#include <cstring>

namespace penstock::net {

Descriptor open_unix_socket() {
  return Descriptor{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
}

std::optional<SocketAddress> unix_address(std::string_view path) {
  sockaddr_un file{.sun_family = AF_UNIX};
  if (path.size() >= sizeof file.sun_path) return std::nullopt;
  path.copy(file.sun_path, path.size());
  SocketAddress address;
  address.size = sizeof file;
  std::memcpy(&address.storage, &file, sizeof file);
  return address;
}

}  // namespace penstock::net
