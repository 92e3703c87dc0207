#include "policy/rules/client_address.hpp"

#include <algorithm>

#include "base/log/peer_problems.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::policy {
namespace {

/// Entry number `hops` from the right of a list that may take several header lines.
std::optional<ip::Address> entry_from_right(const Request& request, std::string_view header,
                                            std::size_t hops) {
  const auto each_entry = [&](auto visit) {
    request.headers.each(header, [&](std::string_view line) {
      while (!line.empty()) visit(text::trim(text::take_until(line, ',')));
    });
  };
  std::size_t left = 0;
  each_entry([&](std::string_view /*entry*/) { ++left; });
  std::optional<ip::Address> address;
  each_entry([&](std::string_view entry) {
    if (left-- != hops) return;
    // CloudFront always adds a port, and puts no brackets around an IPv6 address.
    if (header == "cloudfront-viewer-address") entry = entry.substr(0, entry.rfind(':'));
    address = parse_client_address(entry);
  });
  return address;
}

std::optional<ip::Address> stated_client(const Request& request, const Policy& policy) {
  const AddressSource& source = policy.client_address;
  if (source.header.empty() && source.hops == 0) return std::nullopt;
  if (!policy.trusts(request.peer)) {
    // A proxy that asks forward auth passes on any client's headers, so its own peer must be trusted.
    const auto last_hop = entry_from_right(request, "x-forwarded-for", 1);
    if (!last_hop || !policy.trusts(*last_hop)) return std::nullopt;
  }
  const auto client = source.hops == 0 ? entry_from_right(request, source.header, 1)
                                       : entry_from_right(request, "x-forwarded-for", source.hops);
  if (!client) {
    log::report(log::PeerProblem::client_address,
                "a request from the proxy {} has no address where client_address says, so it may count as "
                "the proxy's own",
                request.peer.text().view());
  }
  return client;
}

}  // namespace

std::optional<ip::Address> parse_client_address(std::string_view text) {
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (std::ranges::count(text, ':') == 1) {
    if (!text::to_number<std::uint16_t>(text.substr(text.find(':') + 1))) return std::nullopt;
    text = text.substr(0, text.find(':'));
  }
  if (text.find(':') != std::string_view::npos) text = text.substr(0, text.find('%'));
  return ip::Address::parse(text);
}

ip::Address forwarded_client(const Request& request, std::span<const ip::Cidr> trusted_proxies) {
  std::optional<ip::Address> client;
  request.headers.each("x-forwarded-for", [&](std::string_view line) {
    std::optional<ip::Address> proxy;
    while (!line.empty()) {
      const auto comma = line.rfind(',');
      const auto entry = text::trim(line.substr(comma + 1));
      line = line.substr(0, comma == std::string_view::npos ? 0 : comma);
      if (entry.empty()) continue;

      const auto address = parse_client_address(entry);
      if (!address || !ip::any_contains(trusted_proxies, *address)) {
        client = address ? address : proxy;
        return;
      }
      proxy = address;
    }
    // If this line lists only trusted proxies, a client found in an earlier line stands.
    if (!client) client = proxy;
  });
  return client.value_or(request.peer);
}

ip::Address proxied_client(const Request& request, const Policy& policy) {
  const auto stated = stated_client(request, policy);
  return stated ? *stated : forwarded_client(request, policy.trusted_proxies);
}

}  // namespace penstock::policy
