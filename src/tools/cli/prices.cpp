#include <fmt/format.h>

#include <algorithm>

#include "base/text/escape.hpp"
#include "base/text/table.hpp"
#include "limits/core/spelling.hpp"
#include "llm/price_table.hpp"
#include "policy/config/config.hpp"
#include "tools/cli/commands.hpp"

namespace penstock::cli {
namespace {

using PriceRows = std::vector<std::vector<std::string>>;

std::string price_cell(std::optional<core::Money> price) {
  return price ? core::format_dollars(*price) : "-";
}

std::string size_cell(std::optional<std::int64_t> tokens) {
  return tokens ? std::to_string(*tokens) : "-";
}

std::vector<std::string> price_row(std::string first, std::string second, const llm::Prices& prices,
                                   bool input_only) {
  return {std::move(first),
          std::move(second),
          price_cell(prices.input),
          price_cell(prices.cached_input),
          price_cell(prices.cache_write),
          price_cell(prices.cache_write_1h),
          input_only ? "-" : price_cell(prices.output)};
}

std::vector<std::string> price_header(std::string first, std::string second) {
  return {std::move(first), std::move(second), "input", "cached", "cache write", "1h write", "output"};
}

std::string all_prices(const llm::PriceList& prices, std::string_view only_provider) {
  PriceRows rows{price_header("provider", "model")};
  rows.back().insert(rows.back().end(), {"max input", "max output"});
  const auto add = [&](std::string provider, const llm::Model& model) {
    rows.push_back(price_row(std::move(provider), model.pattern, model.prices, model.input_only));
    rows.back().insert(rows.back().end(), {size_cell(model.max_input), size_cell(model.max_output)});
  };
  for (const llm::Model& model : prices.models()) add("(models)", model);
  if (prices.table() == nullptr) return text::format_table(std::move(rows), 2);
  for (const llm::ProviderListing& provider : prices.table()->providers()) {
    if (!only_provider.empty() && provider.id != only_provider) continue;
    for (const llm::TableModel& listed : provider.models) {
      if (const llm::Model* model = listed.at(std::nullopt)) add(provider.id, *model);
    }
  }
  return text::format_table(std::move(rows), 2);
}

std::string token_prices(const llm::Model& model) {
  PriceRows rows{price_header("tier", "prompt")};
  const auto add = [&](const std::string& tier, const llm::Prices& base,
                       const std::vector<llm::PricesAbove>& above) {
    const auto size = above.empty() ? "any" : fmt::format("up to {}", above.front().tokens);
    rows.push_back(price_row(tier, size, base, model.input_only));
    for (const llm::PricesAbove& longer : above) {
      rows.push_back(price_row(tier, fmt::format("over {}", longer.tokens), longer.prices, model.input_only));
    }
  };
  add("standard", model.prices, model.above);
  for (const llm::Tier& tier : model.tiers) {
    if (tier.prices) add(tier.name, *tier.prices, tier.above);
  }
  return text::format_table(std::move(rows), 2);
}

std::string other_prices(const llm::Model& model) {
  PriceRows rows;
  const llm::Media<std::optional<core::Money>>& media = model.media;
  for (const auto& [name, price] : {std::pair{"audio input", media.audio_input},
                                    {"cached audio input", media.cached_audio_input},
                                    {"audio output", media.audio_output},
                                    {"image input", media.image_input},
                                    {"cached image input", media.cached_image_input},
                                    {"image output", media.image_output},
                                    {"video input", media.video_input},
                                    {"video output", media.video_output}}) {
    if (price) rows.push_back({name, price_cell(price)});
  }
  for (const llm::Tier& tier : model.tiers) {
    const double factor = static_cast<double>(tier.factor.ten_thousandths) / llm::Factor::one;
    if (!tier.prices) rows.push_back({tier.name, fmt::format("{} times these prices", factor)});
  }
  for (const llm::ToolFee& tool : model.tools) {
    rows.push_back({tool.tool, fmt::format("${} a use", price_cell(tool.fee))});
  }
  if (model.call_fee > core::Money{}) rows.push_back({"each call", "$" + price_cell(model.call_fee)});
  rows.push_back({"max input", size_cell(model.max_input)});
  rows.push_back({"max output", size_cell(model.max_output)});
  return text::format_table(std::move(rows), 2);
}

std::string one_model(const llm::PriceList& prices, const std::string& name, std::string_view provider) {
  const llm::Model* model = prices.find(name, provider);
  if (model == nullptr) {
    throw std::runtime_error{
        fmt::format("\"{}\" has no price. Name its --provider, add it to `models`, or use a newer table",
                    text::printable(name))};
  }
  const bool is_entry =
      std::ranges::any_of(prices.models(), [&](const llm::Model& each) { return &each == model; });
  const std::string origin = is_entry ? "`models`" : prices.table()->find(name, provider).provider->id;
  std::string heading = fmt::format("{} is priced as {}, from {}.", name, model->pattern, origin);
  if (!model->inexact.empty())
    heading += fmt::format(" Its cost is an estimate: there is no price for {}.", model->inexact);
  return fmt::format("{}\n\n{}\n{}", text::printable(heading), token_prices(*model), other_prices(*model));
}

Exit show_prices(const Arguments& arguments) {
  const llm::PriceList prices = config::load_prices(arguments.find("--prices").value_or("builtin"));
  const llm::PriceTable* table = prices.table();
  const auto provider_id = [&](std::string_view name) {
    const llm::ProviderListing* provider = table != nullptr ? table->provider_named(name) : nullptr;
    if (provider == nullptr)
      throw std::invalid_argument{"there is no such provider; `penstock prices` lists them"};
    return provider->id;
  };
  const std::string provider = arguments.read("--provider", provider_id).value_or("");
  const auto name = arguments.find("MODEL");
  const std::string body = name ? one_model(prices, *name, provider) : all_prices(prices, provider);
  print_output(fmt::format("US dollars for a million tokens{}\n\n{}",
                           table != nullptr ? ", from " + text::printable(table->description()) : "", body));
  return Exit::done;
}

}  // namespace

Command prices_command() {
  return {
      .name = "prices",
      .summary = "Show the prices of LLMs, and the date of the table",
      .options =
          {
              {"MODEL", "", "Show every price of this model"},
              {"--provider", "NAME", "Use this provider's prices (default: the model's maker)"},
              {"--prices", "FILE", "A config, or a copy of genai-prices' JSON (default: builtin)"},
          },
      .run = show_prices,
      .examples =
          "Examples:\n"
          "  penstock prices claude-sonnet-5-5\n"
          "  penstock prices --provider openrouter\n"
          "  penstock prices my-model --prices penstock.yaml",
  };
}

}  // namespace penstock::cli
