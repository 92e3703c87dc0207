#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "llm/request.hpp"

// What the readers of each provider's requests share. Private to this folder.
namespace penstock::llm {

/// Tokens that a provider's chat template adds to a request's own text.
inline constexpr std::int64_t template_tokens = 32;
/// Tokens of the preamble in which a provider explains tools to the model.
inline constexpr std::int64_t tool_preamble_tokens = 600;
/// Tokens of a tool that the provider defines, such as computer use.
inline constexpr std::int64_t defined_tool_tokens = 2000;
inline constexpr std::int64_t likely_attachment_tokens = 1000;

/// Of a model, a tool, a tier or a field, in bytes.
inline constexpr std::size_t max_name_size = 256;

[[noreturn]] inline void reject_field(std::string_view key, std::string_view fault) {
  throw BadRequest{fmt::format("The field \"{}\" {}.", key.substr(0, max_name_size), fault)};
}

}  // namespace penstock::llm
