#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace penstock::text {

/// "1 row" or "2 rows". `plural` is for a noun that does not simply take an s.
std::string counted(std::integral auto count, std::string_view noun, std::string_view plural = {}) {
  std::string phrase = std::to_string(count) + ' ';
  if (count == 1) return phrase.append(noun);
  return plural.empty() ? phrase.append(noun).append("s") : phrase.append(plural);
}

}  // namespace penstock::text
