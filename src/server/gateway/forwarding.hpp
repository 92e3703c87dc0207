#pragma once

#include "server/gateway/context.hpp"

namespace penstock::gateway {

/// Removes the headers that only a trusted proxy may send: `X-Forwarded-*`, `Forwarded`, `X-Real-IP` and
/// those that name a tenant or a plan. Penstock's own, such as `Penstock-Tenant`, go too. None of them is
/// ever accepted in trailers.
void remove_proxy_headers(const policy::Policy& policy, http::Headers& headers);

/// Makes `outbound` the request head as the upstream should see it: with `X-Forwarded-For`, `-Host` and
/// `-Proto`, and without those headers unless a trusted proxy sent them. The operator's own service, which
/// has no `api` or `api_key`, also learns the request's id and its tenant.
void write_outbound_head(const Context& context, http::RequestHead& outbound);

/// Turns a `Location` under the upstream's own URL into the path at which the gateway serves it, so that the
/// client is not sent around the gateway.
void rewrite_location(const Context& context, http::Headers& response);

/// Notes that `peer`, which is not trusted, sent `X-Forwarded-For`. If that keeps happening, the
/// process warns once. Safe across threads.
void note_untrusted_forwarding(const ip::Address& peer);

}  // namespace penstock::gateway
