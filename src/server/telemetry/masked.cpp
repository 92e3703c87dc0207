#include "server/telemetry/masked.hpp"

#include <algorithm>

#include "base/text/ascii.hpp"

namespace penstock::telemetry {
namespace {

bool is_token_character(char c) {
  const char lower = text::to_lower(c);
  return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '-' || c == '+' ||
         c == '=';
}

/// Long, and not plain words: it has a digit or a capital.
bool looks_random(std::string_view word) {
  constexpr std::size_t shortest_secret = 20;
  return word.size() >= shortest_secret &&
         std::ranges::any_of(word, [](char c) { return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z'); });
}

}  // namespace

std::string masked(std::string_view key) {
  std::string shown;
  while (!key.empty()) {
    const auto size =
        static_cast<std::size_t>(std::ranges::find_if_not(key, is_token_character) - key.begin());
    const std::string_view word = key.substr(0, std::max<std::size_t>(size, 1));
    shown += looks_random(word) ? std::string{word.substr(0, 4)}.append(mask_mark) : word;
    key.remove_prefix(word.size());
  }
  return shown;
}

}  // namespace penstock::telemetry
