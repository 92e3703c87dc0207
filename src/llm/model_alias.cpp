#include "llm/model_alias.hpp"

#include <fmt/format.h>

#include <vector>

#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "llm/api.hpp"
#include "llm/json.hpp"

namespace penstock::llm {
namespace {

Target target_in(std::string_view method, std::string_view target) {
  return target_of(method, target.substr(0, target.find('?')));
}

void find_model_fields(json::object object, bool look_inside, std::vector<text::Edit>& found) {
  for (json::field field : object) {
    const std::string_view key = key_of(field).value_or("");
    json::value value = field.value();
    if (key == "model" && (is(value, json::json_type::string) || is(value, json::json_type::null))) {
      const std::string_view token = value.raw_json_token();
      // Only JSON's own white space is kept: `text::trim` knows more kinds, which would spoil the body.
      found.push_back({JsonObject::offset_of(token), token.find_last_not_of(" \t\r\n") + 1});
    } else if (look_inside && key == "requests" && is(value, json::json_type::array)) {
      for (json::value item : value.get_array()) find_model_fields(item.get_object(), false, found);
    } else if (look_inside && (key == "generateContentRequest" || key == "generate_content_request")) {
      find_model_fields(value.get_object(), false, found);
    }
  }
}

}  // namespace

void put_model_in_target(std::string_view method, std::string& target, std::string_view model) {
  const std::string_view named = target_in(method, target).deployment;
  if (named.empty()) return;
  std::string escaped;
  for (const char c : model) {
    const char lower = text::to_lower(c);
    const bool is_plain = (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') ||
                          std::string_view{"-._~@"}.find(c) != std::string_view::npos;
    escaped += is_plain ? std::string{c} : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  target.replace(static_cast<std::size_t>(named.data() - target.data()), named.size(), escaped);
}

std::vector<text::Edit> model_edits(std::string_view method, std::string_view target, std::string_view body,
                                    std::string_view model) {
  const Target call = target_in(method, target);
  // Gemini repeats the name, in its long form, in each request that another one wraps.
  const bool for_gemini = is_gemini(call.endpoint) || target.find(":countTokens") != std::string_view::npos;
  std::vector<text::Edit> names;
  try {
    JsonObject object{body};
    find_model_fields(object.fields(), for_gemini, names);
  } catch (const simdjson::simdjson_error&) {
    return {};
  }
  const std::string name = text::json_string(std::string{for_gemini ? "models/" : ""}.append(model));
  for (text::Edit& edit : names) edit.text = name;
  if (!names.empty() || !is_metered(call.endpoint) || !call.deployment.empty()) return names;
  const std::size_t first_field = body.find('{') + 1;
  const bool has_fields = text::trim(body.substr(first_field)) != "}";
  return {{first_field, 0, fmt::format(R"("model":{}{})", name, has_fields ? "," : "")}};
}

}  // namespace penstock::llm
