#include "base/ip/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/ip/host.hpp"
#include "base/text/ascii.hpp"

namespace penstock::ip {
namespace {

constexpr std::array<std::uint8_t, 12> mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr int mapped_bits = 96;

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
  std::ranges::copy(text, terminated.begin());
  if (std::array<std::uint8_t, 4> octets{}; inet_pton(AF_INET, terminated.data(), octets.data()) == 1) {
    return v4(octets);
  }
  if (Address address; inet_pton(AF_INET6, terminated.data(), address.bytes.data()) == 1) return address;
  return std::nullopt;
}

Address Address::v4(std::span<const std::uint8_t, 4> octets) {
  Address address;
  std::ranges::copy(octets, std::ranges::copy(mapped_prefix, address.bytes.begin()).out);
  return address;
}

bool Address::is_v4() const {
  return std::memcmp(bytes.data(), mapped_prefix.data(), mapped_prefix.size()) == 0;
}

bool Address::is_loopback() const {
  return is_v4() ? bytes[12] == 127 : masked(120) == Address{} && bytes[15] == 1;
}

Address Address::masked(int bits) const {
  Address result;
  const auto whole = static_cast<std::size_t>(bits / 8);
  std::copy_n(bytes.begin(), whole, result.bytes.begin());
  if (bits % 8 != 0) result.bytes[whole] = static_cast<std::uint8_t>(bytes[whole] & (0xff00 >> (bits % 8)));
  return result;
}

AddressText Address::text() const {
  AddressText result;
  char* const start = result.characters.data();
  if (!is_v4()) {
    inet_ntop(AF_INET6, bytes.data(), start, INET6_ADDRSTRLEN);
    result.size = static_cast<std::uint8_t>(std::strlen(start));
    return result;
  }
  // inet_ntop goes through sprintf, which costs more than the rest of a forwarded head.
  char* end = start;
  for (const std::uint8_t octet : std::span{bytes}.last<4>()) {
    if (end != start) *end++ = '.';
    end = std::to_chars(end, end + 3, octet).ptr;
  }
  result.size = static_cast<std::uint8_t>(end - start);
  return result;
}

std::string Address::to_string() const {
  const AddressText spelled = text();
  return std::string{spelled.view()};
}

std::optional<Cidr> Cidr::parse(std::string_view text) {
  const auto slash = text.find('/');
  const auto address = Address::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  if (slash == std::string_view::npos) return Cidr{*address};

  const auto length = text::to_number<std::uint8_t>(text.substr(slash + 1));
  if (!length) return std::nullopt;
  const int bits = *length + (text.find(':') == std::string_view::npos ? mapped_bits : 0);
  if (bits > 128) return std::nullopt;
  return Cidr{address->masked(bits), bits};
}

bool Cidr::contains(const Address& address) const {
  return address.is_v4() == network.is_v4() && address.masked(bits) == network;
}

std::string Cidr::to_string() const {
  return network.to_string() + '/' + std::to_string(network.is_v4() ? bits - mapped_bits : bits);
}

bool any_contains(std::span<const Cidr> ranges, const Address& address) {
  return std::ranges::any_of(ranges, [&](const Cidr& range) { return range.contains(address); });
}

std::optional<Endpoint> Endpoint::parse(std::string_view text) {
  const auto colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  auto host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (bracketed != (host.find(':') != std::string_view::npos)) return std::nullopt;

  const auto address = Address::parse(host);
  const auto port = text::to_number<std::uint16_t>(text.substr(colon + 1));
  if (!address || !port) return std::nullopt;
  return Endpoint{*address, *port};
}

std::string Endpoint::to_string() const {
  return host_and_port(address.to_string(), port);
}

}  // namespace penstock::ip
