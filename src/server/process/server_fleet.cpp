// The part of `Server` that gathers its figures, for its own admin listener and for those of other nodes.

#include <fmt/format.h>

#include <algorithm>

#include "base/check/contain.hpp"
#include "base/check/invariant.hpp"
#include "limits/engine/system_clock.hpp"
#include "server/gateway/upstream_client.hpp"
#include "server/process/server.hpp"
#include "server/process/worker_thread.hpp"

namespace penstock::process {
namespace {

void add_pool_status(const std::shared_ptr<upstream::ServerPool>& pool, admin::UpstreamStatus& status) {
  if (!pool) return;
  status.shed += pool->shed_count();
  for (const upstream::ServerStatus& server : pool->status()) {
    if (std::ranges::count(status.servers, server.name, &admin::UpstreamStatus::Server::name) == 0)
      status.servers.push_back({server.name, server.healthy, server.in_flight, server.limit, server.latency});
  }
}

std::map<std::string, admin::UpstreamStatus> upstream_statuses(const config::Config& config) {
  std::map<std::string, admin::UpstreamStatus> statuses;
  for (const policy::Upstream& upstream : config.policy->upstreams) {
    const auto pacer = gateway::pacer_of(upstream, config.store.has_value());
    if (!pacer) continue;
    admin::UpstreamStatus& status = statuses[upstream.name];
    status.waiting = pacer->waiting();
    add_pool_status(gateway::pool_of(upstream, upstream), status);
    for (const policy::Upstream& fallback : upstream.fallbacks) {
      if (fallback.name == upstream.name && fallback.url != upstream.url)
        add_pool_status(gateway::pool_of(upstream, fallback), status);
    }
  }
  return statuses;
}

admin::ProcessStatus status_of_process(Server& server, ledger::Ledger& ledger) {
  return admin::ProcessStatus{ledger.health(),
                              server.storage().memory().counts(),
                              server.draining(),
                              server.last_reload_failed(),
                              check::failures() + check::exceptions(),
                              upstream_statuses(server.config()),
                              server.bans().counts()};
}

}  // namespace

void Server::join_fleet() {
  const auto refusals = [this](const telemetry::RefusalQuery& query) {
    const core::Micros wall = engine::system_now().wall;
    telemetry::Refusals found;
    for (const auto& thread : threads_)
      found.append(thread->call([&](Worker& worker) { return worker.refusals()->find(query, wall); }));
    return found;
  };
  const std::uint16_t port = ports_.front().port.endpoint().port;
  fleet_.emplace(
      loop_, *records_, config().store.has_value(),
      admin::OwnFigures::Sources{
          .name = port != 0 ? fmt::format("{}:{}", admin::host_name(), port) : admin::host_name(),
          .telemetry = telemetry_,
          .wall_clock = [] { return engine::system_now().wall; },
          .process_status = [this] { return status_of_process(*this, main_worker_->store().ledger()); },
          .policy = [this]() -> const policy::Policy& { return *config().policy; },
          .refusals = refusals});
}

}  // namespace penstock::process
