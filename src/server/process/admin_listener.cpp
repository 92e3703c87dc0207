#include <algorithm>

#include "base/check/contain.hpp"
#include "base/check/invariant.hpp"
#include "server/admin/admin.hpp"
#include "server/gateway/upstream_client.hpp"
#include "server/process/http_listener.hpp"
#include "server/process/server.hpp"

namespace penstock::process {
namespace {

void add_pool_status(const std::shared_ptr<upstream::ServerPool>& pool, admin::UpstreamStatus& status) {
  if (!pool) return;
  status.shed += pool->shed_count();
  for (const upstream::ServerStatus& server : pool->status()) {
    if (std::ranges::count(status.servers, server.name, &admin::UpstreamStatus::Server::name) == 0)
      status.servers.push_back({server.name, server.healthy, server.in_flight, server.limit});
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

admin::Services admin_services(Worker& worker) {
  Server& server = worker.server();
  ledger::Ledger& ledger = worker.store().ledger();
  return {.loop = worker.loop(),
          .engine = worker.engine(),
          .ledger = ledger,
          .registry = server.registry(),
          .bans = server.ban_records(),
          .telemetry = server.telemetry(),
          .process_status =
              [&server, &ledger] {
                return admin::ProcessStatus{ledger.health(),
                                            server.storage().memory().counts(),
                                            server.draining(),
                                            server.last_reload_failed(),
                                            check::failures() + check::exceptions(),
                                            upstream_statuses(server.config()),
                                            server.bans().counts()};
              },
          .alert_counts = [&server] { return server.alert_monitor().counts(); },
          .reload = [&server] { return server.reload(); }};
}

policy::ListenerToken admin_token(const Settings& settings) {
  return policy::ListenerToken{settings.config.listen.admin->token};
}

class AdminFrontEnd final {
 public:
  AdminFrontEnd(Worker& worker, const Settings& settings)
      : admin_(admin_services(worker), settings.config.policy, admin_token(settings)) {}

  void use(const Settings& settings) { admin_.use(settings.config.policy, admin_token(settings)); }
  http::Handler& handler() { return admin_; }

 private:
  admin::Admin admin_;
};

}  // namespace

std::unique_ptr<WorkerListener> open_admin(Worker& worker, const OpenPort& port, const Settings& settings) {
  return std::make_unique<HttpListener<AdminFrontEnd>>(worker, port, settings);
}

}  // namespace penstock::process
