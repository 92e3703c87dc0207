#include "server/upgrade/inheritance.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/text/ascii.hpp"
#include "io/net/listening_socket.hpp"

namespace penstock::upgrade {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<int> numbers_from_predecessor() {
  std::vector<int> numbers;
  for (std::string_view list = variable(inherited_variable); !list.empty();) {
    if (const auto number = text::to_number<int>(text::take_until(list, ','))) numbers.push_back(*number);
  }
  return numbers;
}

/// As sd_listen_fds(3) describes.
std::vector<int> numbers_from_systemd() {
  constexpr int first = 3;
  std::vector<int> numbers;
  if (text::to_number<pid_t>(variable("LISTEN_PID")) != ::getpid()) return numbers;
  const int count = text::to_number<int>(variable("LISTEN_FDS")).value_or(0);
  for (int i = 0; i < count; ++i) numbers.push_back(first + i);
  return numbers;
}

bool is_wildcard(const ip::Address& address) {
  return address == ip::Address{} || address == ip::Address::parse("0.0.0.0");
}

bool serves_as(const ip::ListenAddress& bound, const ip::ListenAddress& wanted) {
  if (bound.is_unix() || wanted.is_unix()) {
    // systemd deletes a service's runtime directory at a restart, and with it the way to such a socket.
    std::error_code error;
    return bound == wanted && std::filesystem::is_socket(wanted.path, error);
  }
  const ip::Endpoint& has = bound.endpoint;
  // systemd binds a bare port to [::], which takes IPv4 too.
  const bool covers = has.address == wanted.endpoint.address ||
                      (has.address == ip::Address{} && is_wildcard(wanted.endpoint.address));
  return covers && (wanted.has_any_port() || has.port == wanted.endpoint.port);
}

}  // namespace

Inheritance Inheritance::receive() {
  Inheritance received;
  const bool is_upgrade = !variable(inherited_variable).empty();
  for (const int number : is_upgrade ? numbers_from_predecessor() : numbers_from_systemd()) {
    struct stat status{};
    if (::fstat(number, &status) != 0) continue;
    net::Descriptor descriptor{number};
    ::fcntl(number, F_SETFD, FD_CLOEXEC);
    if (const auto address = net::listening_address(descriptor)) {
      ::fcntl(number, F_SETFL, ::fcntl(number, F_GETFL) | O_NONBLOCK);
      if (!address->is_unix()) descriptor.tune_tcp(address->endpoint.address);
      received.sockets.push_back({*address, std::move(descriptor)});
    } else if (S_ISREG(status.st_mode)) {
      received.counts.emplace(std::move(descriptor));
    } else if (is_upgrade) {
      received.channel.emplace(std::move(descriptor));
    }
  }
  return received;
}

net::Descriptor Inheritance::claim(const ip::ListenAddress& wanted) {
  const auto found =
      std::ranges::find_if(sockets, [&](const Socket& socket) { return serves_as(socket.address, wanted); });
  if (found == sockets.end()) return {};
  net::Descriptor descriptor = std::move(found->descriptor);
  sockets.erase(found);
  return descriptor;
}

}  // namespace penstock::upgrade
