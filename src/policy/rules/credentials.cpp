#include "policy/rules/credentials.hpp"

#include <openssl/sha.h>

#include <charconv>

#include "base/text/ascii.hpp"
#include "policy/rules/canonical.hpp"

namespace penstock::policy {

std::optional<std::string_view> bearer_token(std::string_view authorization) {
  constexpr std::string_view scheme = "bearer";
  if (authorization.size() <= scheme.size() || !trim_blanks(authorization.substr(scheme.size(), 1)).empty() ||
      !text::starts_with_ignoring_case(authorization, scheme)) {
    return std::nullopt;
  }
  return trim_blanks(authorization.substr(scheme.size()));
}

SecretDigest digest_of(std::string_view secret) {
  SecretDigest digest{};
  SHA256_CTX context;
  // OpenSSL 3's newer ways to hash allocate, and take several times as long for a short key.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  SHA256_Init(&context);
  SHA256_Update(&context, secret.data(), secret.size());
  SHA256_Final(digest.data(), &context);
#pragma GCC diagnostic pop
  return digest;
}

std::string to_hex(const SecretDigest& digest) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text(2 * digest.size(), '0');
  for (std::size_t i = 0; i < digest.size(); ++i) {
    text[2 * i] = digits[digest.at(i) / 16];
    text[(2 * i) + 1] = digits[digest.at(i) % 16];
  }
  return text;
}

std::optional<SecretDigest> from_hex(std::string_view digits) {
  SecretDigest digest{};
  if (digits.size() != 2 * digest.size()) return std::nullopt;
  for (std::size_t i = 0; i < digest.size(); ++i) {
    const char* pair = digits.data() + 2 * i;
    if (std::from_chars(pair, pair + 2, digest.at(i), 16).ptr != pair + 2) return std::nullopt;
  }
  return digest;
}

}  // namespace penstock::policy
