#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "server/admin/json.hpp"

// For this folder's sources only.
namespace penstock::admin {

/// Throws std::invalid_argument for any other field, so that a typo is never ignored.
inline void allow_fields(const json::object& body, std::initializer_list<std::string_view> names) {
  for (const auto& field : body) {
    const std::string_view name = field.key();
    if (std::ranges::find(names, name) != names.end()) continue;
    throw std::invalid_argument{
        fmt::format("There is no field \"{}\"; use {}.", name, fmt::join(names, ", "))};
  }
}

/// None for a field that is absent or null. Throws std::invalid_argument if it is not text.
inline std::optional<std::string> text_field(const json::object& body, std::string_view name) {
  const json::value* value = body.if_contains(name);
  if (value == nullptr || value->is_null()) return std::nullopt;
  if (!value->is_string()) throw std::invalid_argument{fmt::format("\"{}\" must be text.", name)};
  return std::string{value->get_string()};
}

}  // namespace penstock::admin
