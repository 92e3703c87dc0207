#include "llm/request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <cmath>

#include "base/text/ascii.hpp"
#include "llm/content_size.hpp"
#include "llm/features.hpp"
#include "llm/request_reading.hpp"
#include "llm/tokens.hpp"

namespace penstock::llm {
namespace {

constexpr std::size_t max_fallbacks = 64;
constexpr std::int64_t max_choices = std::int64_t{1} << 20;

/// Reads the top-level fields that bear on cost. A provider must not be able to read one of them
/// differently, so none may be repeated, or spelt in a way that only some providers accept.
class RequestReader {
 public:
  explicit RequestReader(Endpoint endpoint) { request_.endpoint = endpoint; }

  Request read(std::string_view body, std::size_t spare) && {
    JsonObject object{body, spare};
    for (json::field field : object.fields()) {
      request_.field_offsets.add(JsonObject::offset_of(field));
      key_ = field.unescaped_key();
      read_field(field.value());
    }
    object.require_end();
    finish(body);
    return std::move(request_);
  }

 private:
  struct Field {
    std::string_view name;
    void (RequestReader::*read)(json::value&);
  };
  static const std::array<Field, 37> fields;

  void read_field(json::value value) {
    // Go's decoder folds letter case, and even folds some letters beyond ASCII into it.
    if (std::ranges::any_of(key_, [](char c) { return (c & 0x80) != 0; })) reject("is not ASCII");
    const auto* field = std::ranges::find_if(
        fields, [&](const Field& known) { return text::equal_ignoring_case(known.name, key_); });
    if (field == fields.end()) return read_other(value);
    if (field->name != key_) reject(fmt::format("must be spelt \"{}\"", field->name));
    const auto index = static_cast<std::size_t>(field - fields.begin());
    if (seen_[index]) reject("is given twice");
    seen_[index] = true;
    if (!is(value, json::json_type::null) || key_ == "stream_options") (this->*field->read)(value);
  }

  [[noreturn]] void reject(std::string_view fault) const { reject_field(key_, fault); }

  void read_other(json::value& value) {
    const auto size = measure(value, Content::data, features_);
    content_.text_bytes += size.text_bytes;
  }

  void read_model(json::value& value) {
    if (!is(value, json::json_type::string)) reject("must be a string");
    request_.model = value.get_string().value();
    if (request_.model.size() > max_name_size) reject("is too long");
    // A provider that trims the name would serve a model that no rule has seen.
    if (text::trim(request_.model) != request_.model) reject("has spaces around it");
  }

  bool flag(json::value& value) const {
    if (!is(value, json::json_type::boolean)) reject("must be true or false");
    return value.get_bool();
  }
  void read_stream(json::value& value) { request_.stream = flag(value); }
  void read_background(json::value& value) { request_.background = flag(value); }

  std::int64_t count(json::value& value) const {
    if (!is(value, json::json_type::number)) reject("must be a number");
    const double number = std::ceil(value.get_double().value());
    return static_cast<std::int64_t>(std::clamp(number, -1.0, static_cast<double>(max_token_count)));
  }

  void read_choices(json::value& value) { choices_per_prompt_ = std::max(choices_per_prompt_, count(value)); }

  /// The largest of all cap fields is taken, in case the provider obeys it. But the call counts as capped
  /// only if it has a field that this endpoint is known to obey.
  void read_cap(json::value& value) {
    const auto cap = count(value);
    const auto endpoint = request_.endpoint;
    // Compatible servers take zero or less to mean no cap.
    uncapped_ |= cap < (endpoint == Endpoint::messages ? 0 : 1);
    largest_cap_ = std::max(largest_cap_, cap);
    capped_ |= endpoint == Endpoint::responses
                   ? key_ == "max_output_tokens"
                   : key_ == "max_tokens" || (key_ == "max_completion_tokens" && endpoint == Endpoint::chat);
    has_older_cap_ |= key_ == "max_tokens";
  }

  void read_max_tool_calls(json::value& value) {
    request_.max_tool_calls = std::max<std::int64_t>(count(value), 1);
  }

  void read_messages(json::value& value) { content_ += measure(value, Content::messages, features_); }

  /// `prompt` or `input`: text, token ids, or a list of either; or Responses' items or stored prompt.
  void read_prompts(json::value& value) {
    if (request_.endpoint == Endpoint::responses && key_ == "prompt") return read_reference(value);
    const bool may_be_batch =
        request_.endpoint == Endpoint::completions || request_.endpoint == Endpoint::embeddings;
    if (!may_be_batch || !is(value, json::json_type::array)) return read_messages(value);
    std::int64_t prompts = 0;
    for (json::value item : value.get_array()) {
      prompts += is(item, json::json_type::number) ? 0 : 1;
      read_messages(item);
    }
    request_.prompts = std::clamp(prompts, request_.prompts, max_token_count);
  }

  void read_reference(json::value& value) {
    read_other(value);
    ++content_.attachments;
  }

  /// A setting that, given more than its type, names an earlier turn that the provider has kept.
  void read_continuation(json::value& value) {
    if (!is(value, json::json_type::object)) return read_reference(value);
    for (json::field field : value.get_object()) {
      const bool is_type = field.unescaped_key().value() == "type";
      json::value part = field.value();
      if (!is_type && !is(part, json::json_type::null)) read_reference(part);
    }
  }

  /// The whole call is one summary, for which the provider adds a prompt.
  void read_compaction(json::value& value) {
    read_other(value);
    features_.add_summary_prompt();
  }

  void read_context_management(json::value& value) { request_.compacts = asks_for_compaction(value); }

  void read_tools(json::value& value) {
    if (!is(value, json::json_type::array)) reject("must be a list");
    content_.text_bytes += features_.read_tools(value);
  }

  void read_plugins(json::value& value) { features_.read_plugins(value); }
  void read_cache_control(json::value& value) { features_.read_cache_control(value); }

  /// A setting that turns on a tool of the provider's, unless it is false or an empty list.
  void read_tool_setting(json::value& value) {
    const bool is_off =
        is(value, json::json_type::boolean)
            ? !flag(value)
            : is(value, json::json_type::array) && measure(value, Content::data, features_).text_bytes == 0;
    if (!is_off) features_.add_provider_tool({key_ == "mcp_servers" ? "mcp" : "web_search"});
  }

  /// A list of names, or of objects with a `model`. Any other form could stand for any model.
  void read_fallbacks(json::value& value) {
    if (is(value, json::json_type::array)) {
      for (json::value item : value.get_array()) add_fallback(fallback_name(item));
    } else {
      add_fallback("");
    }
  }

  static std::string_view fallback_name(json::value& item) {
    if (is(item, json::json_type::string)) return item.get_string();
    if (!is(item, json::json_type::object)) return {};
    std::string_view name;
    int fields_seen = 0;
    for (json::field field : item.get_object()) {
      const bool is_model = key_of(field) == "model";
      json::value part = field.value();
      if (is_model && is(part, json::json_type::string)) name = part.get_string();
      ++fields_seen;
    }
    // Other fields may override the call's own, its cap and its fallbacks among them.
    return fields_seen == 1 ? name : "";
  }

  void add_fallback(std::string_view name) {
    if (request_.fallbacks.size() == max_fallbacks || name.size() > max_name_size) reject("is too long");
    request_.fallbacks.emplace_back(name);
  }

  void read_modalities(json::value& value) {
    if (!is(value, json::json_type::array)) reject("must be a list");
    for (json::value item : value.get_array()) {
      if (!is(item, json::json_type::string)) reject("must be a list of strings");
      const std::string_view kind = item.get_string();
      request_.media.audio_output |= text::equal_ignoring_case(kind, "audio");
      request_.media.image_output |= text::equal_ignoring_case(kind, "image");
    }
  }

  void read_tier(json::value& value) {
    if (!is(value, json::json_type::string)) reject("must be a string");
    Service& service = request_.service;
    std::string& other = key_ == "speed" ? service.speed : service.region;
    (key_ == "service_tier" ? service.tier : other) =
        text::to_lower(value.get_string().value().substr(0, max_name_size));
  }

  void read_stream_options(json::value& value) {
    const auto token = value.raw_json_token();
    if (is(value, json::json_type::null)) {
      usage_edit_ = {JsonObject::offset_of(token), token.size(), R"({"include_usage":true})"};
      return;
    }
    if (!is(value, json::json_type::object)) reject("must be an object");
    usage_edit_ = {JsonObject::offset_of(token) + 1, 0, R"("include_usage":true)"};
    bool found = false;
    for (json::field field : value.get_object()) {
      key_ = field.unescaped_key();
      if (text::equal_ignoring_case(key_, "include_usage")) {
        if (std::exchange(found, true) || key_ != "include_usage") reject("is given twice, or misspelt");
        read_include_usage(field.value());
      } else if (!found) {
        usage_edit_->text = R"("include_usage":true,)";
      }
    }
  }

  void read_include_usage(json::value value) {
    const auto token = value.raw_json_token();
    usage_edit_ = {JsonObject::offset_of(token), token.size(), "true"};
    asks_for_usage_ = !is(value, json::json_type::null) && flag(value);
  }

  void finish(std::string_view body) {
    const auto endpoint = request_.endpoint;
    if (endpoint == Endpoint::search) {
      request_ = {.endpoint = endpoint,
                  .model = std::move(request_.model),
                  .choices = 0,
                  .input_bound = 0,
                  .output_cap = 0,
                  .provider_tools = {{"web_search", 1}},
                  .field_offsets = request_.field_offsets};
      return;
    }
    if (endpoint == Endpoint::embeddings) {
      request_.choices = 0;
      request_.output_cap = 0;
    } else {
      if (choices_per_prompt_ > max_choices / request_.prompts)
        throw BadRequest{"The request asks for too many choices. Lower `n` or `best_of`."};
      request_.choices = choices_per_prompt_ * request_.prompts;
      if (capped_ && !uncapped_) request_.output_cap = largest_cap_;
      request_.has_only_newer_cap = request_.output_cap && endpoint == Endpoint::chat && !has_older_cap_;
    }
    request_.media.audio_input = content_.has_audio;
    request_.likely_input =
        std::max<std::int64_t>(1, likely_tokens(content_.text_bytes) + content_.numbers +
                                      (content_.attachments + content_.images) * likely_attachment_tokens);
    // The JSON around each message is longer than the tokens that frame it.
    if (content_.attachments == 0)
      request_.input_bound =
          std::ssize(body) - content_.image_bytes + template_tokens + features_.hidden_tokens;
    request_.images = content_.images;
    request_.media.image_input = content_.images > 0;
    if (request_.model.ends_with(":online")) features_.add_provider_tool({"web_search"});
    request_.cache_write = features_.cache_write;
    request_.cache_write_1h = features_.cache_write_1h;
    request_.provider_tools = std::move(features_.provider_tools);

    const bool reports_on_request = endpoint == Endpoint::chat || endpoint == Endpoint::completions;
    if (request_.stream && reports_on_request && !asks_for_usage_) {
      request_.usage_edit =
          usage_edit_ ? *usage_edit_ : text::Edit{body.rfind('}'), 0, std::string{added_stream_options}};
    }
  }

  Request request_;
  std::string_view key_;  ///< Of the field being read.
  std::bitset<std::tuple_size_v<decltype(fields)>> seen_;
  ContentSize content_;
  Features features_;
  std::int64_t choices_per_prompt_ = 1;
  std::int64_t largest_cap_ = 0;
  bool capped_ = false;
  bool uncapped_ = false;
  bool has_older_cap_ = false;
  bool asks_for_usage_ = false;
  std::optional<text::Edit> usage_edit_;
};

const std::array<RequestReader::Field, 37> RequestReader::fields{{
    {"model", &RequestReader::read_model},
    {"messages", &RequestReader::read_messages},
    {"system", &RequestReader::read_messages},
    {"prompt", &RequestReader::read_prompts},
    {"input", &RequestReader::read_prompts},
    {"stream", &RequestReader::read_stream},
    {"stream_options", &RequestReader::read_stream_options},
    {"background", &RequestReader::read_background},
    {"max_tokens", &RequestReader::read_cap},
    {"max_completion_tokens", &RequestReader::read_cap},
    {"max_output_tokens", &RequestReader::read_cap},
    {"n_predict", &RequestReader::read_cap},
    {"n", &RequestReader::read_choices},
    {"n_cmpl", &RequestReader::read_choices},
    {"best_of", &RequestReader::read_choices},
    {"previous_response_id", &RequestReader::read_reference},
    {"conversation", &RequestReader::read_reference},
    {"thread", &RequestReader::read_continuation},
    {"resumption", &RequestReader::read_continuation},
    {"compaction", &RequestReader::read_compaction},
    {"context_management", &RequestReader::read_context_management},
    {"tools", &RequestReader::read_tools},
    {"max_tool_calls", &RequestReader::read_max_tool_calls},
    {"plugins", &RequestReader::read_plugins},
    {"cache_control", &RequestReader::read_cache_control},
    {"web_search_options", &RequestReader::read_tool_setting},
    {"search_parameters", &RequestReader::read_tool_setting},
    {"enable_search", &RequestReader::read_tool_setting},
    {"mcp_servers", &RequestReader::read_tool_setting},
    {"fallbacks", &RequestReader::read_fallbacks},
    {"context_window_fallbacks", &RequestReader::read_fallbacks},
    {"content_policy_fallbacks", &RequestReader::read_fallbacks},
    {"models", &RequestReader::read_fallbacks},
    {"modalities", &RequestReader::read_modalities},
    {"inference_geo", &RequestReader::read_tier},
    {"service_tier", &RequestReader::read_tier},
    {"speed", &RequestReader::read_tier},
}};

}  // namespace

Request read_request(const Target& target, std::string_view body, std::size_t spare) {
  try {
    Request request = RequestReader{target.endpoint}.read(body, spare);
    if (target.deployment.size() > max_name_size) throw BadRequest{"The deployment's name is too long."};
    if (!target.deployment.empty()) request.model = target.deployment;
    return request;
  } catch (const simdjson::simdjson_error& error) {
    throw BadRequest{fmt::format("The body is not a JSON object: {}", error.what())};
  }
}

}  // namespace penstock::llm
