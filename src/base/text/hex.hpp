#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace penstock::text {

/// The first `count` of `bytes` as lower-case hexadecimal digits, with no allocation.
template <std::size_t count, std::size_t size>
  requires(count <= size)
constexpr std::array<char, 2 * count> hex_digits(const std::array<std::uint8_t, size>& bytes) {
  // Arithmetic, not a table, so that the compiler converts many bytes at once.
  const auto digit = [](std::uint8_t n) { return static_cast<char>(n + (n < 10 ? '0' : 'a' - 10)); };
  std::array<char, 2 * count> digits{};
  for (std::size_t i = 0; i < count; ++i) {
    digits[2 * i] = digit(bytes[i] >> 4);
    digits[(2 * i) + 1] = digit(bytes[i] & 0xf);
  }
  return digits;
}

}  // namespace penstock::text
