#include "policy/rules/key_writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "base/text/byte_set.hpp"
#include "policy/rules/tenants.hpp"

namespace penstock::policy {
namespace {

constexpr std::size_t longest_plain_value = 200;
constexpr std::size_t shown_of_long_value = 64;
constexpr std::size_t digest_bytes_in_key = 16;

constexpr text::ByteSet plain_key_bytes{
    [](unsigned char c) { return c >= ' ' && c != 0x7f && c != ',' && c != '%'; }};

/// Bytes as hexadecimal digits, as a part for text::Builder.
template <std::size_t count>
struct Hex {
  static constexpr std::size_t longest = 2 * count;

  // With a copy of the bytes and no table, compilers do them all at once.
  char* write(char* out) const {
    const auto digit = [](std::uint8_t n) { return static_cast<char>(n + (n < 10 ? '0' : 'a' - 10)); };
    std::array<char, longest> digits{};
    for (std::size_t i = 0; i < count; ++i) {
      digits[2 * i] = digit(bytes[i] >> 4);
      digits[(2 * i) + 1] = digit(bytes[i] & 0xf);
    }
    return std::copy_n(digits.data(), longest, out);
  }

  std::array<std::uint8_t, count> bytes;
};

}  // namespace

void KeyWriter::clear() {
  text_.clear();
  start_ = 0;
}

void KeyWriter::add_address(const ip::Address& address, int bits) {
  begin_part("ip");
  const bool is_whole_v4 = bits == 32 && address.is_v4();
  const auto spelled = (is_whole_v4 ? address : address.masked(address.is_v4() ? 96 + bits : bits)).text();
  text_.add(spelled.view());
  if (is_whole_v4) return;
  std::array<char, 3> digits{};
  const char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), bits).ptr;
  text_.add("/", std::string_view{digits.data(), end});
}

void KeyWriter::add_value(std::string_view kind, std::string_view value, bool secret) {
  begin_part(kind);
  if (secret) {
    add_digest(value);
  } else if (value.size() > longest_plain_value) {
    add_escaped(value.substr(0, shown_of_long_value));
    text_.add("%..");  // No escaped value has this in it.
    add_digest(value);
  } else {
    add_escaped(value);
  }
}

KeyWriter::Range KeyWriter::finish() {
  const Range range{start_, text_.size() - start_};
  start_ = text_.size();
  return range;
}

void KeyWriter::begin_part(std::string_view kind) {
  if (text_.size() > start_) text_.add(",");
  text_.add(kind, ":");
}

void KeyWriter::add_escaped(std::string_view value) {
  while (true) {
    const std::size_t plain = plain_key_bytes.span(value);
    text_.add(value.substr(0, plain));
    if (plain == value.size()) return;
    text_.add("%", Hex<1>{static_cast<std::uint8_t>(value[plain])});
    value.remove_prefix(plain + 1);
  }
}

void KeyWriter::add_digest(std::string_view value) {
  Hex<digest_bytes_in_key> start{};
  std::copy_n(digest_of(value).data(), start.bytes.size(), start.bytes.data());
  text_.add("sha256:", start);
}

}  // namespace penstock::policy
