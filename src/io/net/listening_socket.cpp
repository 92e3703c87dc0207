#include "io/net/listening_socket.hpp"

#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

#include "io/net/unix_socket.hpp"

namespace penstock::net {
namespace {

[[noreturn]] void fail_to_listen(const ip::ListenAddress& address, const std::string& cause) {
  throw std::runtime_error{"cannot listen on " + address.to_string() + ": " + cause};
}

void require_listening_step(bool succeeded, const ip::ListenAddress& address) {
  if (!succeeded) fail_to_listen(address, describe_errno(errno));
}

Descriptor bind_tcp(const ip::ListenAddress& address) {
  Descriptor descriptor = Descriptor::open_tcp(address.endpoint.address);
  require_listening_step(static_cast<bool>(descriptor), address);
  descriptor.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  if (!address.endpoint.address.is_v4()) descriptor.set_option(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  SocketAddress name{address.endpoint};
  require_listening_step(::bind(descriptor.get(), name.get(), name.size) == 0, address);
  return descriptor;
}

Descriptor bind_unix(const ip::ListenAddress& address, std::filesystem::perms mode) {
  auto name = unix_address(address.path);
  if (!name) fail_to_listen(address, "the path is too long");

  // A socket's file outlives its process, so one that refuses connections is stale and can go.
  if (struct stat existing{}; ::lstat(address.path.c_str(), &existing) == 0) {
    if (!S_ISSOCK(existing.st_mode)) fail_to_listen(address, "a file that is not a socket is there");
    const Descriptor probe = open_unix_socket();
    if (::connect(probe.get(), name->get(), name->size) != 0 && errno == ECONNREFUSED)
      require_listening_step(::unlink(address.path.c_str()) == 0, address);
  }
  Descriptor descriptor = open_unix_socket();
  require_listening_step(descriptor && ::bind(descriptor.get(), name->get(), name->size) == 0, address);
  // Nobody can connect before listen(2), so the umask's permissions never apply.
  require_listening_step(::chmod(address.path.c_str(), static_cast<mode_t>(mode)) == 0, address);
  return descriptor;
}

int socket_option(const Descriptor& descriptor, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  ::getsockopt(descriptor.get(), SOL_SOCKET, name, &value, &size);
  return value;
}

}  // namespace

Descriptor listen_on(const ip::ListenAddress& address, std::filesystem::perms mode) {
  Descriptor descriptor = address.is_unix() ? bind_unix(address, mode) : bind_tcp(address);
  require_listening_step(::listen(descriptor.get(), SOMAXCONN) == 0, address);
  return descriptor;
}

std::optional<ip::ListenAddress> listening_address(const Descriptor& descriptor) {
  SocketAddress name;
  if (socket_option(descriptor, SO_ACCEPTCONN) == 0 || socket_option(descriptor, SO_TYPE) != SOCK_STREAM ||
      ::getsockname(descriptor.get(), name.get(), &name.size) != 0) {
    return std::nullopt;
  }
  if (name.storage.ss_family != AF_UNIX) return ip::ListenAddress{.endpoint = to_endpoint(*name.get())};
  sockaddr_un file{};
  std::memcpy(&file, &name.storage, sizeof file);
  return ip::ListenAddress{.path =
                               std::string(file.sun_path, ::strnlen(file.sun_path, sizeof file.sun_path))};
}

}  // namespace penstock::net
