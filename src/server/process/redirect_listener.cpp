#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "base/ip/host.hpp"
#include "server/process/counting_options.hpp"
#include "server/process/http_listener.hpp"

namespace penstock::process {
namespace {

constexpr std::uint16_t https_port = 443;

/// The authority without its port. Empty if that is not a host's name or address.
std::string_view host_to_redirect(std::string_view authority) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:[]";
  if (authority.find_first_not_of(allowed) != std::string_view::npos) return {};
  return ip::without_port(authority);
}

/// Sends every request to the same URL in HTTPS.
class RedirectFrontEnd final : public http::Handler {
 public:
  RedirectFrontEnd(Worker& /*worker*/, const Settings& settings) { use(settings); }

  /// The port is that of the gateway's first TLS listener. It is 443 if one has that, or none has a port.
  void use(const Settings& settings) {
    port_suffix_.clear();
    for (const config::Listener& listener : settings.config.listen.gateway) {
      const std::uint16_t port = listener.address.endpoint.port;
      if (!listener.network.tls || port == 0) continue;
      if (port == https_port) return port_suffix_.clear();
      if (port_suffix_.empty()) port_suffix_ = fmt::format(":{}", port);
    }
  }
  http::Handler& handler() { return *this; }

 private:
  void handle(http::Exchange& exchange) override {
    const http::RequestHead& request = exchange.request();
    const std::string_view host = host_to_redirect(request.authority);
    http::Headers headers;
    if (host.empty() || !request.target.starts_with('/')) {
      headers.add("Content-Type", "text/plain");
      return exchange.respond(400, headers, "A redirect to HTTPS needs a Host header and a path.\n");
    }
    headers.add("Location", fmt::format("https://{}{}{}", host, port_suffix_, request.target));
    // After a 301 a client may repeat any request as a GET. After a 308 it may not.
    exchange.respond(request.method == "GET" || request.method == "HEAD" ? 301 : 308, headers, "");
  }

  std::string port_suffix_;
};

}  // namespace

std::unique_ptr<WorkerListener> open_redirect(Worker& worker, const OpenPort& port,
                                              const Settings& settings) {
  return std::make_unique<HttpListener<RedirectFrontEnd>>(worker, port, settings,
                                                          counting_options(worker.server(), "(none)"));
}

}  // namespace penstock::process
