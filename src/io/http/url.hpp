#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace penstock::http {

struct Url {
  bool tls = false;
  std::string host;  ///< In lower case; an IPv6 address has no brackets.
  std::uint16_t port = 0;
  std::string target = "/";  ///< Path and query, still encoded.
  std::string credentials;   ///< `user:password`, decoded, if the URL has them.
  std::string socket;        ///< The path of a Unix socket that stands for the host and port, or empty.

  /// Reads an `http` or `https` URL.
  static std::optional<Url> parse(std::string_view text);
  /// The same, or `unix:/run/app.sock`, which is plain HTTP to `localhost` over that socket.
  static std::optional<Url> parse_upstream(std::string_view text);

  /// The host, and the port unless it is the scheme's own: a `Host` header's value.
  std::string authority() const;
  /// The host and the port, always.
  std::string host_and_port() const;
};

/// Decodes `%41`, and in a query or form `+`. None if an escape is malformed.
std::optional<std::string> percent_decode(std::string_view text, bool plus_is_space = false);

/// Escapes all but letters, digits and `-._~`.
std::string percent_encode(std::string_view text);

/// The first value under `name` in a query or form, decoded.
std::optional<std::string> query_value(std::string_view query, std::string_view name);

}  // namespace penstock::http
