#include "server/admin/api_request.hpp"

#include <fmt/format.h>

#include "base/text/ascii.hpp"
#include "io/http/pending_response.hpp"
#include "io/http/url.hpp"
#include "server/responses/json.hpp"
#include "server/responses/problem.hpp"

namespace penstock::admin {
namespace {

std::string decoded(std::string_view text) {
  std::optional<std::string> result = http::percent_decode(text);
  if (!result) throw std::invalid_argument{"The address has a malformed percent-escape."};
  return std::move(*result);
}

http::Headers headers_of(const Response& response) {
  http::Headers headers{{"Content-Type", response.type},
                        {"Cache-Control", "no-store"},
                        {"X-Content-Type-Options", "nosniff"},
                        {"Content-Security-Policy",
                         "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                         "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                         "require-trusted-types-for 'script'"}};
  responses::set_error_headers(headers, response.status);
  if (response.status == 429) headers.add("Retry-After", "1");
  if (response.replicated) headers.add("Penstock-Replicated", *response.replicated ? "true" : "false");
  if (!response.file_name.empty())
    headers.add("Content-Disposition", fmt::format("attachment; filename=\"{}\"", response.file_name));
  return headers;
}

}  // namespace

ApiRequest::ApiRequest(std::string_view request_method, std::string_view target,
                       std::string_view request_body)
    : method(request_method == "HEAD" ? "GET" : request_method), body(request_body) {
  std::string_view segments = text::take_until(target, '?').substr(1);
  while (!segments.empty()) path.push_back(decoded(text::take_until(segments, '/')));
  query = target;
  decoded(query);
}

bool ApiRequest::is(std::string_view wanted_method, std::string_view pattern) const {
  pattern.remove_prefix(1);
  for (const std::string& segment : path) {
    const std::string_view wanted = text::take_until(pattern, '/');
    if (segment.empty() || (wanted != "*" && wanted != segment)) return false;
  }
  return pattern.empty() && method == wanted_method;
}

std::optional<std::string> ApiRequest::parameter(std::string_view name) const {
  return http::query_value(query, name);
}

void ApiRequest::allow_parameters(std::initializer_list<std::string_view> names) const {
  for (std::string_view rest = query; !rest.empty();) {
    std::string_view pair = text::take_until(rest, '&');
    const std::string name = decoded(text::take_until(pair, '='));
    if (name.empty() || std::ranges::find(names, name) != names.end()) continue;
    throw std::invalid_argument{
        fmt::format("There is no parameter \"{}\"; use {}.", name, fmt::join(names, ", "))};
  }
}

Response problem(int status, std::string_view detail) {
  return {status, responses::problem_type, responses::problem(status, detail).body};
}

Response with_replicated(Response response, std::optional<bool> replicated) {
  response.replicated = replicated;
  if (replicated && response.body.starts_with("{\""))
    response.body.insert(1, fmt::format("\"replicated\":{},", *replicated));
  return response;
}

void respond_on_error(const Respond& respond, const std::function<void()>& work) {
  try {
    work();
  } catch (const ApiError& refusal) {
    respond(problem(refusal.status, refusal.what()));
  } catch (const std::invalid_argument& error) {
    respond(problem(400, error.what()));
  } catch (const std::exception& error) {
    respond(problem(500, error.what()));
  }
}

Respond responder(http::Exchange& exchange) {
  return [pending = std::make_shared<http::PendingResponse>(exchange)](const Response& response) {
    http::Exchange* const open = pending->take();
    if (open == nullptr) return;
    if (!response.rest) return open->respond(response.status, headers_of(response), response.body);
    send_long_body(*open, {.status = response.status, .headers = headers_of(response)}, response.body,
                   response.rest);
  };
}

}  // namespace penstock::admin
