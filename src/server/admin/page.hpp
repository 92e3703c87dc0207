#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "server/admin/api_request.hpp"

// Every list is paged in one way: `limit` is the size of a page, and `after` is the `next` of the page
// before, or empty for the first. Only the list knows what its `next` means. Each reader here throws
// std::invalid_argument.
namespace penstock::admin {

/// Gives the value of a URL's parameter or a command's option, such as `limit`, if there is one.
using ListOptions = std::function<std::optional<std::string>(const std::string& name)>;

/// The result refers to `request`.
inline ListOptions options_of(const ApiRequest& request) {
  return [&request](const std::string& name) { return request.parameter(name); };
}

inline std::optional<std::size_t> read_page_size(const ListOptions& option, std::size_t most) {
  const std::optional<std::string> limit = option("limit");
  if (!limit) return std::nullopt;
  const auto size = text::to_number<std::size_t>(*limit);
  if (!size || *size == 0 || *size > most)
    throw std::invalid_argument{"limit must be a whole number from 1 to " + std::to_string(most)};
  return size;
}

inline std::string read_cursor(const ListOptions& option) {
  return option("after").value_or("");
}

[[noreturn]] inline void reject_cursor() {
  throw std::invalid_argument{"after must be the next of the page before, in the same list and order"};
}

/// For a list whose cursor is a number. Zero on the first page.
inline std::size_t read_numeric_cursor(const ListOptions& option) {
  const std::string after = read_cursor(option);
  const auto number = text::to_number<std::uint32_t>(after.empty() ? "0" : after);
  if (!number) reject_cursor();
  return *number;
}

/// The last line of a command's page. Empty if there is no `next`.
inline std::string next_page_line(const std::optional<std::string>& next) {
  return next ? "For more, add --after " + text::printable(*next) + '\n' : "";
}

/// In lower case.
inline std::string search_of(const ApiRequest& request) {
  constexpr std::size_t longest = 256;
  const std::string search = request.parameter("search").value_or("");
  if (search.size() > longest) throw std::invalid_argument{"The text to search for is too long."};
  return text::to_lower(search);
}

}  // namespace penstock::admin
