#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "limits/engine/memory_store.hpp"
#include "policy/rules/policy.hpp"
#include "server/admin/api_request.hpp"
#include "server/bans/list.hpp"
#include "server/telemetry/history.hpp"
#include "server/telemetry/refusal.hpp"

namespace penstock::admin {

/// An upstream that has a queue.
struct UpstreamStatus {
  struct Server {
    std::string name;
    bool healthy = true;
    int in_flight = 0;
    std::optional<int> limit;
    std::optional<core::Micros> latency{};  ///< Its usual time to a response.
  };

  std::size_t waiting = 0;
  std::uint64_t shed = 0;
  std::vector<Server> servers;  ///< Empty unless it has a pool.
};

/// The state of the process, besides what its engines count.
struct ProcessStatus {
  ledger::Health health;
  engine::MemoryStore::Counts memory;
  bool draining = false;
  bool last_reload_failed = false;
  std::uint64_t internal_errors = 0;  ///< Failed invariants, and exceptions that ended a request.
  std::map<std::string, UpstreamStatus> upstreams;
  bans::List::Counts bans{};
};

/// The limits that have seen requests, and the configured ones that have not.
std::map<std::string, telemetry::Counts> counts_by_limit(const telemetry::Snapshot& snapshot,
                                                         const policy::Policy& policy);

/// Whether a reload has taken the limit out of the config. Those that checks make were never in it.
bool is_removed(const std::string& limit, const telemetry::History& history, const policy::Policy& policy);

/// `GET /v1/status`: this node's own figures.
Response status_response(const ProcessStatus& process_status, const telemetry::Snapshot& snapshot,
                         const telemetry::History& history, const telemetry::Refusals& refusals,
                         const policy::Policy& policy, bool can_change);

}  // namespace penstock::admin
