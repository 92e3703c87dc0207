#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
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

}  // namespace penstock::admin
