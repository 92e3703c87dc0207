#pragma once

#include <cstdint>
#include <string>

#include "base/text/ascii.hpp"
#include "limits/core/spelling.hpp"
#include "server/admin/api_request.hpp"

// The `limit`, `after` and `search` of a list. Each reader throws std::invalid_argument.
namespace penstock::admin {

inline std::size_t page_size_of(const ApiRequest& request, std::int64_t usual, std::int64_t most) {
  const std::optional<std::string> limit = request.parameter("limit");
  return static_cast<std::size_t>(limit ? core::parse_number(*limit, 1, most) : usual);
}

/// `after`, for a list whose `next` is a number. Zero on the first page.
inline std::size_t page_start_of(const ApiRequest& request) {
  const std::string after = request.parameter("after").value_or("");
  const auto number = after.empty() ? std::optional<std::uint32_t>{0} : text::to_number<std::uint32_t>(after);
  if (!number) throw std::invalid_argument{"\"after\" must be the \"next\" of the page before."};
  return *number;
}

/// In lower case.
inline std::string search_of(const ApiRequest& request) {
  constexpr std::size_t longest = 256;
  const std::string search = request.parameter("search").value_or("");
  if (search.size() > longest) throw std::invalid_argument{"The text to search for is too long."};
  return text::to_lower(search);
}

}  // namespace penstock::admin
