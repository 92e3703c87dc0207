#include "llm/gemini_usage.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/text/ascii.hpp"
#include "llm/model_name.hpp"
#include "llm/usage_fields.hpp"

namespace penstock::llm {
namespace {

void each_gemini_item(json::value& value, auto read) {
  if (!is(value, json::json_type::array)) return;
  for (json::value item : value.get_array()) read(item);
}

std::int64_t gemini_count(json::value& value) {
  return static_cast<std::int64_t>(reported_number(value).value_or(0));
}

std::string_view gemini_text(json::value& value) {
  return is(value, json::json_type::string) ? value.get_string().value() : "";
}

struct TokensByMedium {
  std::int64_t image = 0;
  std::int64_t video = 0;
  std::int64_t audio = 0;

  /// Adds a list of `{modality, tokenCount}`. Google's older SDKs ask for the modality as a number.
  void add(json::value& details) {
    constexpr std::array<std::string_view, 6> modalities{"", "TEXT", "IMAGE", "VIDEO", "AUDIO", "DOCUMENT"};
    each_gemini_item(details, [&](json::value& detail) {
      std::string_view modality;
      std::int64_t count = 0;
      for_each_field(detail, [&](std::string_view key, json::value& value) {
        if (key == "tokenCount") count = gemini_count(value);
        if (key != "modality") return;
        modality = is(value, json::json_type::number)
                       ? modalities.at(static_cast<std::size_t>(gemini_count(value)) % modalities.size())
                       : gemini_text(value);
      });
      if (modality == "IMAGE" || modality == "DOCUMENT") image = std::min(image + count, max_token_count);
      if (modality == "VIDEO") video = std::min(video + count, max_token_count);
      if (modality == "AUDIO") audio = std::min(audio + count, max_token_count);
    });
  }
};

/// One `usageMetadata`.
struct GeminiCounts {
  void read(std::string_view key, json::value& value) {
    if (key == "promptTokenCount")
      prompt = gemini_count(value);
    else if (key == "toolUsePromptTokenCount")
      tool_results = gemini_count(value);
    else if (key == "cachedContentTokenCount")
      cached = gemini_count(value);
    else if (key == "candidatesTokenCount")
      candidates = gemini_count(value);
    else if (key == "thoughtsTokenCount")
      thoughts = gemini_count(value);
    else if (key == "totalTokenCount")
      total = gemini_count(value);
    else if (key == "cacheTokensDetails")
      cached_media.add(value);
    else if (key == "candidatesTokensDetails")
      output_media.add(value);
    else if (key.starts_with("promptToken") || key == "toolUsePromptTokensDetails")
      input_media.add(value);
    else if (key == "serviceTier")
      tier = text::to_lower(gemini_text(value));
    else if (key == "trafficType")
      read_traffic_type(gemini_text(value));
  }

  /// Vertex AI's name for the tier, such as `ON_DEMAND_FLEX`.
  void read_traffic_type(std::string_view type) {
    constexpr std::string_view prefix = "ON_DEMAND_";
    if (type.starts_with(prefix)) tier = text::to_lower(type.substr(prefix.size()));
    if (type == "ON_DEMAND") tier = "standard";
  }

  std::int64_t prompt = 0;  ///< With the cached tokens, without the results of Google's own tools.
  std::int64_t tool_results = 0;
  std::int64_t cached = 0;
  std::int64_t candidates = 0;  ///< Without the thoughts.
  std::int64_t thoughts = 0;
  std::int64_t total = 0;
  TokensByMedium input_media;
  TokensByMedium cached_media;
  TokensByMedium output_media;
  std::string tier;
};

}  // namespace

bool GeminiUsageReader::read(std::string_view key, json::value& value) {
  if (key == "candidates") {
    each_gemini_item(value, [&](json::value& candidate) { read_candidate(candidate); });
  } else if (key == "usageMetadata") {
    read_usage(value);
  } else if (key == "promptFeedback") {
    for_each_field(value, [&](std::string_view name, json::value& /*reason*/) {
      if (name == "blockReason") reported_.progress = std::max(reported_.progress, Progress::stopped);
    });
  } else if (key == "modelVersion") {
    // Before Gemini 3, a grounded prompt was billed as one search however many it ran.
    const auto name = split_version(gemini_text(value));
    bills_each_query_ = !name || name->version[0] >= 3;
  } else {
    return false;
  }
  return true;
}

void GeminiUsageReader::read_candidate(json::value& candidate) {
  for_each_field(candidate, [&](std::string_view key, json::value& value) {
    if (key == "content") read_generated(value, 0);
    if (key == "groundingMetadata") read_grounding(value);
    if (key == "finishReason" && !is(value, json::json_type::null))
      reported_.progress = std::max(reported_.progress, Progress::stopped);
  });
}

void GeminiUsageReader::read_generated(json::value& value, int depth) {
  if (depth > max_json_depth) return;
  if (is(value, json::json_type::string)) {
    generated_bytes_ += original_size(value, abridged_);
  } else if (is(value, json::json_type::array)) {
    for (json::value item : value.get_array()) read_generated(item, depth + 1);
  } else {
    for_each_field(value, [&](std::string_view key, json::value& part) {
      if (key != "role" && key != "thoughtSignature" && key != "inlineData") read_generated(part, depth + 1);
    });
  }
}

void GeminiUsageReader::read_grounding(json::value& grounding) {
  for_each_field(grounding, [&](std::string_view key, json::value& queries) {
    if (key == "groundingChunks") read_sources(queries);
    if (key != "webSearchQueries" && key != "imageSearchQueries") return;
    each_gemini_item(queries, [&](json::value& query) {
      if (is(query, json::json_type::string) && original_size(query, abridged_) > 0) ++search_queries_;
    });
  });
}

void GeminiUsageReader::read_sources(json::value& sources) {
  each_gemini_item(sources, [&](json::value& source) {
    for_each_field(source,
                   [&](std::string_view kind, json::value& /*place*/) { used_maps_ |= kind == "maps"; });
  });
}

void GeminiUsageReader::read_usage(json::value& usage) {
  GeminiCounts counts;
  for_each_field(usage, [&](std::string_view key, json::value& value) { counts.read(key, value); });
  if (!counts.tier.empty() && counts.tier != "unspecified") reported_.service.tier = counts.tier;
  // Vertex AI gives the counts only in a stream's last chunk.
  if (counts.prompt == 0) return;

  reported_.input = counts.prompt + counts.tool_results;
  reported_.output = std::max(reported_.output.value_or(0), counts.candidates + counts.thoughts);
  reported_.total = counts.total;
  reported_.cache_read_included = std::max(reported_.cache_read_included, counts.cached);
  reported_.media = {.audio_input = counts.input_media.audio,
                     .audio_output = counts.output_media.audio,
                     .image_output = counts.output_media.image,
                     .image_input = counts.input_media.image,
                     .video_input = counts.input_media.video,
                     .video_output = counts.output_media.video,
                     .cached_audio_input = counts.cached_media.audio,
                     .cached_image_input = counts.cached_media.image};
  counted_output_ =
      counts.candidates > 0 || (counts.thoughts > 0 && reported_.progress != Progress::generating);
}

void GeminiUsageReader::finish() {
  if (counted_output_) {
    reported_.uncounted_bytes = reported_.uncounted_pieces = 0;
  } else if (generated_bytes_ > 0) {
    reported_.uncounted_bytes += generated_bytes_;
    ++reported_.uncounted_pieces;
  }
  reported_.note_tool_uses("web_search",
                           bills_each_query_ ? search_queries_ : std::min<std::int64_t>(search_queries_, 1));
  reported_.note_tool_uses("google_maps", used_maps_ ? 1 : 0);
}

}  // namespace penstock::llm
