#include "server/upgrade/channel.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/time.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "store/handover/counts.hpp"

namespace penstock::upgrade {
namespace {

using MessageSize = std::array<char, sizeof(std::uint32_t)>;

}  // namespace

std::string message::terms(const std::filesystem::path& data_dir) {
  return fmt::format("format {} and {}", store::handover::format_version,
                     data_dir.empty() ? "a shared store"
                                      : "data_dir " + std::filesystem::weakly_canonical(data_dir).string());
}

Channel::Channel(net::Descriptor socket) : socket_(std::move(socket)) {
  const timeval limit{.tv_sec = patience.count(), .tv_usec = 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

bool Channel::send(std::string_view message) const {
  const auto size = std::bit_cast<MessageSize>(static_cast<std::uint32_t>(message.size()));
  const std::string framed = std::string{size.data(), size.size()}.append(message);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t sent = socket_.send(rest, {});
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) {
      close();
      return false;
    }
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::optional<std::string> Channel::receive() const {
  MessageSize size{};
  if (!fill(size)) return std::nullopt;
  std::string message(std::bit_cast<std::uint32_t>(size), '\0');
  if (!fill(message)) return std::nullopt;
  return message;
}

bool Channel::fill(std::span<char> bytes) const {
  while (!bytes.empty()) {
    const ssize_t received = socket_.receive(bytes);
    if (received < 0 && errno == EINTR) continue;
    if (received <= 0) {
      close();
      return false;
    }
    bytes = bytes.subspan(static_cast<std::size_t>(received));
  }
  return true;
}

bool Channel::is_readable() const {
  pollfd wanted{.fd = socket_.get(), .events = POLLIN, .revents = 0};
  int ready = ::poll(&wanted, 1, 0);
  while (ready < 0 && errno == EINTR) ready = ::poll(&wanted, 1, 0);
  return ready > 0;
}

void Channel::close() const {
  ::shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace penstock::upgrade
