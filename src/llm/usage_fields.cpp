#include "llm/usage_fields.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "base/text/ascii.hpp"
#include "llm/features.hpp"

namespace penstock::llm {
namespace {

constexpr std::size_t max_reported_word = 256;
constexpr std::size_t max_side_calls = 256;

using Count = std::int64_t ReportedUsage::*;

/// Counts at the top of `usage`, besides the input and the output.
constexpr std::array<std::pair<std::string_view, Count>, 8> usage_counts{{
    {"total_tokens", &ReportedUsage::total},
    {"reasoning_tokens", &ReportedUsage::reasoning},
    {"cache_read_input_tokens", &ReportedUsage::cache_read_separate},
    {"cache_creation_input_tokens", &ReportedUsage::cache_write_separate},
    {"prompt_cache_hit_tokens", &ReportedUsage::cache_read_included},    // DeepSeek
    {"cached_tokens", &ReportedUsage::cache_read_included},              // Moonshot, StepFun
    {"num_cached_tokens", &ReportedUsage::cache_read_included},          // Mistral
    {"cached_prompt_text_tokens", &ReportedUsage::cache_read_included},  // xAI
}};

/// Counts in the objects that break those down.
constexpr std::array<std::pair<std::string_view, Count>, 5> detail_counts{{
    {"cached_tokens", &ReportedUsage::cache_read_included},
    {"cache_write_tokens", &ReportedUsage::cache_write_included},
    {"cache_creation_input_tokens", &ReportedUsage::cache_write_included},  // Alibaba
    {"ephemeral_1h_input_tokens", &ReportedUsage::cache_write_1h},
    {"reasoning_tokens", &ReportedUsage::reasoning},
}};

/// Some servers repeat the counts that they have already sent as zeros.
void update_count(std::int64_t& count, json::value& value) {
  if (const auto number = reported_number(value); number >= 1) count = static_cast<std::int64_t>(*number);
}

void update_count(std::optional<std::int64_t>& count, json::value& value) {
  const auto number = reported_number(value);
  if (number && (*number >= 1 || !count)) count = static_cast<std::int64_t>(*number);
}

class UsageReader {
 public:
  explicit UsageReader(ReportedUsage& reported) : reported_(reported) {}

  UsageSeen read(json::value& usage) {
    for_each_field(usage, [&](std::string_view key, json::value& value) {
      seen_.any_field = true;
      if (key == "iterations") {
        read_iterations(value);
      } else if (!read_service(key, value) && !read_cost(key, value) && !read_tools(key, value)) {
        read_tokens(key, value);
      }
    });
    if (cost_) {
      // With the account's own key for the model's provider, OpenRouter's `cost` is only its fee.
      const double nanos = (*cost_ + (is_own_key_ ? upstream_cost_ : 0)) * core::nanos_per_dollar;
      const core::Money usd{std::llround(std::min(nanos, static_cast<double>(core::max_amount)))};
      if (usd > core::Money{} || !reported_.usd) reported_.usd = usd;
    }
    return seen_;
  }

 private:
  bool read_service(std::string_view key, json::value& value) {
    if (key == "service_tier") {
      read_service_name(value, reported_.service.tier);
    } else if (key == "speed") {
      read_service_name(value, reported_.service.speed);
    } else if (key == "inference_geo") {
      read_service_name(value, reported_.service.region);
    } else {
      return false;
    }
    return true;
  }

  bool read_cost(std::string_view key, json::value& value) {
    if (key == "cost") {
      cost_ = reported_number(value);
    } else if (key == "is_byok") {
      is_own_key_ = is(value, json::json_type::boolean) && value.get_bool().value();
    } else if (key == "cost_details") {
      for_each_field(value, [&](std::string_view name, json::value& part) {
        if (name == "upstream_inference_cost") upstream_cost_ = reported_number(part).value_or(0);
      });
    } else {
      return false;
    }
    return true;
  }

  bool read_tools(std::string_view key, json::value& value) {
    const auto note = [&](std::string_view tool, json::value& uses) {
      reported_.note_tool_uses(tool, static_cast<std::int64_t>(reported_number(uses).value_or(0)));
    };
    if (key == "num_search_queries") {
      note("web_search", value);
    } else if (key == "server_tool_use") {
      constexpr std::string_view ending = "_requests";
      for_each_field(value, [&](std::string_view name, json::value& uses) {
        if (name.ends_with(ending)) note(tool_name(name.substr(0, name.size() - ending.size())), uses);
      });
    } else {
      return false;
    }
    return true;
  }

  void read_tokens(std::string_view key, json::value& value) {
    if (key.ends_with("_tokens_details") || key.ends_with("_token_details") || key == "cache_creation") {
      const bool of_output = key.starts_with("completion") || key.starts_with("output");
      for_each_field(value,
                     [&](std::string_view name, json::value& part) { read_detail(name, part, of_output); });
    } else if (key == "prompt_tokens") {
      update_count(reported_.input, value);
    } else if (key == "input_tokens") {
      update_count(reported_.plain_input, value);
    } else if (key == "completion_tokens" || key == "output_tokens") {
      std::optional<std::int64_t> count;
      update_count(count, value);
      if (count > 0 || !reported_.output) reported_.output = count;
      seen_.output_count |= count > 0;
    } else {
      read_listed(usage_counts, key, value);
    }
  }

  void read_detail(std::string_view key, json::value& value, bool of_output) {
    Media<std::int64_t>& media = reported_.media;
    if (key == "audio_tokens") {
      update_count(of_output ? media.audio_output : media.audio_input, value);
    } else if (key == "image_tokens") {
      update_count(of_output ? media.image_output : media.image_input, value);
    } else if (key == "video_tokens") {
      update_count(of_output ? media.video_output : media.video_input, value);
    } else {
      read_listed(detail_counts, key, value);
    }
  }

  void read_listed(const auto& counts, std::string_view key, json::value& value) {
    for (const auto& [name, count] : counts) {
      if (key == name) update_count(reported_.*count, value);
    }
  }

  /// The call's own counts cover its `message` passes, or only the `fallback_message` if there is one. A
  /// model that declined is billed if it wrote anything.
  void read_iterations(json::value& iterations) {
    if (!is(iterations, json::json_type::array)) return;
    std::vector<SideCall> side_calls;
    std::vector<SideCall> messages;
    for (json::value iteration : iterations.get_array()) {
      std::string type;
      SideCall call = read_iteration(iteration, type);
      if (type == "fallback_message") {
        reported_.fallback_model = call.model;
        for (SideCall& declined : std::exchange(messages, {})) {
          if (declined.tokens.output > 0 && declined.model != call.model)
            side_calls.push_back(std::move(declined));
        }
      } else if (side_calls.size() + messages.size() < max_side_calls) {
        (type == "compaction" || type == "advisor_message" ? side_calls : messages)
            .push_back(std::move(call));
      }
    }
    if (side_calls.empty()) return;
    seen_.output_count |=
        std::ranges::any_of(side_calls, [](const SideCall& call) { return call.tokens.output > 0; });
    reported_.side_calls = std::move(side_calls);
  }

  static SideCall read_iteration(json::value& iteration, std::string& type) {
    SideCall call;
    ReportedUsage pass;
    for_each_field(iteration, [&](std::string_view key, json::value& value) {
      if (key == "type" || key == "model") {
        read_word(value, key == "type" ? type : call.model);
      } else {
        UsageReader{pass}.read_tokens(key, value);
      }
    });
    call.tokens = pass.tokens(0);
    return call;
  }

  ReportedUsage& reported_;
  UsageSeen seen_;
  std::optional<double> cost_;
  double upstream_cost_ = 0;
  bool is_own_key_ = false;
};

}  // namespace

std::optional<double> reported_number(json::value& value) {
  double number = 0;
  if (value.get_double().get(number) != simdjson::SUCCESS || number < 0) return std::nullopt;
  return std::min(number, static_cast<double>(max_token_count));
}

void read_word(json::value& value, std::string& word) {
  std::string_view text;
  if (!is(value, json::json_type::string) || value.get_string().get(text) != simdjson::SUCCESS) return;
  if (!text.empty()) word = text.substr(0, max_reported_word);
}

void read_service_name(json::value& value, std::string& name) {
  std::string word;
  read_word(value, word);
  if (!word.empty() && word != "auto") name = text::to_lower(word);
}

UsageSeen read_usage_fields(json::value& usage, ReportedUsage& reported) {
  return UsageReader{reported}.read(usage);
}

}  // namespace penstock::llm
