#include "tools/trace/clients.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "base/text/plural.hpp"
#include "policy/rules/client_address.hpp"

namespace penstock::trace {
namespace {

/// Text that is not an address is returned as it is.
std::string_view without_port(std::string_view text) {
  const bool has_brackets = text.starts_with('[');
  const std::size_t colon = text.find(':');
  const bool has_one_colon = colon != std::string_view::npos && colon == text.rfind(':');
  if ((!has_brackets && !has_one_colon) || !policy::parse_client_address(text)) return text;
  return has_brackets ? text.substr(1, text.find(']') - 1) : text.substr(0, colon);
}

}  // namespace

ClientFinder::ClientFinder(std::span<const ip::Cidr> trusted_proxies) : trusted_(trusted_proxies) {
  for (const char* network : {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "100.64.0.0/10",
                              "169.254.0.0/16", "fc00::/7", "fe80::/10", "::1"}) {
    private_networks_.push_back(*ip::Cidr::parse(network));
  }
}

std::string_view ClientFinder::find(std::string_view peer, std::string_view forwarded) {
  if (peer == "-") peer = {};
  if (forwarded == "-") forwarded = {};
  if (peer.find(',') != std::string_view::npos) forwarded = std::exchange(peer, {});
  if (forwarded.empty()) return without_port(peer);

  const std::string_view client = choose(without_port(peer), forwarded);
  const std::string_view first = without_port(text::trim(text::take_until(forwarded, ',')));
  if (client != first && !client.empty() && doubtful_rows_++ == 0) doubtful_client_ = client;
  return client;
}

std::string_view ClientFinder::choose(std::string_view peer, std::string_view forwarded) {
  const std::array headers{policy::Field{"x-forwarded-for", forwarded}};
  policy::Request request{.headers = policy::Headers{headers}};
  if (!peer.empty()) {
    const auto address = trusted_.empty() ? std::nullopt : policy::parse_client_address(peer);
    if (!address || !ip::any_contains(trusted_, *address)) return peer;
    request.peer = *address;
  }
  const ip::Address client = policy::forwarded_client(
      request, trusted_.empty() ? std::span<const ip::Cidr>{private_networks_} : trusted_);
  if (client == ip::Address{}) return {};
  chosen_ = client.text();
  return chosen_.view();
}

std::string ClientFinder::warning(std::size_t rows) const {
  // A few clients send the header themselves, or come through proxies of their own.
  if (doubtful_rows_ == 0 || doubtful_rows_ * 10 < rows) return {};
  return fmt::format(
      "In {}, the address taken for the client forwards another. If {} is your proxy, give "
      "--trusted-proxies with its network.",
      text::counted(doubtful_rows_, "row"), text::printable(doubtful_client_));
}

}  // namespace penstock::trace
