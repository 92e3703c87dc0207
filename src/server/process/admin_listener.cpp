#include "server/admin/admin.hpp"
#include "server/process/http_listener.hpp"
#include "server/process/server.hpp"

namespace penstock::process {
namespace {

admin::Services admin_services(Worker& worker) {
  Server& server = worker.server();
  ledger::Ledger& ledger = worker.store().ledger();
  return {.loop = worker.loop(),
          .engine = worker.engine(),
          .ledger = ledger,
          .registry = server.registry(),
          .bans = server.ban_records(),
          .records = server.records(),
          .fleet = server.fleet(),
          .telemetry = server.telemetry(),
          .alert_counts = [&server] { return server.alert_monitor().counts(); },
          .on_reset = [&server](const engine::Charge& charge) { server.alert_monitor().note_reset(charge); },
          .reload = [&server](Server::OnReload done) { server.reload(std::move(done)); }};
}

admin::Tokens admin_tokens(const Settings& settings) {
  const config::Listener& listener = *settings.config.listen.admin;
  return {policy::ListenerToken{listener.token}, policy::ListenerToken{listener.read_token}};
}

class AdminFrontEnd final {
 public:
  AdminFrontEnd(Worker& worker, const Settings& settings)
      : admin_(admin_services(worker), settings.config.policy, admin_tokens(settings)) {}

  void use(const Settings& settings) { admin_.use(settings.config.policy, admin_tokens(settings)); }
  http::Handler& handler() { return admin_; }

 private:
  admin::Admin admin_;
};

}  // namespace

std::unique_ptr<WorkerListener> open_admin(Worker& worker, const OpenPort& port, const Settings& settings) {
  return std::make_unique<HttpListener<AdminFrontEnd>>(worker, port, settings);
}

}  // namespace penstock::process
