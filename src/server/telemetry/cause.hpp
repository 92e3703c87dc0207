#pragma once

#include <string_view>

#include "limits/engine/verdict.hpp"

// Why a request got the response that it did, as the metrics and the access log name it.
namespace penstock::telemetry::cause {

inline constexpr std::string_view upstream = "upstream";  ///< Its own response, whatever the status.
inline constexpr std::string_view upstream_timeout = "upstream_timeout";
inline constexpr std::string_view upstream_error = "upstream_error";
inline constexpr std::string_view ok = "ok";  ///< A success that Penstock made itself.

inline constexpr std::string_view limit = "limit";
inline constexpr std::string_view ban = "ban";
inline constexpr std::string_view block = "block";
inline constexpr std::string_view queue = "queue";  ///< An upstream's rate had no room for it in time.
inline constexpr std::string_view shed = "shed";    ///< No server had a slot for it in time.

inline constexpr std::string_view store = "store";          ///< It failed, and a limit says to refuse then.
inline constexpr std::string_view not_ready = "not_ready";  ///< Tenants or tokens' keys are not yet known.
inline constexpr std::string_view busy = "busy";            ///< One of Penstock's own bounds was reached.
inline constexpr std::string_view internal = "internal";

inline constexpr std::string_view unauthorized = "unauthorized";
inline constexpr std::string_view forbidden = "forbidden";
inline constexpr std::string_view not_found = "not_found";
inline constexpr std::string_view invalid = "invalid";
inline constexpr std::string_view client_left = "client_left";

/// As in nginx, the status of a request whose client left before any response.
inline constexpr int client_left_status = 499;

/// The usual cause of a response that Penstock makes itself with this status.
constexpr std::string_view of(int status) {
  switch (status) {
    case 401:
      return unauthorized;
    case 403:
      return forbidden;
    case 404:
      return not_found;
    case 429:
      return limit;
    case client_left_status:
      return client_left;
    case 503:
      return busy;
    default:
      if (status < 400) return ok;
      return status < 500 ? invalid : internal;
  }
}

constexpr std::string_view of(const engine::Verdict& verdict) {
  if (verdict.allowed) return ok;
  return verdict.unavailable ? store : limit;
}

}  // namespace penstock::telemetry::cause
