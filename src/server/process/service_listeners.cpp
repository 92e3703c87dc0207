#include "io/resp/server.hpp"
#include "server/process/counting_options.hpp"
#include "server/process/http_listener.hpp"
#include "server/process/server.hpp"
#include "server/service/commands.hpp"
#include "server/service/handlers.hpp"

namespace penstock::process {
namespace {

/// One interface of the decision service, with its own token.
class ServiceFrontEnd {
 public:
  using Setting = std::optional<config::Listener> config::Listeners::*;

  ServiceFrontEnd(Worker& worker, Setting setting, const Settings& settings)
      : setting_(setting), context_(worker.engine(), worker.server().bans(), service_settings(settings)) {
    context_.note_refusals_in(worker.refusals());
  }

  void use(const Settings& settings) { context_.use(service_settings(settings)); }
  service::ServiceContext& context() { return context_; }

 private:
  service::Settings service_settings(const Settings& settings) const {
    return {settings.config.policy, policy::ListenerToken{(settings.config.listen.*setting_)->token}};
  }

  Setting setting_;
  service::ServiceContext context_;
};

class ApiFrontEnd final : public ServiceFrontEnd {
 public:
  ApiFrontEnd(Worker& worker, const Settings& settings)
      : ServiceFrontEnd(worker, &config::Listeners::api, settings),
        holds_(worker.loop(), worker.server().holds(), worker.store().shared_holds()),
        handler_(worker.loop(), context(), holds_) {}

  http::Handler& handler() { return handler_; }

 private:
  service::Holds holds_;
  service::ApiHandler handler_;
};

class GrpcFrontEnd final : public ServiceFrontEnd {
 public:
  GrpcFrontEnd(Worker& worker, const Settings& settings)
      : ServiceFrontEnd(worker, &config::Listeners::grpc, settings), handler_(context()) {}

  http::Handler& handler() { return handler_; }

 private:
  service::GrpcHandler handler_;
};

class RespListener final : public WorkerListener {
 public:
  RespListener(Worker& worker, const net::Port& port, const Settings& settings)
      : front_end_(worker, &config::Listeners::resp, settings),
        server_(worker.loop(), port, [this](resp::Outbox& outbox) {
          return std::make_unique<service::Commands>(front_end_.context(), outbox);
        }) {}

  void use(const Settings& settings) override { front_end_.use(settings); }
  void drain(net::Task done) override { server_.drain(std::move(done)); }

 private:
  ServiceFrontEnd front_end_;
  resp::Server server_;
};

}  // namespace

std::unique_ptr<WorkerListener> open_api(Worker& worker, const OpenPort& port, const Settings& settings) {
  return std::make_unique<HttpListener<ApiFrontEnd>>(worker, port, settings,
                                                     counting_options(worker.server(), "(api)"));
}

std::unique_ptr<WorkerListener> open_grpc(Worker& worker, const OpenPort& port, const Settings& settings) {
  http::ServerOptions options = counting_options(worker.server(), "(grpc)");
  options.id_header = {};  // Envoy would show it to no one.
  options.ignores_authority = true;
  return std::make_unique<HttpListener<GrpcFrontEnd>>(worker, port, settings, options);
}

std::unique_ptr<WorkerListener> open_resp(Worker& worker, const OpenPort& port, const Settings& settings) {
  return std::make_unique<RespListener>(worker, port.port, settings);
}

}  // namespace penstock::process
