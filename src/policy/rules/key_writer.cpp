#include "policy/rules/key_writer.hpp"

#include <array>
#include <charconv>
#include <cstdint>

#include "base/text/byte_set.hpp"
#include "base/text/control.hpp"
#include "base/text/hex.hpp"
#include "policy/rules/tenants.hpp"

namespace penstock::policy {
namespace {

constexpr std::size_t longest_plain_value = 200;
constexpr std::size_t shown_of_long_value = 64;
constexpr std::size_t digest_bytes_in_key = 16;

constexpr text::ByteSet plain_key_bytes{
    [](unsigned char c) { return !text::is_control(c) && c != ',' && c != '%'; }};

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
    const auto digits = text::hex_digits<1>(std::array{static_cast<std::uint8_t>(value[plain])});
    text_.add("%", std::string_view{digits.data(), digits.size()});
    value.remove_prefix(plain + 1);
  }
}

void KeyWriter::add_digest(std::string_view value) {
  const auto digits = text::hex_digits<digest_bytes_in_key>(digest_of(value));
  text_.add("sha256:", std::string_view{digits.data(), digits.size()});
}

}  // namespace penstock::policy
