#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace penstock::identity {

/// The bytes that base64url `text` spells, with or without padding.
std::optional<std::string> decode_base64url(std::string_view text);
/// `bytes` in base64url, without padding.
std::string encode_base64url(std::string_view bytes);

/// `bytes` as OpenSSL takes them.
inline const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline unsigned char* unsigned_data(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace penstock::identity
