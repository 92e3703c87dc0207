#include "policy/identity/base64.hpp"

#include <openssl/evp.h>

#include <algorithm>

namespace penstock::identity {

std::optional<std::string> decode_base64url(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  if (text.size() % 4 == 1 || text.find_first_of("= \t\r\n") != std::string_view::npos) return std::nullopt;

  std::string standard{text};
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  standard.resize((text.size() + 3) / 4 * 4, '=');

  std::string bytes(standard.size() / 4 * 3, '\0');
  const int size =
      EVP_DecodeBlock(unsigned_data(bytes), unsigned_data(standard), static_cast<int>(standard.size()));
  if (size != static_cast<int>(bytes.size())) return std::nullopt;
  bytes.resize(text.size() * 3 / 4);
  return bytes;
}

std::string encode_base64url(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  EVP_EncodeBlock(unsigned_data(text), unsigned_data(bytes), static_cast<int>(bytes.size()));
  text.resize((bytes.size() * 4 + 2) / 3);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

}  // namespace penstock::identity
