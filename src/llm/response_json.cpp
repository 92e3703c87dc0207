// Reads the usage out of a response, or one event of it.
#include <algorithm>
#include <array>
#include <utility>

#include "llm/features.hpp"
#include "llm/gemini_usage.hpp"
#include "llm/reported_usage.hpp"
#include "llm/usage_fields.hpp"

namespace penstock::llm {
namespace {

std::int64_t uses_of(const std::vector<ToolUses>& tools, std::string_view tool) {
  const auto found = std::ranges::find(tools, tool, &ToolUses::tool);
  return found == tools.end() ? 0 : found->count;
}

/// What an item of a Responses output says of the provider's tools.
class OutputItem {
 public:
  /// Returns whether it has read the value.
  bool read_field(std::string_view key, json::value& value) {
    if (key == "type" || key == "status") {
      read_word(value, key == "type" ? type_ : status_);
    } else if (key == "action" || key == "environment") {
      for_each_field(value, [&](std::string_view name, json::value& part) {
        if (name == "type") read_word(part, key == "action" ? action_ : environment_);
      });
    } else {
      return false;
    }
    return true;
  }

  /// Adds the use that the provider bills for, if there is one. Opening a page, or finding text in it, is
  /// free.
  void count_in(ReportedUsage& reported) const {
    constexpr std::array<std::string_view, 4> billed{"file_search_call", "code_interpreter_call", "mcp_call",
                                                     "image_generation_call"};
    const bool is_billed = std::ranges::find(billed, type_) != billed.end() ||
                           (type_ == "web_search_call" && (action_.empty() || action_ == "search")) ||
                           (type_ == "shell_call" && environment_.starts_with("container"));
    if (!is_billed || status_ == "failed") return;
    reported.note_tool_uses(tool_name(type_), uses_of(reported.tools, tool_name(type_)) + 1);
  }

 private:
  std::string type_;
  std::string status_;
  std::string action_;
  std::string environment_;
};

/// Reads only where providers put usage and generated text, never the parts of a response whose keys a
/// client or a model chooses.
class DocumentReader {
 public:
  explicit DocumentReader(ReportedUsage& reported, const JsonAbridger* abridged = nullptr)
      : reported_(reported), abridged_(abridged) {}

  DocumentKind read(std::string_view text) {
    JsonObject object{text};
    for (json::field field : object.fields()) {
      const std::string_view key = key_of(field).value_or("");
      read_field(key, field.value());
    }
    if (!object.at_end()) return DocumentKind::unreadable;
    gemini_.finish();
    reported_.failed |= is_response_ && status_ == "failed";
    if (item_is_done_) item_.count_in(reported_);
    if (is_response_) {
      reported_.response_id = id_;
      reported_.response_status = status_;
    }
    if (counted_output_) {
      reported_.uncounted_bytes = reported_.uncounted_pieces = 0;
    } else if (generated_ > 0) {
      if (abridged_ != nullptr) generated_ += abridged_->dropped_string_bytes();
      reported_.uncounted_bytes += generated_;
      ++reported_.uncounted_pieces;
    }
    // An abridged document may have lost its choices.
    if (!has_usage_ || choices_ != 0 || abridged_ != nullptr) return DocumentKind::ordinary;
    advance(Progress::stopped);
    return DocumentKind::usage_only;
  }

 private:
  void read_field(std::string_view key, json::value& value) {
    if (key == "choices") {
      choices_ = 0;
      if (!is(value, json::json_type::array)) return;
      for (json::value choice : value.get_array()) {
        ++*choices_;
        for_each_field(choice,
                       [&](std::string_view name, json::value& part) { read_choice_field(name, part); });
      }
    } else if (key == "type") {
      if (is(value, json::json_type::string)) read_type(value.get_string());
    } else if (key == "message" || key == "response" || key == "x_groq") {
      is_response_ |= key == "response";
      for_each_field(
          value, [&](std::string_view name, json::value& part) { read_summary_field(name, part, false); });
    } else if (key == "item") {
      for_each_field(value, [&](std::string_view name, json::value& part) { item_.read_field(name, part); });
    } else if (key == "delta" || key == "content") {
      read_output(value, 0);
    } else if (!gemini_.read(key, value)) {
      read_summary_field(key, value, true);
    }
  }

  /// A field of a whole response, which a stream has inside an event. There its text has been seen already.
  void read_summary_field(std::string_view key, json::value& value, bool has_new_text) {
    if (key == "usage") {
      read_usage(value);
    } else if (key == "error") {
      read_error(value);
    } else if (key == "service_tier") {
      read_service_name(value, reported_.service.tier);
    } else if (key == "output") {
      read_items(value, has_new_text);
    } else if (key == "id" && is(value, json::json_type::string)) {
      if (value.get_string().get(id_) != simdjson::SUCCESS || id_.size() > max_id) id_ = {};
    } else if (key == "status") {
      read_word(value, status_);
    } else if (key == "object" && is(value, json::json_type::string)) {
      is_response_ |= value.raw_json_token().starts_with(R"("response")");
    }
  }

  void read_choice_field(std::string_view key, json::value& value) {
    if (key == "usage") {
      read_usage(value);
    } else if (key == "error") {
      read_error(value);
    } else {
      read_output_field(key, value, 0);
    }
  }

  void read_error(json::value& error) {
    reported_.failed |=
        is(error, json::json_type::object) || (is(error, json::json_type::string) && written_size(error) > 0);
  }

  void read_type(std::string_view type) {
    reported_.failed |= type == "error" || type == "response.failed";
    item_is_done_ = type == "response.output_item.done";
    if (type == "message_stop" || type == "response.completed" || type == "response.incomplete" ||
        type == "response.failed") {
      advance(Progress::complete);
    }
  }

  void read_items(json::value& items, bool has_new_text) {
    if (!is(items, json::json_type::array)) return read_output(items, 0);
    ReportedUsage listed;
    for (json::value each : items.get_array()) {
      OutputItem item;
      for_each_field(each, [&](std::string_view key, json::value& value) {
        if (!item.read_field(key, value) && has_new_text) read_output_field(key, value, 1);
      });
      item.count_in(listed);
    }
    for (const ToolUses& uses : listed.tools) reported_.note_tool_uses(uses.tool, uses.count);
    reported_.may_lack_tools |= has_new_text && abridged_ != nullptr && abridged_->dropped_string_bytes() > 0;
  }

  void read_output_field(std::string_view key, json::value& value, int depth) {
    if (key == "finish_reason" || key == "stop_reason") {
      if (depth > 0 || !is(value, json::json_type::string) || written_size(value) <= 0) return;
      reported_.failed |= value.raw_json_token().starts_with(R"("error")");
      advance(Progress::stopped);
    } else if (!is_metadata(key)) {
      read_output(value, depth + 1);
    }
  }

  void read_output(json::value& value, int depth) {
    if (depth > max_json_depth) return;
    if (is(value, json::json_type::string)) {
      generated_ += original_size(value, abridged_);
    } else if (is(value, json::json_type::array)) {
      for (json::value item : value.get_array()) read_output(item, depth + 1);
    } else {
      for_each_field(value,
                     [&](std::string_view key, json::value& part) { read_output_field(key, part, depth); });
    }
  }

  /// Whether a field within the output is the provider's bookkeeping or media, not the model's text.
  static bool is_metadata(std::string_view key) {
    constexpr std::array<std::string_view, 11> labels{"role",
                                                      "type",
                                                      "id",
                                                      "call_id",
                                                      "status",
                                                      "logprobs",
                                                      "signature",
                                                      "data",
                                                      "result",
                                                      "encrypted_content",
                                                      "content_filter_results"};
    return std::ranges::find(labels, key) != labels.end();
  }

  void read_usage(json::value& usage) {
    const UsageSeen seen = read_usage_fields(usage, reported_);
    has_usage_ |= seen.any_field;
    counted_output_ |= seen.output_count;
  }

  void advance(Progress progress) { reported_.progress = std::max(reported_.progress, progress); }

  static constexpr std::size_t max_id = 256;

  ReportedUsage& reported_;
  const JsonAbridger* abridged_;  ///< Null if the document is whole.
  std::int64_t generated_ = 0;
  std::optional<int> choices_;
  bool has_usage_ = false;
  bool counted_output_ = false;
  GeminiUsageReader gemini_{reported_, abridged_};
  OutputItem item_;
  bool item_is_done_ = false;
  std::string_view id_;
  std::string status_;
  bool is_response_ = false;
};

DocumentKind read_document(std::string_view json, const JsonAbridger* abridged, ReportedUsage& reported) {
  try {
    ReportedUsage updated = reported;
    const DocumentKind kind = DocumentReader{updated, abridged}.read(json);
    if (kind != DocumentKind::unreadable) reported = std::move(updated);
    return kind;
  } catch (const simdjson::simdjson_error&) {
    return DocumentKind::unreadable;
  }
}

}  // namespace

DocumentKind read_response_json(std::string_view json, ReportedUsage& reported) {
  return read_document(json, nullptr, reported);
}

DocumentKind read_response_json(const JsonAbridger& json, ReportedUsage& reported) {
  return read_document(json.text(), &json, reported);
}

}  // namespace penstock::llm
