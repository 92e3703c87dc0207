#include "llm/listed_prices.hpp"

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace penstock::llm {
namespace {

/// One price, by the size of prompt above which it applies. The base price is at -1.
using PriceSteps = std::map<std::int64_t, core::Money>;
/// By the source's names, such as `input_mtok`.
using SourcePrices = std::map<std::string_view, PriceSteps>;

constexpr std::int64_t any_prompt = -1;
constexpr std::array<std::string_view, 5> text_price_keys{"input_mtok", "output_mtok", "cache_read_mtok",
                                                          "cache_write_mtok", "cache_write_1h_mtok"};

using MediaPrices = Media<std::optional<core::Money>>;
constexpr std::array<std::pair<std::string_view, std::optional<core::Money> MediaPrices::*>, 8>
    media_price_keys{{
        {"input_audio_mtok", &MediaPrices::audio_input},
        {"output_audio_mtok", &MediaPrices::audio_output},
        {"input_image_mtok", &MediaPrices::image_input},
        {"output_image_mtok", &MediaPrices::image_output},
        {"input_video_mtok", &MediaPrices::video_input},
        {"output_video_mtok", &MediaPrices::video_output},
        {"cache_audio_read_mtok", &MediaPrices::cached_audio_input},
        {"cache_image_read_mtok", &MediaPrices::cached_image_input},
    }};

bool is_text_price(std::string_view key) {
  return std::ranges::find(text_price_keys, key) != text_price_keys.end();
}

SourcePrices read_source_prices(price_json::Element object) {
  SourcePrices prices;
  for (const auto& [key, value] : price_json::fields(object)) {
    PriceSteps& steps = prices[key];
    steps[any_prompt] = price_json::dollars(value.is_object() ? price_json::required(value, "base") : value);
    if (!value.is_object()) continue;
    for (const auto step : price_json::items(price_json::field(value, "tiers"))) {
      steps[price_json::token_count(price_json::required(step, "start"))] =
          price_json::dollars(price_json::required(step, "price"));
    }
  }
  return prices;
}

Prices text_prices_above(const SourcePrices& source, std::int64_t tokens) {
  const auto price = [&](std::string_view key) -> std::optional<core::Money> {
    const auto found = source.find(key);
    if (found == source.end()) return std::nullopt;
    return std::prev(found->second.upper_bound(tokens))->second;
  };
  const core::Money input = price("input_mtok").value_or(core::Money{});
  // In the source, a kind of token with no price of its own costs what input does, in every API.
  return {.input = input,
          .output = price("output_mtok").value_or(core::Money{}),
          .cached_input = price("cache_read_mtok"),
          .cache_write = price("cache_write_mtok").value_or(input),
          .cache_write_1h = price("cache_write_1h_mtok")};
}

std::vector<PricesAbove> long_prompt_prices(const SourcePrices& source) {
  std::set<std::int64_t> sizes;
  for (const auto& [key, steps] : source) {
    for (const auto& [tokens, price] : steps) {
      if (tokens != any_prompt && is_text_price(key)) sizes.insert(tokens);
    }
  }
  std::vector<PricesAbove> above;
  above.reserve(sizes.size());
  for (const std::int64_t tokens : sizes) above.push_back({tokens, text_prices_above(source, tokens)});
  return above;
}

/// Returns false for a price that a `Model` cannot hold.
bool set_other_price(std::string_view key, const PriceSteps& steps, Model& model) {
  const core::Money price = steps.begin()->second;
  const core::Money each_of_thousand{(price.count() + 999) / 1000};
  const auto* medium =
      std::ranges::find_if(media_price_keys, [&](const auto& entry) { return entry.first == key; });
  if (medium != media_price_keys.end()) {
    model.media.*(medium->second) = price;
  } else if (key == "web_searches_kcount") {
    model.tools.push_back({"web_search", each_of_thousand});
  } else if (key == "storage_searches_kcount") {
    model.tools.push_back({"file_search", each_of_thousand});
  } else if (key == "requests_kcount") {
    model.call_fee = each_of_thousand;
  } else {
    return false;
  }
  return steps.size() == 1;
}

Model model_with_prices(const SourcePrices& source) {
  Model model{.prices = text_prices_above(source, any_prompt),
              .above = long_prompt_prices(source),
              .input_only = !source.empty() && !source.contains("output_mtok")};
  for (const auto& [key, steps] : source) {
    if (!is_text_price(key) && !set_other_price(key, steps, model)) model.inexact = fmt::format("`{}`", key);
  }
  if (!model.prices.cached_input) {
    model.media.cached_audio_input = model.media.audio_input;
    model.media.cached_image_input = model.media.image_input;
  }
  return model;
}

std::chrono::sys_seconds read_constraint_time(price_json::Element value, const std::string& format) {
  const std::string written{price_json::string(value)};
  std::chrono::sys_seconds time;
  if (!cctz::parse(format, written, cctz::utc_time_zone(), &time)) {
    throw std::invalid_argument{fmt::format("\"{}\" is not a date or a time of day", written)};
  }
  return time;
}

/// When a price applies. The period's model is left empty.
PricePeriod read_constraint(price_json::Element price) {
  const auto constraint = price_json::field(price, "constraint");
  if (!constraint) return {};
  if (const auto date = price_json::field(*constraint, "start_date")) {
    return {.from = read_constraint_time(*date, "%E4Y-%m-%d")};
  }
  const auto time_of_day = [&](std::string_view name) {
    const auto time = read_constraint_time(price_json::required(*constraint, name), "%H:%M:%E*S%Ez");
    return time - std::chrono::floor<std::chrono::days>(time);
  };
  return {.day_start = time_of_day("start_time"), .day_end = time_of_day("end_time")};
}

/// The prices that a service tier, a speed or a region changes.
struct PriceVariant {
  std::string_view name;
  std::chrono::sys_seconds from;
  SourcePrices prices;
};

/// Leaves out variants for what Penstock does not meter, such as batches, and any that a `Tier` cannot hold.
std::vector<PriceVariant> read_price_variants(price_json::Element model) {
  std::vector<PriceVariant> variants;
  for (const auto variant : price_json::items(price_json::field(model, "price_variants"))) {
    const auto when = price_json::fields(price_json::required(variant, "when"));
    const std::string_view kind = when.size() == 1 ? when.front().key : "";
    if (kind != "service_tier" && kind != "speed" && kind != "inference_geo") continue;
    const PricePeriod period = read_constraint(variant);
    SourcePrices prices = read_source_prices(price_json::required(variant, "prices"));
    const bool is_all_day = period.day_end - period.day_start == std::chrono::days{1};
    const bool is_all_text =
        std::ranges::all_of(prices, [](const auto& each) { return is_text_price(each.first); });
    if (is_all_day && is_all_text && !prices.empty()) {
      variants.push_back({price_json::string(when.front().value), period.from, std::move(prices)});
    }
  }
  return variants;
}

/// Each price comes from the first variant that has it, else from the standard prices.
std::vector<Tier> tiers_from(std::chrono::sys_seconds time, const std::vector<PriceVariant>& variants,
                             const SourcePrices& standard) {
  std::map<std::string_view, SourcePrices> by_name;
  for (const PriceVariant& variant : variants) {
    if (variant.from <= time) by_name[variant.name].insert(variant.prices.begin(), variant.prices.end());
  }
  std::vector<Tier> tiers;
  for (auto& [name, prices] : by_name) {
    prices.insert(standard.begin(), standard.end());
    tiers.push_back({.name = std::string{name},
                     .prices = text_prices_above(prices, any_prompt),
                     .above = long_prompt_prices(prices)});
  }
  return tiers;
}

}  // namespace

std::vector<PricePeriod> read_price_periods(price_json::Element model) {
  const std::vector<PriceVariant> variants = read_price_variants(model);
  std::set<std::chrono::sys_seconds> variant_dates{std::chrono::sys_seconds::min()};
  for (const PriceVariant& variant : variants) variant_dates.insert(variant.from);

  std::vector<PricePeriod> periods;
  bool by_the_token = true;
  const auto add = [&](PricePeriod period, price_json::Element object) {
    const SourcePrices prices = read_source_prices(object);
    // No prices at all is the source's way to say free.
    by_the_token &= prices.empty() || prices.contains("input_mtok");
    period.model = model_with_prices(prices);
    for (const auto date : variant_dates) {
      period.from = std::max(period.from, date);
      period.model.tiers = tiers_from(date, variants, prices);
      periods.push_back(period);
    }
  };
  const price_json::Element prices = price_json::required(model, "prices");
  if (prices.is_array()) {
    for (const auto each : price_json::items(prices))
      add(read_constraint(each), price_json::required(each, "prices"));
  } else {
    add({}, prices);
  }
  if (!by_the_token) periods.clear();
  return periods;
}

}  // namespace penstock::llm
