#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "io/net/descriptor.hpp"
#include "io/net/listener.hpp"

namespace penstock::net {

/// What the listeners of one port share.
struct PortState {
  /// One listener, and how many connections it has.
  struct ListenerEntry {
    Loop* loop;
    std::weak_ptr<Listener::State> listener;
    std::size_t connections = 0;
  };

  /// Logs why connections are refused, at most once in ten seconds.
  void warn(std::string_view why);

  Descriptor descriptor;
  ip::ListenAddress address;
  std::atomic<bool> is_accepting = true;
  std::atomic<std::chrono::steady_clock::time_point> quiet_until;

  std::mutex mutex;  ///< Guards all that follows.
  std::shared_ptr<const PortOptions> options;
  std::vector<std::shared_ptr<ListenerEntry>> listeners;
  std::size_t connections = 0;
  std::map<ip::Address, std::size_t> connections_by_client;
};

/// Counts one connection against its port's limits, for as long as this object lives.
class ConnectionSlot {
 public:
  /// Null if the port is full. A tie for the least busy listener goes to `preferred`.
  static std::shared_ptr<ConnectionSlot> acquire(const std::shared_ptr<PortState>& port,
                                                 const std::shared_ptr<PortState::ListenerEntry>& preferred);

  ConnectionSlot(std::shared_ptr<PortState> port, std::shared_ptr<PortState::ListenerEntry> entry);
  ~ConnectionSlot();
  ConnectionSlot(const ConnectionSlot&) = delete;
  ConnectionSlot& operator=(const ConnectionSlot&) = delete;

  /// Counts the connection against its client. False if that client has too many.
  bool count_for_client(const ip::Address& address);

  /// The options in force when it was accepted.
  const PortOptions& options() const { return *options_; }
  const std::shared_ptr<PortState::ListenerEntry>& entry() const { return entry_; }

 private:
  std::shared_ptr<PortState> port_;
  std::shared_ptr<PortState::ListenerEntry> entry_;
  std::shared_ptr<const PortOptions> options_;
  std::optional<ip::Address> client_;
};

}  // namespace penstock::net
