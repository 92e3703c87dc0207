#pragma once

#include <string_view>

#include "io/http/exchange.hpp"

// The headers that tell a service whose request it has. Only Penstock may set them.
namespace penstock::responses {

inline constexpr std::string_view request_id_header = "Penstock-Request-Id";

/// Each is empty if there is none.
struct Caller {
  std::string_view tenant;
  std::string_view plan;
  std::string_view team;
};

enum class IfEmpty { leave_out, send };

/// Adds `Penstock-Tenant`, `-Plan` and `-Team`. `%`, quotes, backslashes, bytes outside ASCII and a space at
/// either end are percent-encoded, so that no two names arrive as one.
void add_caller_headers(http::Headers& headers, const Caller& caller, IfEmpty if_empty);

/// For a request from a trusted proxy: its `X-Request-Id` becomes the exchange's id.
void adopt_request_id(http::Exchange& exchange);

}  // namespace penstock::responses
