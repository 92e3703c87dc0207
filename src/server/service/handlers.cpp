#include "server/service/handlers.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "embedded/openapi.hpp"
#include "io/http/whole_body.hpp"
#include "server/service/grpc.hpp"
#include "server/service/respond.hpp"
#include "server/telemetry/cause.hpp"

namespace penstock::service {
namespace {

/// Gives an authorized POST's body to `endpoint.*method`, and responds 400 if that rejects it.
template <auto method, std::size_t max_bytes = max_check_bytes, class Endpoint>
void serve_post(http::Exchange& exchange, const policy::ListenerToken& token, Endpoint& endpoint) {
  if (!require_method(exchange, "POST") || !require_token(exchange, token)) return;
  const auto run = [&endpoint](http::Exchange& client, std::string_view body) {
    try {
      (endpoint.*method)(client, body);
    } catch (const CheckUnavailable& error) {
      client.attribution().cause = telemetry::cause::not_ready;
      respond_problem(client, 503, error.what());
    } catch (const std::invalid_argument& error) {
      respond_problem(client, 400, error.what());
    }
  };
  http::read_whole_body(exchange, max_bytes, run, [](http::Exchange& client) {
    respond_problem(client, 413, fmt::format("The body is at most {} KB", max_bytes / 1024));
  });
}

void serve_text(http::Exchange& exchange, std::string_view type, std::string_view text) {
  if (exchange.request().method == "HEAD" || require_method(exchange, "GET")) {
    exchange.respond(200, {{"Content-Type", type}}, text);
  }
}

/// The paths that both listeners have.
void serve_common(http::Exchange& exchange, const policy::ListenerToken& token, EnvoyService& envoy) {
  const std::string_view path = exchange.request().path();
  if (path == "/json")
    return serve_post<&EnvoyService::handle_json, grpc::max_message_bytes>(exchange, token, envoy);
  if (path == "/healthz" || path == "/healthcheck") return serve_text(exchange, "text/plain", "OK");
  respond_problem(exchange, 404, "This listener has no such path");
}

}  // namespace

void ApiHandler::handle(http::Exchange& exchange) {
  const std::string_view path = exchange.request().path();
  const policy::ListenerToken& token = context_.token();
  if (path == "/v1/check") return serve_post<&Checks::check>(exchange, token, checks_);
  if (path == "/v1/settle") return serve_post<&Checks::settle>(exchange, token, checks_);
  if (path == "/v1/release") return serve_post<&Checks::release>(exchange, token, checks_);
  if (const auto dialect = ForwardAuth::dialect_at(path)) return forward_auth_.handle(exchange, *dialect);
  if (path == "/openapi.json") return serve_text(exchange, json_type, embedded::openapi);
  serve_common(exchange, token, envoy_);
}

void GrpcHandler::handle(http::Exchange& exchange) {
  if (grpc::is_call(exchange.request())) return envoy_.handle_call(exchange);
  serve_common(exchange, context_.token(), envoy_);
}

}  // namespace penstock::service
