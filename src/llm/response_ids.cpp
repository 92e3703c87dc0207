#include "llm/response_ids.hpp"

#include <algorithm>

#include "llm/json.hpp"

namespace penstock::llm {

std::string_view response_id_in(std::string_view path) {
  constexpr std::string_view collection = "/responses/";
  const auto found = path.rfind(collection);
  path.remove_prefix(found == std::string_view::npos ? path.size() : found + collection.size());
  return path.substr(0, path.find('/'));
}

std::optional<text::Edit> find_previous_response_id(std::string_view body, std::size_t spare) {
  try {
    JsonObject object{body, spare};
    for (json::field field : object.fields()) {
      if (key_of(field) != "previous_response_id") continue;
      json::value value = field.value();
      if (!is(value, json::json_type::string)) break;
      const std::string_view token = value.raw_json_token();
      const std::string_view id = token.substr(1, token.rfind('"') - 1);
      if (id.size() > 2 * ResponseIdRewriter::longest_id) break;
      return text::Edit{JsonObject::offset_of(token) + 1, id.size(), std::string{id}};
    }
  } catch (const simdjson::simdjson_error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

std::string_view ResponseIdRewriter::read(std::string_view bytes, bool last) {
  passed_.clear();
  while (!bytes.empty()) {
    if (in_ == In::structure) {
      read_structure(bytes.front());
      bytes.remove_prefix(1);
    } else {
      read_string(bytes);
    }
  }
  if (last) passed_ += std::exchange(id_, {});
  return passed_;
}

void ResponseIdRewriter::read_structure(char c) {
  passed_ += c;
  if (c == ' ' || c == '\t' || c == '\r' || c == '\n') return;
  const bool is_value = std::exchange(is_after_colon_, c == ':');
  if (c == '{' || c == '[') {
    if (++depth_ == 2) is_under_response_ = c == '{' && is_value && key_ == "response";
  } else if (c == '}' || c == ']') {
    depth_ -= depth_ > 0 ? 1 : 0;
  } else if (c == '"' && is_in_response() && !is_value) {
    in_ = In::key;
    key_.clear();
  } else if (c == '"') {
    const bool names_response = key_ == "id" || key_ == "previous_response_id" || key_ == "response_id";
    in_ = is_in_response() && names_response ? In::id : In::other_string;
  }
}

void ResponseIdRewriter::read_string(std::string_view& bytes) {
  constexpr std::size_t longest_key = 32;
  // JSON has no line break within a string, so a stray quote in a stream's comment ends with its line.
  const std::string_view::const_iterator end = std::ranges::find_if(bytes, [this](char c) {
    if (c == '\n') return true;
    if (std::exchange(is_escaped_, false)) return false;
    is_escaped_ = c == '\\';
    return c == '"';
  });
  const std::string_view part{bytes.begin(), end};
  bytes.remove_prefix(part.size());
  if (in_ == In::id && id_.size() + part.size() > longest_id) {
    passed_ += std::exchange(id_, {});
    in_ = In::other_string;
  }
  (in_ == In::id ? id_ : passed_) += part;
  if (in_ == In::key) key_ += part.substr(0, longest_key - key_.size());
  if (bytes.empty()) return;
  end_string();
  passed_ += bytes.front();
  bytes.remove_prefix(1);
}

void ResponseIdRewriter::end_string() {
  if (!id_.empty()) passed_ += rewrite_(std::exchange(id_, {}));
  in_ = In::structure;
  is_escaped_ = false;
}

}  // namespace penstock::llm
