#include "io/http/server.hpp"
#include "io/resp/server.hpp"
#include "server/process/counting_options.hpp"
#include "server/process/server.hpp"
#include "server/service/commands.hpp"
#include "server/service/handlers.hpp"

namespace penstock::process {
namespace {

/// A listener of the decision service, with its own token.
class ServiceListener : public WorkerListener {
 public:
  void use(const Settings& settings) override { context_.use(service_settings(settings)); }

 protected:
  using Setting = std::optional<config::Listener> config::Listeners::*;

  ServiceListener(Worker& worker, Setting setting, const Settings& settings)
      : setting_(setting), context_(worker.engine(), worker.server().bans(), service_settings(settings)) {}

  service::ServiceContext& context() { return context_; }

 private:
  service::Settings service_settings(const Settings& settings) const {
    return {settings.config.policy, policy::ListenerToken{(settings.config.listen.*setting_)->token}};
  }

  Setting setting_;
  service::ServiceContext context_;
};

service::HoldDirectory& process_holds() {
  static service::HoldDirectory directory;
  return directory;
}

class ApiListener final : public ServiceListener {
 public:
  ApiListener(Worker& worker, const net::Port& port, const Settings& settings)
      : ServiceListener(worker, &config::Listeners::api, settings),
        holds_(worker.loop(), process_holds(), worker.store().shared_holds()),
        handler_(worker.loop(), context(), holds_),
        server_(worker.loop(), port, handler_, counting_options(worker.server(), "(api)")) {
    server_.set_idle_timeout(settings.config.listen.api->network.idle_timeout);
  }

  void use(const Settings& settings) override {
    ServiceListener::use(settings);
    server_.set_idle_timeout(settings.config.listen.api->network.idle_timeout);
  }
  void drain(net::Task done) override { server_.drain(std::move(done)); }

 private:
  service::Holds holds_;
  service::ApiHandler handler_;
  http::Server server_;
};

http::ServerOptions grpc_options(Worker& worker) {
  http::ServerOptions options = counting_options(worker.server(), "(grpc)");
  options.id_header = {};  // Envoy would show it to no one.
  options.ignores_authority = true;
  return options;
}

class GrpcListener final : public ServiceListener {
 public:
  GrpcListener(Worker& worker, const net::Port& port, const Settings& settings)
      : ServiceListener(worker, &config::Listeners::grpc, settings),
        handler_(context()),
        server_(worker.loop(), port, handler_, grpc_options(worker)) {
    server_.set_idle_timeout(settings.config.listen.grpc->network.idle_timeout);
  }

  void use(const Settings& settings) override {
    ServiceListener::use(settings);
    server_.set_idle_timeout(settings.config.listen.grpc->network.idle_timeout);
  }
  void drain(net::Task done) override { server_.drain(std::move(done)); }

 private:
  service::GrpcHandler handler_;
  http::Server server_;
};

class RespListener final : public ServiceListener {
 public:
  RespListener(Worker& worker, const net::Port& port, const Settings& settings)
      : ServiceListener(worker, &config::Listeners::resp, settings),
        server_(worker.loop(), port, [this](resp::Outbox& outbox) {
          return std::make_unique<service::Commands>(context(), outbox);
        }) {}

  void drain(net::Task done) override { server_.drain(std::move(done)); }

 private:
  resp::Server server_;
};

}  // namespace

std::unique_ptr<WorkerListener> open_api(Worker& worker, const net::Port& port, const Settings& settings) {
  return std::make_unique<ApiListener>(worker, port, settings);
}

std::unique_ptr<WorkerListener> open_grpc(Worker& worker, const net::Port& port, const Settings& settings) {
  return std::make_unique<GrpcListener>(worker, port, settings);
}

std::unique_ptr<WorkerListener> open_resp(Worker& worker, const net::Port& port, const Settings& settings) {
  return std::make_unique<RespListener>(worker, port, settings);
}

}  // namespace penstock::process
