#include "server/gateway/forwarding.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "base/log/log.hpp"
#include "base/log/peer_problems.hpp"
#include "base/text/ascii.hpp"
#include "io/http/url.hpp"
#include "server/gateway/header_rules.hpp"
#include "server/responses/identity_headers.hpp"
#include "server/responses/text.hpp"

namespace penstock::gateway {
namespace {

bool is_forwarding_header(std::string_view name) {
  constexpr std::string_view prefix = "x-forwarded-";
  return is_header_name(name.substr(0, prefix.size()), prefix) || is_header_name(name, "forwarded") ||
         is_header_name(name, "x-real-ip");
}

bool is_penstock_header(std::string_view name) {
  constexpr std::string_view prefix = "penstock-";
  if (!is_header_name(name.substr(0, prefix.size()), prefix)) return false;
  name.remove_prefix(prefix.size());
  return is_header_name(name, "request-id") || is_header_name(name, "tenant") ||
         is_header_name(name, "plan") || is_header_name(name, "team");
}

bool is_identity_header(const policy::Identity& identity, std::string_view name) {
  const auto is_this = [&](const std::optional<policy::Fact>& fact) {
    return fact && fact->kind == policy::Fact::Kind::header && is_header_name(name, fact->name);
  };
  return is_this(identity.tenant) || is_this(identity.plan) || is_this(identity.team);
}

void add_forwarded_for(http::Headers& headers, const ip::Address& peer, bool trusted) {
  constexpr std::string_view name = "X-Forwarded-For";
  const ip::AddressText address = peer.text();
  if (!trusted) return headers.add_unchecked(name, address.view());
  responses::Text chain;
  headers.remove_if([&](http::Header header) {
    const bool earlier = text::equal_ignoring_case(header.name, name);
    if (earlier && !header.value.empty()) chain << header.value << ", ";
    return earlier;
  });
  headers.add_unchecked(name, (chain << address.view()).view());
}

/// What follows `upstream_url` in `location`; none if that is not under it.
std::optional<std::string_view> below(std::string_view upstream_url, std::string_view base_path,
                                      std::string_view location) {
  const auto scheme_end = location.find("://");
  if (scheme_end == std::string_view::npos) return std::nullopt;
  const auto origin_end = std::min(location.find_first_of("/?#", scheme_end + 3), location.size());
  const auto origin = http::Url::parse(location.substr(0, origin_end));
  const auto own = http::Url::parse(upstream_url);
  if (!origin || !own || origin->tls != own->tls || origin->host != own->host || origin->port != own->port)
    return std::nullopt;
  location.remove_prefix(origin_end);
  if (!location.starts_with(base_path)) return std::nullopt;
  location.remove_prefix(base_path.size());
  return location.empty() || location.find_first_of("/?#") == 0 ? std::optional{location} : std::nullopt;
}

/// What `strip_prefix` took off the request's path, as the client spelled it.
std::string_view stripped_prefix(const Context& context) {
  std::string_view path = context.exchange->request().path();
  const std::string_view sent = std::string_view{context.target}.substr(0, context.target.find('?'));
  if (context.route->strip_segments == 0) return {};
  if (path.ends_with(sent)) path.remove_suffix(sent.size());
  return path;
}

}  // namespace

void remove_proxy_headers(const policy::Policy& policy, http::Headers& headers) {
  headers.remove_if([&](http::Header header) {
    return is_forwarding_header(header.name) || is_penstock_header(header.name) ||
           is_identity_header(policy.identity, header.name) ||
           is_header_name(header.name, policy.client_address.header);
  });
}

void write_outbound_head(const Context& context, http::RequestHead& outbound) {
  const http::Exchange& exchange = *context.exchange;
  const http::RequestHead& request = exchange.request();
  const policy::Policy& policy = context.config->policy();
  const policy::Upstream& upstream = *context.upstream;

  outbound.method = request.method;
  outbound.target = context.target;
  outbound.authority = upstream.preserve_host ? std::string_view{request.authority} : "";
  outbound.content_length = request.content_length;
  outbound.websocket = request.websocket;
  http::Headers& headers = outbound.headers;
  headers.clear();
  headers.append(request.headers);

  // A provider is another company's server, and learns nothing about the clients.
  const bool is_provider = upstream.is_provider();
  const bool trusted = !is_provider && policy.trusts(exchange.peer().address);
  if (trusted) {
    // A proxy passes on what it does not know, so these may be the client's.
    headers.remove_if([](http::Header header) { return is_penstock_header(header.name); });
  } else {
    remove_proxy_headers(policy, headers);
  }
  if (is_provider) return;
  add_forwarded_for(headers, exchange.peer().address, trusted);
  const auto add_unless_given = [&](std::string_view name, std::string_view value) {
    if (!value.empty() && !(trusted && headers.contains(name))) headers.add_unchecked(name, value);
  };
  add_unless_given("X-Forwarded-Proto", exchange.is_tls() ? "https" : "http");
  add_unless_given("X-Forwarded-Host", request.authority);
  if (upstream.has_key()) return;
  if (!headers.contains("x-request-id")) headers.add_unchecked("X-Request-Id", exchange.id());
  headers.add_unchecked(responses::request_id_header, exchange.id());
  const std::string_view plan = context.plan != nullptr ? std::string_view{context.plan->name} : "";
  responses::add_caller_headers(headers, {context.tenant, plan, context.team}, responses::IfEmpty::leave_out);
}

void rewrite_location(const Context& context, http::Headers& response) {
  const policy::Upstream& upstream = *context.upstream;
  const auto location = response.find("location");
  if (!location || upstream.is_provider()) return;
  auto rest = below(upstream.url, upstream.base_path, *location);
  for (std::size_t i = 1; !rest && upstream.pool && i < upstream.pool->urls.size(); ++i)
    rest = below(upstream.pool->urls[i], upstream.base_path, *location);
  // Such a server knows itself only by the `Host` that it is sent.
  if (!rest && !upstream.headers.host.empty()) {
    rest =
        below((upstream.tls ? "https://" : "http://") + upstream.headers.host, upstream.base_path, *location);
  } else if (!rest && !upstream.socket.empty() && !upstream.preserve_host) {
    rest = below("http://localhost", "", *location);
  }
  if (!rest) return;
  std::string path = std::string{stripped_prefix(context)}.append(*rest);
  if (!path.starts_with('/')) path.insert(0, "/");
  // A browser would take what follows two slashes for a host. It drops the dot segment.
  if (path.find_first_of("/\\\t", 1) == 1) path.insert(0, "/.");
  response.set("Location", path);
}

void note_untrusted_forwarding(const ip::Address& peer) {
  constexpr int persistent = 10;
  constexpr std::size_t most_peers = 64;
  static std::atomic<bool> warned{false};
  static std::mutex mutex;
  static std::map<ip::Address, int> sightings;

  log::count(log::PeerProblem::untrusted_proxy);
  if (warned.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock{mutex};
  if (sightings.size() > most_peers) sightings.clear();
  if (++sightings[peer] < persistent || warned.exchange(true)) return;
  log::warning(
      "{0} keeps sending X-Forwarded-For, which is ignored, so all the clients behind it count as one. "
      "If it is your proxy or load balancer, add to the config: trusted_proxies: [\"{0}\"]",
      peer.to_string());
}

}  // namespace penstock::gateway
