#pragma once

#include <simdjson.h>

#include <optional>
#include <string_view>

// Private to this folder.
namespace penstock::llm {

namespace json = simdjson::ondemand;

/// Deeper documents are refused, which bounds the readers' recursion.
inline constexpr int max_json_depth = 200;

/// A JSON object, parsed lazily in this thread's scratch space: one at a time. Reading it throws
/// simdjson::simdjson_error where it is malformed.
class JsonObject {
 public:
  /// The text is copied, unless enough `spare` bytes after it may be read.
  explicit JsonObject(std::string_view text, std::size_t spare = 0);
  JsonObject(const JsonObject&) = delete;
  JsonObject& operator=(const JsonObject&) = delete;
  ~JsonObject();

  json::object fields();
  /// After every field has been read: whether nothing follows the object.
  bool at_end() { return document_.current_location().error() == simdjson::OUT_OF_BOUNDS; }
  /// After every field has been read: throws if anything follows the object, or if it has a stray closing
  /// bracket, which would let two readers disagree on where a field belongs.
  void require_end();
  /// Where a `raw_json_token` begins in the text.
  static std::size_t offset_of(std::string_view token);
  /// Where the opening quote of a field's key is. Call it before reading the key.
  static std::size_t offset_of(const json::field& field) { return offset_of({field.key().raw(), 1}) - 1; }

 private:
  json::document document_;
  simdjson::error_code error_;
};

/// The size of a string as written, without the cost of decoding it.
inline std::int64_t written_size(json::value& string) {
  return static_cast<std::int64_t>(string.raw_json_token().rfind('"')) - 1;
}

/// None for a key that cannot be decoded, such as one with a lone surrogate escape.
inline std::optional<std::string_view> key_of(json::field& field) {
  std::string_view key;
  return field.unescaped_key().get(key) == simdjson::SUCCESS ? std::optional{key} : std::nullopt;
}

inline bool is(json::value& value, json::json_type type) {
  return value.type().value() == type;
}

}  // namespace penstock::llm
