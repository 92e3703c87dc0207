#include "server/upgrade/systemd.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/log/log.hpp"
#include "io/net/descriptor.hpp"

namespace penstock::upgrade::systemd {
namespace {

constexpr int barrier_timeout_ms = 2000;

std::string_view notify_socket() {
  const char* path = std::getenv("NOTIFY_SOCKET");
  return path != nullptr ? path : "";
}

void notify(std::string state, int descriptor = -1) {
  const std::string_view path = notify_socket();
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';  // An abstract name.

  iovec text{state.data(), state.size()};
  msghdr message{.msg_name = &address,
                 .msg_namelen = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()),
                 .msg_iov = &text,
                 .msg_iovlen = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptor)> control{};
  if (descriptor >= 0) {
    const cmsghdr header{CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(control.data(), &header, sizeof header);
    std::memcpy(&control[CMSG_LEN(0)], &descriptor, sizeof descriptor);
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  const net::Descriptor socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  if (::sendmsg(socket.get(), &message, MSG_NOSIGNAL) < 0)
    log::warning("cannot notify systemd at {}: {}", path, net::describe_errno(errno));
}

/// systemd closes the pipe's other end when it has handled every earlier message.
void wait_until_handled() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const net::Descriptor reading{ends[0]};
  notify("BARRIER=1", net::Descriptor{ends[1]}.get());
  pollfd closed{.fd = reading.get(), .events = 0, .revents = 0};
  ::poll(&closed, 1, barrier_timeout_ms);
}

}  // namespace

bool is_present() {
  return !notify_socket().empty();
}

void announce() {
  notify(fmt::format("MAINPID={}\nREADY=1", ::getpid()));
}

void keep(std::string_view name, std::span<const int> descriptors) {
  if (!is_present()) return;
  notify(fmt::format("FDSTOREREMOVE=1\nFDNAME={}", name));
  for (const int descriptor : descriptors) notify(fmt::format("FDSTORE=1\nFDNAME={}", name), descriptor);
  wait_until_handled();
}

}  // namespace penstock::upgrade::systemd
