#pragma once

#include <string>
#include <vector>

#include "server/bans/list.hpp"
#include "server/process/listeners.hpp"
#include "server/upgrade/inheritance.hpp"

namespace penstock::process {

/// Opens a port for each of the config's listeners, on an inherited socket if one fits, and closes the other
/// inherited sockets. Throws std::runtime_error.
std::vector<OpenPort> open_ports(const config::Config& config, upgrade::Inheritance& inheritance,
                                 bans::List& bans);

net::PortOptions port_options(const config::Config& config, const ListenerKind& kind, std::size_t index,
                              bans::List& bans);

std::vector<int> descriptors_of(const std::vector<OpenPort>& ports);
/// Has systemd, if it is there, keep the ports open through a restart.
void keep_through_restarts(const std::vector<OpenPort>& ports);

/// Puts back the listeners whose sockets `next` would change, and adds their names to `kept`.
void keep_open_sockets(const config::Listeners& running, config::Listeners& next,
                       std::vector<std::string>& kept);

}  // namespace penstock::process
