#pragma once

#include <optional>
#include <string_view>

#include "io/http/message.hpp"
#include "policy/rules/policy.hpp"

// Lets pages on other origins call through Penstock and read its refusals.
namespace penstock::responses {

bool is_preflight(std::string_view method, const http::Headers& headers);

/// Logs and returns the reason for a 403, unless the preflight's origin is allowed.
std::optional<std::string_view> check_preflight(const policy::Cors& cors, const http::RequestHead& request);

/// The headers that allow what a preflight asks about.
http::Headers preflight_headers(const policy::Cors& cors, const http::RequestHead& request);

/// Lets the request's origin, if it is allowed, read `response`. It replaces what the upstream allowed.
void add_cors_headers(const policy::Cors& cors, const http::RequestHead& request, http::Headers& response);

}  // namespace penstock::responses
