#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "llm/json.hpp"
#include "llm/json_abridger.hpp"
#include "llm/reported_usage.hpp"

// Private to this folder.
namespace penstock::llm {

/// Calls `read(key, value)` for each field of `value`, if it is an object.
void for_each_field(json::value& value, auto read) {
  if (!is(value, json::json_type::object)) return;
  for (json::field field : value.get_object()) {
    const std::string_view key = key_of(field).value_or("");
    read(key, field.value());
  }
}

/// A string's size as the provider wrote it. `abridged` is what shortened the document, or null.
inline std::int64_t original_size(json::value& string, const JsonAbridger* abridged) {
  if (abridged == nullptr) return written_size(string);
  return written_size(string) + abridged->emptied_string_size(JsonObject::offset_of(string.raw_json_token()));
}

/// The value, cut to `max_token_count`. None if it is negative or not a number.
std::optional<double> reported_number(json::value& value);

/// Sets `word` to the start of the value, if that is a string and not empty.
void read_word(json::value& value, std::string& word);
/// The same in lower case, for a tier, a speed or a region. `auto` says nothing.
void read_service_name(json::value& value, std::string& name);

struct UsageSeen {
  bool any_field = false;
  bool output_count = false;  ///< One above zero.
};

/// Adds a `usage` object, in OpenAI's, Anthropic's or a compatible server's form, to `reported`.
UsageSeen read_usage_fields(json::value& usage, ReportedUsage& reported);

}  // namespace penstock::llm
