#include "llm/gemini_request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text/ascii.hpp"
#include "llm/content_size.hpp"
#include "llm/features.hpp"
#include "llm/request_reading.hpp"

namespace penstock::llm {
namespace {

/// Google takes a field's name in two spellings: `maxOutputTokens` and `max_output_tokens`.
bool is_gemini_field(std::string_view key, std::string_view camel_case) {
  if (key == camel_case) return true;
  for (const char c : camel_case) {
    if (c != text::to_lower(c)) {
      if (!key.starts_with('_')) return false;
      key.remove_prefix(1);
    }
    if (!key.starts_with(text::to_lower(c))) return false;
    key.remove_prefix(1);
  }
  return key.empty();
}

class GeminiRequestReader {
 public:
  Request read(const Target& target, std::string_view body, std::size_t spare) && {
    if (target.deployment.size() > max_name_size) throw BadRequest{"The model's name is too long."};
    request_.endpoint = target.endpoint;
    request_.model = target.deployment;
    request_.stream = target.streams;
    JsonObject object{body, spare};
    each_field(
        object.fields(), [&](std::string_view key, json::value& value) { read_field(key, value); },
        "generationConfig", &request_.field_offsets);
    object.require_end();
    finish(std::ssize(body));
    return std::move(request_);
  }

 private:
  static constexpr std::int64_t max_candidates = 1024;

  /// Calls `read(key, value)` for each field that is not null. A second `single` field could undo the first,
  /// so is refused even if it is null.
  static void each_field(json::object object, auto read, std::string_view single = {},
                         FieldOffsets* offsets = nullptr) {
    bool has_single = false;
    for (json::field field : object) {
      if (offsets != nullptr) offsets->add(JsonObject::offset_of(field));
      const std::string_view key = field.unescaped_key();
      if (!single.empty() && is_gemini_field(key, single) && std::exchange(has_single, true))
        reject_field(key, "is given twice");
      json::value value = field.value();
      if (!is(value, json::json_type::null)) read(key, value);
    }
  }

  /// Google takes a lone value for a list of one.
  static void each_item(json::value& value, auto read) {
    if (!is(value, json::json_type::array)) return read(value);
    for (json::value item : value.get_array()) read(item);
  }

  static json::object object_in(std::string_view key, json::value& value) {
    if (!is(value, json::json_type::object)) reject_field(key, "must be an object");
    return value.get_object();
  }

  /// Google takes a number in quotes too.
  static std::int64_t count_in(std::string_view key, json::value& value) {
    std::optional<double> number;
    if (is(value, json::json_type::number))
      number = value.get_double().value();
    else if (is(value, json::json_type::string))
      number = text::to_number<double>(value.get_string().value());
    if (!number || std::isnan(*number)) reject_field(key, "must be a number");
    return static_cast<std::int64_t>(
        std::clamp(std::ceil(*number), 0.0, static_cast<double>(max_token_count)));
  }

  void read_field(std::string_view key, json::value& value) {
    const auto is_key = [&](std::string_view name) { return is_gemini_field(key, name); };
    if (is_key("contents") || is_key("content") || is_key("systemInstruction")) {
      read_content(value, 0);
    } else if (is_key("requests")) {
      each_item(value, [&](json::value& item) { read_batch_item(item); });
    } else if (is_key("generationConfig")) {
      read_settings(key, value);
    } else if (is_key("tools")) {
      each_item(value, [&](json::value& tool) { read_tool(tool); });
    } else if (is_key("serviceTier")) {
      read_tier(key, value);
    } else {
      // These two stand for input that Google has kept.
      content_.attachments += is_key("cachedContent") || is_key("continuationToken") ? 1 : 0;
      read_data(value);
    }
  }

  void read_data(json::value& value, int depth = 0) {
    content_.text_bytes += measure(value, Content::data, features_, depth).text_bytes;
  }

  void read_content(json::value& value, int depth) {
    if (depth > max_json_depth) throw simdjson::simdjson_error{simdjson::DEPTH_ERROR};
    if (is(value, json::json_type::array)) {
      for (json::value item : value.get_array()) read_content(item, depth + 1);
    } else if (is(value, json::json_type::object)) {
      for (json::field field : value.get_object()) {
        const std::string_view key = key_of(field).value_or("");
        json::value part = field.value();
        read_content_field(key, part, depth + 1);
      }
    } else {
      read_data(value, depth);
    }
  }

  void read_content_field(std::string_view key, json::value& value, int depth) {
    if (is(value, json::json_type::null)) return;
    if (is_gemini_field(key, "inlineData") || is_gemini_field(key, "fileData")) {
      read_media(key, value);
    } else if (key == "args" || key == "response") {
      read_data(value, depth);
    } else if (!is_gemini_field(key, "thoughtSignature")) {
      read_content(value, depth);
    }
  }

  void read_media(std::string_view key, json::value& value) {
    int types = 0;
    bool is_image = false;
    std::int64_t data_bytes = 0;
    each_field(object_in(key, value), [&](std::string_view name, json::value& part) {
      if (!is(part, json::json_type::string)) return;
      if (name == "data") data_bytes += written_size(part);
      if (!is_gemini_field(name, "mimeType")) return;
      const std::string_view type = part.get_string();
      ++types;
      is_image = type.starts_with("image/");
      content_.has_audio |= text::starts_with_ignoring_case(type, "audio/");
    });
    // What a stored file holds is not for the request to say.
    if (is_image && types == 1 && is_gemini_field(key, "inlineData")) {
      ++content_.images;
      content_.image_bytes += data_bytes;
    } else {
      ++content_.attachments;
    }
  }

  /// One text of `batchEmbedContents`.
  void read_batch_item(json::value& item) {
    ++batch_size_;
    each_field(object_in("requests", item), [&](std::string_view key, json::value& value) {
      if (key != "model") return read_content(value, 1);
      const std::string_view name = is(value, json::json_type::string) ? value.get_string().value() : "";
      if (name != request_.model && name != "models/" + request_.model)
        reject_field(key, "must be the model that the path names");
    });
  }

  void read_settings(std::string_view key, json::value& settings) {
    const auto read = [&](std::string_view name, json::value& value) { read_setting(name, value); };
    each_field(object_in(key, settings), read, "maxOutputTokens");
  }

  void read_setting(std::string_view key, json::value& value) {
    if (is_gemini_field(key, "maxOutputTokens")) {
      if (const auto cap = count_in(key, value); cap > 0) request_.output_cap = cap;
    } else if (is_gemini_field(key, "candidateCount")) {
      request_.choices = std::max(request_.choices, count_in(key, value));
      if (request_.choices > max_candidates) reject_field(key, "is too large");
    } else if (is_gemini_field(key, "responseModalities")) {
      each_item(value, [&](json::value& item) { read_modality(key, item); });
    } else {
      read_data(value);
    }
  }

  /// A name, or its number in Google's protocol buffers.
  void read_modality(std::string_view key, json::value& value) {
    if (is(value, json::json_type::string)) {
      const std::string_view kind = value.get_string();
      request_.media.image_output |= text::equal_ignoring_case(kind, "image") || kind == "2";
      request_.media.audio_output |= text::equal_ignoring_case(kind, "audio") || kind == "3";
    } else {
      const auto kind = count_in(key, value);
      request_.media.image_output |= kind == 2;
      request_.media.audio_output |= kind == 3;
    }
  }

  static std::string_view provider_tool_name(std::string_view key) {
    if (is_gemini_field(key, "googleSearch") || is_gemini_field(key, "googleSearchRetrieval"))
      return "web_search";
    if (is_gemini_field(key, "urlContext")) return "web_fetch";
    if (is_gemini_field(key, "codeExecution")) return "code_execution";
    return is_gemini_field(key, "fileSearch") ? "file_search" : key.substr(0, max_name_size);
  }

  void read_tool(json::value& tool) {
    has_tools_ = true;
    each_field(object_in("tools", tool), [&](std::string_view key, json::value& value) {
      read_data(value);
      if (is_gemini_field(key, "functionDeclarations")) return;
      if (is_gemini_field(key, "computerUse")) {
        defined_tool_tokens_ = defined_tool_tokens;
      } else {
        features_.add_provider_tool({std::string{provider_tool_name(key)}});
      }
    });
  }

  void read_tier(std::string_view key, json::value& value) {
    if (!is(value, json::json_type::string)) reject_field(key, "must be a string");
    const std::string tier = text::to_lower(value.get_string().value().substr(0, max_name_size));
    if (tier != "unspecified") request_.service.tier = tier;
  }

  void finish(std::int64_t body_size) {
    if (request_.endpoint == Endpoint::gemini_embed) {
      request_.prompts = std::max<std::int64_t>(batch_size_, 1);
      request_.choices = 0;
      request_.output_cap = 0;
    }
    request_.provider_tools = std::move(features_.provider_tools);
    request_.images = content_.images;
    request_.media.audio_input = content_.has_audio;
    request_.likely_input =
        std::max<std::int64_t>(1, likely_tokens(content_.text_bytes) +
                                      (content_.attachments + content_.images) * likely_attachment_tokens);
    if (content_.attachments == 0) {
      request_.input_bound = body_size - content_.image_bytes + template_tokens +
                             (has_tools_ ? tool_preamble_tokens : 0) + defined_tool_tokens_;
    }
  }

  Request request_;
  ContentSize content_;
  Features features_;
  std::int64_t batch_size_ = 0;
  std::int64_t defined_tool_tokens_ = 0;
  bool has_tools_ = false;
};

}  // namespace

Request read_gemini_request(const Target& target, std::string_view body, std::size_t spare) {
  try {
    return GeminiRequestReader{}.read(target, body, spare);
  } catch (const simdjson::simdjson_error& error) {
    throw BadRequest{fmt::format("The body is not a JSON object: {}", error.what())};
  }
}

}  // namespace penstock::llm
