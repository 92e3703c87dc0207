#include "io/http/url.hpp"

#include <sys/un.h>

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/ip/host.hpp"
#include "base/text/ascii.hpp"

namespace penstock::http {
namespace {

std::uint16_t usual_port(bool tls) {
  return tls ? 443 : 80;
}

}  // namespace

std::optional<Url> Url::parse(std::string_view text) {
  namespace urls = boost::urls;
  const auto parsed = urls::parse_uri(text);
  if (!parsed) return std::nullopt;
  const urls::scheme scheme = parsed->scheme_id();
  if (scheme != urls::scheme::http && scheme != urls::scheme::https) return std::nullopt;

  Url url{.tls = scheme == urls::scheme::https, .host = text::to_lower(parsed->host_address())};
  // Boost 1.81's own port number wraps around.
  url.port = parsed->port().empty() ? usual_port(url.tls)
                                    : text::to_number<std::uint16_t>(parsed->port()).value_or(0);
  const bool odd_host = parsed->encoded_host().find_first_of("%,") != std::string_view::npos;
  if (url.host.empty() || odd_host || url.port == 0) return std::nullopt;
  if (!parsed->encoded_path().empty()) url.target = std::string_view{parsed->encoded_path()};
  // Boost 1.81 takes whatever follows a port's digits for the path.
  if (!url.target.starts_with('/')) return std::nullopt;
  if (parsed->has_query()) url.target.append("?").append(std::string_view{parsed->encoded_query()});
  url.credentials = parsed->userinfo();
  return url;
}

std::optional<Url> Url::parse_upstream(std::string_view text) {
  constexpr std::string_view scheme = "unix:";
  if (!text.starts_with(scheme)) return parse(text);
  text.remove_prefix(scheme.size());
  while (text.starts_with("//")) text.remove_prefix(1);
  if (!text.starts_with('/') || text.ends_with('/') || text.size() >= sizeof sockaddr_un::sun_path ||
      text.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  return Url{.host = "localhost", .port = usual_port(false), .socket = std::string{text}};
}

std::string Url::authority() const {
  return port == usual_port(tls) ? ip::url_host(host) : host_and_port();
}

std::string Url::host_and_port() const {
  return ip::host_and_port(host, port);
}

std::optional<std::string> percent_decode(std::string_view text, bool plus_is_space) {
  const auto checked = boost::urls::make_pct_string_view(text);
  if (!checked) return std::nullopt;
  return checked->decode(boost::urls::encoding_opts{plus_is_space});
}

std::string percent_encode(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

std::optional<std::string> query_value(std::string_view query, std::string_view name) {
  while (!query.empty()) {
    auto value = text::take_until(query, '&');
    if (percent_decode(text::take_until(value, '='), true) == name) return percent_decode(value, true);
  }
  return std::nullopt;
}

}  // namespace penstock::http
