#include "policy/rules/canonical.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "base/ip/host.hpp"
#include "base/text/ascii.hpp"
#include "base/text/control.hpp"
#include "policy/rules/credentials.hpp"

namespace penstock::policy {
namespace {

/// Putting combining marks in order takes quadratic time, so long text is folded a piece at a time.
constexpr std::size_t fold_piece_bytes = 256;

bool is_blank(char c) {
  return c == ' ' || text::is_control(c);
}

utf8proc_int32_t as_plain_space(utf8proc_int32_t code_point, void* /*unused*/) {
  const auto category = utf8proc_category(code_point);
  const bool is_space = category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CC;
  return is_space && code_point >= 0x80 ? ' ' : code_point;
}

bool append_folded_unicode(std::string& out, std::string_view text) {
  constexpr auto options =
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  utf8proc_uint8_t* folded = nullptr;
  const auto size =
      utf8proc_map_custom(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &folded,
                          static_cast<utf8proc_option_t>(options), as_plain_space, nullptr);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner{folded, std::free};
  if (size >= 0) out.append(reinterpret_cast<const char*>(folded), static_cast<std::size_t>(size));
  return size >= 0;
}

/// Without a port or trailing dots.
std::string_view bare_host(std::string_view authority) {
  const std::string_view host = ip::without_port(authority);
  return host.substr(0, host.find_last_not_of('.') + 1);
}

}  // namespace

bool append_decoded(std::string& out, std::string_view text, bool is_form) {
  bool well_formed = true;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      out += is_form && text[i] == '+' ? ' ' : text[i];
      continue;
    }
    const auto digits = text.substr(i + 1, 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - digits.data() == 2) {
      out += static_cast<char>(byte);
      i += 2;
    } else {
      out += '%';
      well_formed = false;
    }
  }
  return well_formed;
}

void append_folded(std::string& out, std::string_view text) {
  while (!text.empty()) {
    auto size = std::min(text.size(), fold_piece_bytes);
    while (size < std::min(text.size(), fold_piece_bytes + 3) && (text[size] & 0xc0) == 0x80) ++size;
    const auto piece = text.substr(0, size);
    text.remove_prefix(size);

    const bool is_ascii = std::ranges::none_of(piece, [](char c) { return (c & 0x80) != 0; });
    if (is_ascii || !append_folded_unicode(out, piece)) {
      for (const char c : piece) out += text::to_lower(c);
    }
  }
}

std::string_view trim_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view canonical_value(const Fact& fact, std::string_view value, std::string& buffer) {
  buffer.clear();
  switch (fact.kind) {
    case Fact::Kind::host:
      append_folded(buffer, bare_host(value));
      return buffer;
    case Fact::Kind::method:
      for (const char c : value) buffer += c >= 'a' && c <= 'z' ? static_cast<char>(c - ('a' - 'A')) : c;
      return buffer;
    case Fact::Kind::body:
    case Fact::Kind::model:
      append_folded(buffer, trim_blanks(value));
      return trim_blanks(buffer);
    case Fact::Kind::segment:
      append_folded(buffer, value);
      return buffer;
    case Fact::Kind::cookie:  // Frameworks unquote and decode it, so neither may make another key.
      if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"'))
        value = value.substr(1, value.size() - 2);
      append_decoded(buffer, value, false);
      return buffer;
    case Fact::Kind::header:
      return fact.name == "authorization" ? bearer_token(value).value_or(value) : value;
    default:
      return value;
  }
}

}  // namespace penstock::policy
