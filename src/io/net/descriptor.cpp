#include "io/net/descriptor.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <uv.h>

#include <array>
#include <bit>
#include <cstring>

namespace penstock::net {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::open_tcp(const ip::Address& address) {
  Descriptor opened{
      ::socket(address.is_v4() ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (opened) opened.tune_tcp(address);
  return opened;
}

void Descriptor::tune_tcp(const ip::Address& address) const {
  set_option(IPPROTO_TCP, TCP_NODELAY, 1);
  // A slow reader then pins little of the kernel's memory, and its progress shows in small steps.
  set_option(IPPROTO_TCP, TCP_NOTSENT_LOWAT, 256 << 10);
  // Keep-alive probes stop a NAT from dropping a silent stream, and detect a peer that has vanished.
  set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(IPPROTO_TCP, TCP_KEEPINTVL, 15);
  if (address.is_loopback()) {
    // Loopback has no congestion to model or pace for, so it gets the cheapest control that Linux always has.
    constexpr std::string_view control = "reno";
    ::setsockopt(number_, IPPROTO_TCP, TCP_CONGESTION, control.data(), control.size());
  }
}

void Descriptor::set_option(int level, int name, int value) const {
  ::setsockopt(number_, level, name, &value, sizeof value);
}

// These go straight to the kernel. The C library's forms are cancellation points, which costs two atomic
// operations a call.
ssize_t Descriptor::receive(std::span<char> into) const {
  return ::syscall(SYS_recvfrom, number_, into.data(), into.size(), 0, nullptr, nullptr);
}

ssize_t Descriptor::send(std::string_view first, std::string_view second) const {
  if (second.empty())
    return ::syscall(SYS_sendto, number_, first.data(), first.size(), MSG_NOSIGNAL, nullptr, 0);
  const auto piece = [](std::string_view bytes) {
    return iovec{const_cast<char*>(bytes.data()), bytes.size()};
  };
  std::array pieces{piece(first), piece(second)};
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return ::syscall(SYS_sendmsg, number_, &message, MSG_NOSIGNAL);
}

SocketAddress::SocketAddress(const ip::Endpoint& endpoint) {
  const auto store = [this](const auto& address) {
    size = sizeof address;
    std::memcpy(&storage, &address, size);
  };
  if (endpoint.address.is_v4()) {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
    std::memcpy(&address.sin_addr, &endpoint.address.bytes[12], sizeof address.sin_addr);
    store(address);
  } else {
    sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    std::memcpy(&address.sin6_addr, endpoint.address.bytes.data(), sizeof address.sin6_addr);
    store(address);
  }
}

ip::Endpoint to_endpoint(const sockaddr& address) {
  if (address.sa_family == AF_UNIX) return {ip::Address::v4(std::array<std::uint8_t, 4>{127, 0, 0, 1})};
  if (address.sa_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &address, sizeof v4);
    return {ip::Address::v4(std::bit_cast<std::array<std::uint8_t, 4>>(v4.sin_addr)), ntohs(v4.sin_port)};
  }
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
  return {std::bit_cast<ip::Address>(v6.sin6_addr), ntohs(v6.sin6_port)};
}

std::string describe_errno(int number) {
  return uv_strerror(uv_translate_sys_error(number));
}

}  // namespace penstock::net
