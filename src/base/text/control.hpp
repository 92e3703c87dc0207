#pragma once

#include <algorithm>
#include <string_view>

namespace penstock::text {

/// Whether `byte` is an ASCII control character. Tab and line breaks are.
constexpr bool is_control(unsigned char byte) {
  return byte < ' ' || byte == 0x7f;
}

constexpr bool has_control(std::string_view text) {
  return std::ranges::any_of(text, is_control);
}

}  // namespace penstock::text
