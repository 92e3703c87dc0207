#include "server/responses/cors.hpp"

#include <fmt/format.h>

#include "base/log/peer_problems.hpp"

namespace penstock::responses {
namespace {

constexpr std::string_view exposed_headers =
    "Retry-After, RateLimit, RateLimit-Policy, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, "
    "WWW-Authenticate, retry-after-ms, x-should-retry, Penstock-Request-Id";

std::optional<std::string_view> allowed_origin(const policy::Cors& cors, const http::RequestHead& request) {
  const auto origin = request.headers.find("origin");
  return origin && cors.allows(*origin) ? origin : std::nullopt;
}

/// Adds the configured list or, if there is none, what was asked for.
void add_list(http::Headers& response, std::string_view name, const std::vector<std::string>& configured,
              std::optional<std::string_view> asked = {}) {
  if (!configured.empty()) {
    response.add(name, fmt::to_string(fmt::join(configured, ", ")));
  } else if (asked) {
    response.add(name, *asked);
  }
}

}  // namespace

bool is_preflight(std::string_view method, const http::Headers& headers) {
  return method == "OPTIONS" && headers.contains("origin") &&
         headers.contains("access-control-request-method");
}

std::optional<std::string_view> check_preflight(const policy::Cors& cors, const http::RequestHead& request) {
  if (allowed_origin(cors, request)) return std::nullopt;
  log::report(log::PeerProblem::origin,
              "a preflight was refused: cors.origins does not list its page's origin");
  return "Pages from this origin may not call this service.";
}

http::Headers preflight_headers(const policy::Cors& cors, const http::RequestHead& request) {
  http::Headers response;
  const http::Headers& asked = request.headers;
  add_list(response, "Access-Control-Allow-Methods", cors.methods,
           asked.find("access-control-request-method"));
  add_list(response, "Access-Control-Allow-Headers", cors.headers,
           asked.find("access-control-request-headers"));
  response.add("Access-Control-Max-Age", fmt::to_string(cors.max_age / std::chrono::seconds{1}));
  response.add("Vary", "Access-Control-Request-Method, Access-Control-Request-Headers");
  return response;
}

void add_cors_headers(const policy::Cors& cors, const http::RequestHead& request, http::Headers& response) {
  response.remove("access-control-allow-origin");
  response.remove("access-control-allow-credentials");
  response.add_unchecked("Vary", "Origin");
  const auto origin = allowed_origin(cors, request);
  if (!origin) return;
  response.add("Access-Control-Allow-Origin", *origin);
  if (cors.credentials) response.add_unchecked("Access-Control-Allow-Credentials", "true");
  response.add_unchecked("Access-Control-Expose-Headers", exposed_headers);
  add_list(response, "Access-Control-Expose-Headers", cors.expose_headers);
}

}  // namespace penstock::responses
