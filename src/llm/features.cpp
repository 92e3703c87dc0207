#include "llm/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "base/text/ascii.hpp"
#include "base/text/pattern.hpp"
#include "llm/content_size.hpp"
#include "llm/request_reading.hpp"

namespace penstock::llm {
namespace {

/// Tokens that a provider adds: the definitions of a set of its own tools, and the prompt that asks for a
/// summary.
constexpr std::int64_t defined_toolset_tokens = 10'000;
constexpr std::int64_t summary_prompt_tokens = 2000;

constexpr std::size_t max_provider_tools = 64;

/// Tools that the provider defines but the client runs, so that they cost only tokens.
constexpr std::array<std::string_view, 7> defined_tools{"bash_*", "text_editor_*", "memory_*",   "computer*",
                                                        "wait_*", "local_shell",   "apply_patch"};
constexpr std::array<std::string_view, 2> defined_toolsets{"computer_toolset_*", "browser_toolset_*"};
constexpr std::array<std::string_view, 3> client_tools{"function", "custom", "namespace"};
/// OpenRouter's plugins that cost nothing.
constexpr std::array<std::string_view, 2> free_plugins{"response-healing", "context-compression"};

/// How a tool's type begins, and the tool's name.
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> tool_names{{
    {"web_search", "web_search"},
    {"web_fetch", "web_fetch"},
    {"file_search", "file_search"},
    {"code_execution", "code_execution"},
    {"code_interpreter", "code_execution"},
    {"shell", "code_execution"},
    {"tool_search", "tool_search"},
    {"mcp", "mcp"},
    {"advisor", "advisor"},
    {"image_generation", "image_generation"},
}};

/// The fields of a tool that say who runs it, and what that may cost.
struct ToolDeclaration {
  std::optional<std::string> type;
  std::optional<std::string> execution;
  std::optional<std::string> environment;
  std::optional<std::string> model;
  std::optional<std::int64_t> max_uses;

  /// The most input tokens that the provider adds for it. None if the provider runs it.
  std::optional<std::int64_t> hidden_tokens() const {
    const auto matches = [&](std::string_view pattern) { return text::matches_pattern(pattern, *type); };
    if (!type || std::ranges::any_of(client_tools, matches)) return 0;
    if (std::ranges::any_of(defined_toolsets, matches)) return defined_toolset_tokens;
    const bool runs_on_client = std::ranges::any_of(defined_tools, matches) ||
                                (type == "shell" && environment.value_or("local") == "local") ||
                                (type == "tool_search" && execution == "client");
    return runs_on_client ? std::optional{defined_tool_tokens} : std::nullopt;
  }
};

/// Providers differ on which of two equal keys counts, so none may be repeated.
void read_word_once(std::optional<std::string>& word, std::string_view key, json::value& value) {
  if (!is(value, json::json_type::string)) return;
  if (word) throw BadRequest{fmt::format("A tool or plugin gives \"{}\" twice.", key)};
  word = value.get_string().value().substr(0, max_name_size);
}

/// The string under `name` in an object.
std::optional<std::string> word_in(json::value& object, std::string_view name) {
  std::optional<std::string> word;
  if (!is(object, json::json_type::object)) return word;
  for (json::field field : object.get_object()) {
    const bool is_wanted = text::equal_ignoring_case(key_of(field).value_or(""), name);
    json::value value = field.value();
    if (is_wanted) read_word_once(word, name, value);
  }
  return word;
}

/// Returns the bytes of text in the field.
std::int64_t read_tool_field(std::string_view key, json::value& value, ToolDeclaration& tool,
                             Features& features, int depth) {
  const auto is_named = [&](std::string_view name) { return text::equal_ignoring_case(key, name); };
  if (is_named("type")) {
    read_word_once(tool.type, key, value);
  } else if (is_named("execution")) {
    read_word_once(tool.execution, key, value);
  } else if (is_named("model")) {
    read_word_once(tool.model, key, value);
  } else if (is_named("environment") && is(value, json::json_type::object)) {
    if (tool.environment) throw BadRequest{"A tool gives \"environment\" twice."};
    tool.environment = word_in(value, "type").value_or("");
  } else if (key == "max_uses" && is(value, json::json_type::number)) {
    const double uses =
        std::clamp(std::ceil(value.get_double().value()), 1.0, static_cast<double>(max_token_count));
    tool.max_uses = std::max(tool.max_uses.value_or(0), static_cast<std::int64_t>(uses));
  } else if (key == "cache_control") {
    features.read_cache_control(value);
  } else {
    return key == "tools" ? features.read_tools(value, depth)
                          : measure(value, Content::data, features, depth).text_bytes;
  }
  return 0;
}

}  // namespace

std::int64_t Features::read_tools(json::value& tools, int depth) {
  if (depth > max_json_depth) throw simdjson::simdjson_error{simdjson::DEPTH_ERROR};
  std::int64_t text_bytes = 0;
  if (is(tools, json::json_type::array)) {
    for (json::value tool : tools.get_array()) text_bytes += read_tools(tool, depth + 1);
    return text_bytes;
  }
  if (!is(tools, json::json_type::object)) return measure(tools, Content::data, *this, depth).text_bytes;

  if (!std::exchange(has_tools, true)) hidden_tokens += tool_preamble_tokens;
  ToolDeclaration tool;
  for (json::field field : tools.get_object()) {
    const std::string_view key = field.unescaped_key();
    json::value value = field.value();
    text_bytes += read_tool_field(key, value, tool, *this, depth + 1);
  }
  if (const auto hidden = tool.hidden_tokens()) {
    hidden_tokens += *hidden;
  } else {
    add_provider_tool({std::string{tool_name(*tool.type)}, tool.max_uses, tool.model.value_or("")});
  }
  return text_bytes;
}

void Features::read_plugins(json::value& plugins) {
  if (!is(plugins, json::json_type::array)) throw BadRequest{"The field \"plugins\" must be a list."};
  for (json::value plugin : plugins.get_array()) {
    const std::string id = word_in(plugin, "id").value_or("plugins");
    if (std::ranges::find(free_plugins, id) == free_plugins.end())
      add_provider_tool({id == "web" ? "web_search" : id});
  }
}

void Features::read_cache_control(json::value& control) {
  if (!is(control, json::json_type::object)) return;
  cache_write = true;
  for (json::field field : control.get_object()) {
    const bool is_lifetime = key_of(field) == "ttl";
    json::value value = field.value();
    if (is_lifetime && is(value, json::json_type::string))
      cache_write_1h |= value.get_string().value() != "5m";
  }
}

void Features::add_provider_tool(ProviderTool tool) {
  const auto same = std::ranges::find_if(provider_tools, [&](const ProviderTool& each) {
    return each.name == tool.name && each.model == tool.model;
  });
  if (same != provider_tools.end()) {
    const bool both_capped = same->max_uses && tool.max_uses;
    same->max_uses = both_capped ? std::optional{std::min(*same->max_uses + *tool.max_uses, max_token_count)}
                                 : std::nullopt;
    return;
  }
  if (provider_tools.size() == max_provider_tools)
    throw BadRequest{"The request has too many kinds of tool."};
  provider_tools.push_back(std::move(tool));
}

void Features::add_summary_prompt() {
  hidden_tokens += summary_prompt_tokens;
}

std::string_view tool_name(std::string_view type) {
  constexpr std::string_view prefix = "openrouter:";
  if (type.starts_with(prefix)) type.remove_prefix(prefix.size());
  for (const auto& [start, name] : tool_names) {
    if (type.starts_with(start)) return name;
  }
  return type;
}

bool asks_for_compaction(json::value value, int depth) {
  if (depth > max_json_depth) throw simdjson::simdjson_error{simdjson::DEPTH_ERROR};
  bool asks = false;
  if (is(value, json::json_type::array)) {
    for (json::value item : value.get_array()) asks |= asks_for_compaction(item, depth + 1);
  } else if (is(value, json::json_type::object)) {
    for (json::field field : value.get_object()) {
      const bool is_type = field.unescaped_key().value() == "type";
      json::value part = field.value();
      asks |= is_type && is(part, json::json_type::string) ? part.get_string().value().starts_with("compact")
                                                           : asks_for_compaction(part, depth + 1);
    }
  }
  return asks;
}

}  // namespace penstock::llm
