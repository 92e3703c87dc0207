#pragma once

#include <memory>

#include "server/admin/grant_registry.hpp"
#include "server/alerts/monitor.hpp"

namespace penstock::process {

/// The node's alerts, on the thread that all of these belong to.
std::unique_ptr<alerts::Monitor> make_alert_monitor(net::Loop& loop, engine::Engine& engine,
                                                    ledger::RecordMirror& records,
                                                    const admin::GrantRegistry& grants);

}  // namespace penstock::process
