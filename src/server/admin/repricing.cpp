#include "server/admin/repricing.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace penstock::admin {
namespace {

/// The prices for a row's calls. Their prompts all lie in one band, and so does their mean.
llm::Prices tier_of(const llm::Model& model, const ledger::UsageRow& row, std::set<std::string>& notes) {
  const std::int64_t calls = std::max<std::int64_t>(row.usage.requests, 1);
  llm::Prices prices = model.prices;
  for (const llm::PricesAbove& tier : model.above) {
    const bool splits_the_band = ledger::prompt_band(tier.tokens + 1) == row.prompt_band &&
                                 tier.tokens != row.prompt_band && calls > 1;
    if (splits_the_band) {
      notes.insert(fmt::format(
          "the prices of {} above {} tokens were applied by mean prompt size; they are exact above {}",
          model.pattern, tier.tokens, fmt::join(ledger::prompt_edges, ", ")));
    }
    const bool is_above =
        row.prompt_band >= tier.tokens || (row.usage.input_tokens - 1) / calls >= tier.tokens;
    if (is_above) prices = tier.prices;
  }
  return prices;
}

}  // namespace

core::Money reprice(const ledger::UsageRow& row, const llm::PriceList& prices, std::set<std::string>& notes) {
  const engine::Usage& usage = row.usage;
  if (usage.basis == engine::Basis::kept_hold) return usage.usd;
  if (usage.input_tokens == 0 && usage.output_tokens == 0) return {};
  // Rows keep no time of day, so prices that vary with it are taken at noon.
  const llm::Model* model = prices.find(usage.model, {}, row.day + std::chrono::hours{12});
  if (model == nullptr || (model->input_only && usage.output_tokens > 0)) {
    notes.insert(
        fmt::format("{} has no new price for all of its tokens, and keeps its recorded cost", usage.model));
    return usage.usd;
  }
  // Rows do not count media apart, and such a model writes little else.
  if (usage.output_tokens > 0 &&
      (model->media.audio_output || model->media.image_output || model->media.video_output)) {
    notes.insert(fmt::format(
        "{} writes media, which usage does not count apart from text, and keeps its recorded cost",
        usage.model));
    return usage.usd;
  }
  // Only Anthropic's API reports cache writes that cost more by default.
  return llm::Model{.prices = tier_of(*model, row, notes)}.cost(
      {usage.input_tokens, usage.cached_input_tokens, usage.cache_write_tokens, usage.output_tokens},
      llm::Api::anthropic);
}

}  // namespace penstock::admin
