#include "io/resp/target.hpp"

#include <boost/url/parse.hpp>
#include <stdexcept>

#include "base/ip/host.hpp"
#include "base/text/ascii.hpp"

namespace penstock::resp {
namespace {

constexpr std::uint16_t server_port = 6379;
constexpr std::uint16_t sentinel_port = 26379;

[[noreturn]] void reject_url(const std::string& cause) {
  throw std::invalid_argument(cause);
}

bool scheme_is_tls(const std::string& scheme) {
  if (scheme == "rediss" || scheme == "valkeys") return true;
  if (scheme == "redis" || scheme == "valkey") return false;
  reject_url("a store's URL begins with redis://, or for TLS rediss://");
}

Credentials read_credentials(const Target& target) {
  return {target.login, target.sentinel_login,
          target.tls ? std::make_shared<const net::TlsClient>(target.certificates) : nullptr};
}

}  // namespace

Credentials Target::credentials() const {
  const std::lock_guard lock{in_force->mutex};
  if (!in_force->credentials) in_force->credentials = read_credentials(*this);
  return *in_force->credentials;
}

void Target::renew_credentials(const Target& other) const {
  Credentials renewed = read_credentials(other);
  const std::lock_guard lock{in_force->mutex};
  in_force->credentials = std::move(renewed);
}

std::string NodeAddress::to_string() const {
  return ip::host_and_port(host, port);
}

void Target::add_url(std::string_view url) {
  const auto parsed = boost::urls::parse_uri(text::trim(url));
  if (!parsed || parsed->encoded_host().empty() || parsed->has_query() || parsed->has_fragment()) {
    reject_url(
        "a store's URL looks like redis://user:password@host:6379/0, with any @, /, ? or # in the "
        "password percent-encoded");
  }
  const bool wants_tls = scheme_is_tls(text::to_lower(std::string{parsed->scheme()}));
  if (!seeds.empty() && wants_tls != tls) reject_url("a store's URLs must all use TLS, or none");
  tls = wants_tls;

  std::uint16_t port = sentinel.empty() ? server_port : sentinel_port;
  if (parsed->has_port()) port = text::to_number<std::uint16_t>(parsed->port()).value_or(0);
  if (port == 0) reject_url("a port is from 1 to 65535");
  seeds.push_back({parsed->host_address(), port});

  if (parsed->has_password()) {
    login = {parsed->user(), parsed->password()};
  } else if (parsed->has_userinfo()) {
    login = {.password = parsed->user()};  // As redis-cli reads it.
  }
  if (const std::string path = parsed->path(); path.size() > 1) {
    const auto number = text::to_number<std::uint16_t>(std::string_view{path}.substr(1));
    if (!number) reject_url("the path of a store's URL is a database number, such as /0");
    database = *number;
  }
}

}  // namespace penstock::resp
