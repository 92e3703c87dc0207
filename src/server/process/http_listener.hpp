#pragma once

#include <utility>

#include "io/http/server.hpp"
#include "server/process/worker.hpp"

namespace penstock::process {

/// Serves a front end over HTTP on one port. A front end is made from the worker and the settings, and has
/// `use(settings)` and `handler()`. If its work can outlive a request, it also has `idle()`.
template <class FrontEnd>
class HttpListener final : public WorkerListener {
 public:
  HttpListener(Worker& worker, const OpenPort& port, const Settings& settings,
               const http::ServerOptions& options = {})
      : port_(port),
        front_end_(worker, settings),
        server_(worker.loop(), port.port, front_end_.handler(), options) {
    set_idle_timeout(settings);
  }

  void use(const Settings& settings) override {
    front_end_.use(settings);
    set_idle_timeout(settings);
  }
  void drain(net::Task done) override { server_.drain(std::move(done)); }
  bool idle() const override {
    if constexpr (requires { front_end_.idle(); }) return front_end_.idle();
    return true;
  }

 private:
  void set_idle_timeout(const Settings& settings) {
    server_.set_idle_timeout(port_.setting(settings).network.idle_timeout);
  }

  const OpenPort& port_;
  FrontEnd front_end_;
  http::Server server_;
};

}  // namespace penstock::process
