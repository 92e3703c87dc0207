#pragma once

#include <optional>
#include <string_view>

#include "base/pool/pool.hpp"
#include "io/http/exchange.hpp"
#include "server/admission/admission.hpp"
#include "server/responses/identity_headers.hpp"
#include "server/service/context.hpp"

namespace penstock::service {

/// Tells another proxy whether a request that it describes may pass, by the policy's routes.
class ForwardAuth {
 public:
  /// Each has a path of its own, so that a header from a client is never mistaken for one from the proxy.
  enum class Dialect {
    forwarded,      ///< Traefik and Caddy: `X-Forwarded-Method`, `-Host` and `-Uri`.
    nginx,          ///< The same, but it takes only 401 and 403 as refusals, and no body.
    ingress_nginx,  ///< As nginx, with `X-Original-Method` and `X-Original-URL`.
    envoy,          ///< The request's own method and host, and its target after a prefix.
  };

  /// The dialect that is spoken at this path, if any.
  static std::optional<Dialect> dialect_at(std::string_view path);

  ForwardAuth(net::Loop& loop, ServiceContext& context);
  ~ForwardAuth();

  void handle(http::Exchange& exchange, Dialect dialect);

 private:
  class Subrequest;

  /// For a request whose limits need something that a proxy never tells.
  admission::Rejection unenforceable(std::string_view need);
  void answer_preflight(http::Exchange& exchange, Dialect dialect, const policy::Request& request);
  void send_refusal(http::Exchange& exchange, Dialect dialect, int status, http::Headers& headers,
                    std::string_view problem);
  void reject(http::Exchange& exchange, Dialect dialect, const admission::Rejection& rejection);
  void respond(http::Exchange& exchange, Dialect dialect, const engine::Verdict* verdict,
               const responses::Caller& caller);

  net::Loop& loop_;
  ServiceContext& context_;
  http::Headers headers_;
  core::Micros next_warning_{};
  pool::Pool<Subrequest> subrequests_;
};

}  // namespace penstock::service
