#include <utility>

#include "base/log/log.hpp"
#include "base/log/peer_problems.hpp"
#include "io/net/listener.hpp"
#include "io/net/listening_socket.hpp"
#include "io/net/port_state.hpp"

namespace penstock::net {

Port::Port(const ip::Endpoint& endpoint, PortOptions options)
    : Port{listen_on({.endpoint = endpoint}), std::move(options)} {}

Port::Port(Descriptor listening, PortOptions options) : state_{std::make_shared<PortState>()} {
  state_->address = listening_address(listening).value_or(ip::ListenAddress{});
  state_->descriptor = std::move(listening);
  configure(std::move(options));
}

const ip::ListenAddress& Port::address() const {
  return state_->address;
}

const Descriptor& Port::descriptor() const {
  return state_->descriptor;
}

void Port::stop_accepting() {
  state_->is_accepting = false;
}

void Port::configure(PortOptions options) {
  const std::lock_guard lock{state_->mutex};
  state_->options = std::make_shared<const PortOptions>(std::move(options));
}

std::size_t Port::connections() const {
  const std::lock_guard lock{state_->mutex};
  return state_->connections;
}

void PortState::warn(std::string_view why) {
  log::count(log::PeerProblem::connection);
  const auto now = std::chrono::steady_clock::now();
  auto until = quiet_until.load();
  if (now < until || !quiet_until.compare_exchange_strong(until, now + std::chrono::seconds{10})) return;
  log::warning("refusing connections on {}: {}", address.to_string(), why);
}

std::shared_ptr<ConnectionSlot> ConnectionSlot::acquire(
    const std::shared_ptr<PortState>& port, const std::shared_ptr<PortState::ListenerEntry>& preferred) {
  const std::lock_guard lock{port->mutex};
  if (port->connections >= port->options->max_connections) return nullptr;
  const auto* least_busy = &preferred;
  for (const auto& entry : port->listeners) {
    if (entry->connections < (*least_busy)->connections) least_busy = &entry;
  }
  return std::make_shared<ConnectionSlot>(port, *least_busy);
}

ConnectionSlot::ConnectionSlot(std::shared_ptr<PortState> port,
                               std::shared_ptr<PortState::ListenerEntry> entry)
    : port_{std::move(port)}, entry_{std::move(entry)}, options_{port_->options} {
  ++port_->connections;
  ++entry_->connections;
}

ConnectionSlot::~ConnectionSlot() {
  const std::lock_guard lock{port_->mutex};
  --port_->connections;
  --entry_->connections;
  if (client_ && --port_->connections_by_client[*client_] == 0) port_->connections_by_client.erase(*client_);
}

bool ConnectionSlot::count_for_client(const ip::Address& address) {
  if (ip::any_contains(options_->trusted_proxies, address)) return true;
  const std::lock_guard lock{port_->mutex};
  const std::size_t count = ++port_->connections_by_client[address.client()];
  client_ = address.client();
  return count <= options_->max_connections_per_client;
}

}  // namespace penstock::net
