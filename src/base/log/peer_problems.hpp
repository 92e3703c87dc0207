#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/log/log.hpp"

// Peers that were turned away, or whose requests no limit could count rightly. A proxy often hides such a
// refusal, or admits the request, so the operator learns of it only here. Safe across threads.
namespace penstock::log {

enum class PeerProblem {
  connection,
  tls_handshake,
  proxy_header,
  malformed_http,
  token,
  grpc_call,
  envoy_domain,
  forward_auth,
  client_address,
  malformed_resp,
  origin,
  body_size,
  untrusted_proxy,
  admin_token,
  http_bound,
  chunked_body,
};

/// Indexed by `PeerProblem`.
inline constexpr std::array<std::string_view, 16> peer_problem_names{
    "connection",      "tls_handshake", "proxy_header",   "malformed_http", "token",  "grpc_call",
    "envoy_domain",    "forward_auth",  "client_address", "malformed_resp", "origin", "body_size",
    "untrusted_proxy", "admin_token",   "http_bound",     "chunked_body"};

/// Counts one. Returns whether to log it: each kind is logged at most once in ten minutes.
bool count(PeerProblem problem);
std::uint64_t total(PeerProblem problem);

/// Counts one, and logs it if that is due.
template <class... Args>
void report(PeerProblem problem, fmt::format_string<Args...> format, Args&&... args) {
  if (count(problem)) warning(format, std::forward<Args>(args)...);
}

}  // namespace penstock::log
