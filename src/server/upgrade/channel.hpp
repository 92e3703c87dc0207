#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/net/descriptor.hpp"

// An upgrade, between the old process and the new one that it has started:
//   1. The new one reads its config and takes the sockets. It sends its `terms`.
//   2. The old one pauses, writes out its counts and closes `data_dir`. It sends `take_over` or `take_all`.
//   3. The new one loads them, and sends `serving`. Until then the old one can carry on without it.
//   4. The old one sends the decision service's open holds. Only then does the new one accept connections.
//   5. The old one finishes its requests. It sends each decision, settlement and ban, and waits for the
//   result.
namespace penstock::upgrade {

/// How long either process waits for the other's next message.
inline constexpr std::chrono::seconds patience{60};

namespace message {
/// What the two processes must agree on. `data_dir` is empty with a shared store.
std::string terms(const std::filesystem::path& data_dir);
inline constexpr std::string_view take_over = "take over";
inline constexpr std::string_view take_all = "take over, with the open data_dir";
inline constexpr std::string_view serving = "serving";
}  // namespace message

/// Whole messages on a Unix socket. Calls block, for `patience` at most. After a failure, both ends find the
/// channel closed.
class Channel {
 public:
  explicit Channel(net::Descriptor socket);

  const net::Descriptor& descriptor() const { return socket_; }
  bool send(std::string_view message) const;
  std::optional<std::string> receive() const;
  /// Whether `receive` has something to read, or would find the channel closed.
  bool is_readable() const;
  void close() const;

 private:
  bool fill(std::span<char> bytes) const;

  net::Descriptor socket_;
};

}  // namespace penstock::upgrade
