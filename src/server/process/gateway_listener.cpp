#include "io/http/server.hpp"
#include "server/admin/usage_api.hpp"
#include "server/gateway/gateway.hpp"
#include "server/process/counting_options.hpp"
#include "server/process/server.hpp"

namespace penstock::process {
namespace {

class GatewayListener final : public WorkerListener {
 public:
  GatewayListener(Worker& worker, const net::Port& port, const Settings& settings)
      : usage_(worker.store().ledger()),
        gateway_(worker.loop(), worker.engine(), worker.server().bans(), worker.scheduler(),
                 settings.config.store.has_value(), settings.gateway,
                 {admin::usage_path,
                  [this, &worker](http::Exchange& exchange, policy::Evaluator& evaluator) {
                    return usage_.intercept(exchange, gateway::request_of(exchange), evaluator,
                                            worker.engine().now());
                  }}),
        server_(worker.loop(), port, gateway_, counting_options(worker.server(), "(none)")) {
    server_.set_idle_timeout(settings.config.listen.gateway->network.idle_timeout);
  }

  void use(const Settings& settings) override {
    gateway_.use(settings.gateway);
    server_.set_idle_timeout(settings.config.listen.gateway->network.idle_timeout);
  }
  void drain(net::Task done) override { server_.drain(std::move(done)); }
  bool idle() const override { return gateway_.idle(); }

 private:
  admin::UsageApi usage_;
  gateway::Gateway gateway_;
  http::Server server_;
};

}  // namespace

std::unique_ptr<WorkerListener> open_gateway(Worker& worker, const net::Port& port,
                                             const Settings& settings) {
  return std::make_unique<GatewayListener>(worker, port, settings);
}

}  // namespace penstock::process
