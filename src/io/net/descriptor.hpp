#pragma once

#include <sys/socket.h>

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/ip/address.hpp"

// The operating system's side of a socket.
namespace penstock::net {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  /// A non-blocking TCP socket with this project's options, which accepted sockets inherit.
  static Descriptor open_tcp(const ip::Address& address);

  /// Gives those options to a TCP socket for `address` that was opened elsewhere.
  void tune_tcp(const ip::Address& address) const;

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  void set_option(int level, int name, int value) const;
  /// As recv(2) and send(2). `second` follows `first` in the same call.
  ssize_t receive(std::span<char> into) const;
  ssize_t send(std::string_view first, std::string_view second) const;

 private:
  int number_ = -1;
};

struct SocketAddress {
  SocketAddress() = default;
  explicit SocketAddress(const ip::Endpoint& endpoint);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

/// The peer of a Unix socket is on this machine, and counts as 127.0.0.1.
ip::Endpoint to_endpoint(const sockaddr& address);

/// "connection refused" for ECONNREFUSED.
std::string describe_errno(int number);

}  // namespace penstock::net
