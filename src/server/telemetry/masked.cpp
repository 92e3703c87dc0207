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

bool has_only_account_parts(std::string_view key) {
  while (!key.empty()) {
    std::string_view part = text::take_until(key, ',');
    const std::string_view kind = text::take_until(part, ':');
    if (kind != "tenant" && kind != "team" && kind != "api_key") return false;
  }
  return true;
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

// The engine keeps every balance as it does an account's key, whatever the balance counts by.
std::string shown_key(std::string_view key, bool is_account) {
  return is_account && has_only_account_parts(key) ? std::string{key} : masked(key);
}

}  // namespace penstock::telemetry
