#pragma once

#include <string>

#include "policy/config/config.hpp"
#include "server/bans/list.hpp"

namespace penstock::process {

/// Lays the tenants, teams, keys and grants of the config's store over its policy, and fills `bans`, as a
/// server does when it starts. It works beside a running server. Returns why it could not, or nothing.
std::string load_run_time_changes(const config::Config& config, bans::List& bans);

}  // namespace penstock::process
