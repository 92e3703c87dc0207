#include "server/admin/self_service.hpp"
#include "server/gateway/gateway.hpp"
#include "server/process/counting_options.hpp"
#include "server/process/http_listener.hpp"
#include "server/process/server.hpp"

namespace penstock::process {
namespace {

class GatewayFrontEnd final {
 public:
  GatewayFrontEnd(Worker& worker, const Settings& settings)
      : self_service_(worker.engine(), worker.store().ledger()),
        gateway_(worker.loop(), worker.engine(), worker.server().bans(), worker.scheduler(),
                 worker.server().id_secrets(), settings.config.store.has_value(), settings.gateway,
                 {admin::self_service_paths,
                  [this, &worker](http::Exchange& exchange, policy::Evaluator& evaluator) {
                    return self_service_.intercept(exchange, gateway::request_of(exchange), evaluator,
                                                   worker.engine().now());
                  }}) {
    gateway_.note_refusals_in(worker.refusals());
  }

  void use(const Settings& settings) { gateway_.use(settings.gateway); }
  http::Handler& handler() { return gateway_; }
  bool idle() const { return gateway_.idle(); }

 private:
  admin::SelfService self_service_;
  gateway::Gateway gateway_;
};

}  // namespace

std::unique_ptr<WorkerListener> open_gateway(Worker& worker, const OpenPort& port, const Settings& settings) {
  return std::make_unique<HttpListener<GatewayFrontEnd>>(worker, port, settings,
                                                         counting_options(worker.server(), "(none)"));
}

}  // namespace penstock::process
