#include "store/redis/key_layout.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <bit>
#include <charconv>
#include <stdexcept>

#include "base/text/hex.hpp"

namespace penstock::redis {
namespace {

/// Raise it with any change to the keys' names or values. Releases that differ then share nothing.
constexpr std::string_view format_version = "v1";
constexpr std::string_view ledger_tag = "ledger";

}  // namespace

KeyLayout::KeyLayout(const std::string& prefix)
    : stem_(prefix + ":" + std::string{format_version} + ":{"), sha256_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (EVP_DigestInit_ex2(sha256_.get(), EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL offers no SHA-256");
  }
}

KeyLocation KeyLayout::location_of(const engine::Charge& charge) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  EVP_DigestInit_ex2(sha256_.get(), nullptr, nullptr);
  EVP_DigestUpdate(sha256_.get(), charge.key.data(), charge.key.size());
  EVP_DigestFinal_ex(sha256_.get(), digest.data(), nullptr);
  return {text::hex_digits<12>(digest), charge.limit->id};
}

void KeyLayout::write_name(resp::Writer& out, const KeyLocation& location, KeyPart part) {
  constexpr std::array<std::string_view, 4> suffixes{"", ":log", ":open", ":absent"};
  const std::string_view suffix = suffixes.at(static_cast<std::size_t>(part));
  const auto allowance = text::hex_digits<8>(std::bit_cast<std::array<unsigned char, 8>>(location.allowance));
  name_.assign(stem_).append(location.tag.data(), location.tag.size()).append("}:");
  out.bulk(name_.append(allowance.data(), allowance.size()).append(suffix));
}

std::optional<KeyLocation> KeyLayout::location_named(std::string_view name) const {
  KeyLocation location;
  const std::size_t digits_at = stem_.size() + location.tag.size() + 2;
  if (!name.starts_with(stem_) || name.size() != digits_at + 2 * sizeof location.allowance)
    return std::nullopt;
  name.copy(location.tag.data(), location.tag.size(), stem_.size());
  std::uint64_t swapped = 0;
  if (std::from_chars(name.begin() + digits_at, name.end(), swapped, 16).ptr != name.end())
    return std::nullopt;
  location.allowance = engine::AllowanceId{__builtin_bswap64(swapped)};  // Its lowest byte is written first.
  return location;
}

std::string KeyLayout::hold_key(std::string_view id) const {
  return std::string{stem_}.append(id).append("}:hold");
}

resp::Slot KeyLayout::ledger_slot() {
  return resp::slot_of_tag(ledger_tag);
}

}  // namespace penstock::redis
