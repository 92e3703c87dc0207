#include "llm/prices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text/pattern.hpp"
#include "llm/price_table.hpp"

namespace penstock::llm {
namespace {

using core::Money;

/// Millionths of a nano-dollar.
__extension__ using FineMoney = __int128;

FineMoney times(Money per_million, std::int64_t tokens) {
  return FineMoney{per_million.count()} * tokens;
}

constexpr std::int64_t million = 1'000'000;

/// A sum beyond every limit's range becomes one that can never fit.
Money saturated(FineMoney nanos) {
  return Money{static_cast<std::int64_t>(std::min<FineMoney>(nanos, core::max_amount + 1))};
}

/// The product of a call's factors for its tier, speed and region.
struct Multiplier {
  std::int64_t numerator = 1;
  std::int64_t denominator = 1;

  void include(Factor factor) {
    numerator *= factor.ten_thousandths;
    denominator *= Factor::one;
  }

  /// `amount` times this, divided by `divisor` and rounded up. Dividing first keeps it within 128 bits.
  FineMoney apply(FineMoney amount, std::int64_t divisor) const {
    const FineMoney below = FineMoney{denominator} * divisor;
    const FineMoney whole = amount / below;
    const FineMoney rest = amount - whole * below;
    return whole * numerator + (rest == 0 ? 0 : (rest * numerator + below - 1) / below);
  }
};

/// What providers call their standard tier, speed and region.
constexpr std::array<std::string_view, 9> standard_services{"",         "auto",          "default",
                                                            "standard", "standard_only", "on_demand",
                                                            "global",   "not_available", "unspecified"};

const Tier* find_tier(const Model& model, std::string_view name) {
  const auto found = std::ranges::find(model.tiers, name, &Tier::name);
  return found == model.tiers.end() ? nullptr : &*found;
}

/// The model's entries for the service's tier, speed and region, each at most once. The rest are null.
std::array<const Tier*, 3> tiers_of(const Model& model, const Service& service) {
  std::array tiers{find_tier(model, service.tier), find_tier(model, service.speed),
                   find_tier(model, service.region)};
  if (tiers[2] == tiers[0] || tiers[2] == tiers[1]) tiers[2] = nullptr;
  if (tiers[1] == tiers[0]) tiers[1] = nullptr;
  return tiers;
}

const Prices& prices_for_prompt(const Prices& base, const std::vector<PricesAbove>& above,
                                std::int64_t input) {
  const Prices* applied = &base;
  for (const PricesAbove& longer : above) {
    if (input > longer.tokens) applied = &longer.prices;
  }
  return *applied;
}

Money cache_read_price(const Prices& prices) {
  return prices.cached_input.value_or(prices.input);
}

Money cache_write_price(const Prices& prices, Api api) {
  return prices.cache_write.value_or(api == Api::anthropic ? prices.input + prices.input : prices.input);
}

Money hour_write_price(const Prices& prices, Api api) {
  return prices.cache_write_1h.value_or(cache_write_price(prices, api));
}

/// Tokens that are priced a kind at a time, so that parts which a peer overstates cannot exceed their whole.
class TokenSum {
 public:
  TokenSum(std::int64_t tokens, Money text_price)
      : left_(std::max<std::int64_t>(tokens, 0)), text_(text_price) {}

  /// Prices up to `tokens` of them apart, and returns how many that was.
  std::int64_t take(std::int64_t tokens, std::optional<Money> price) {
    tokens = std::clamp<std::int64_t>(tokens, 0, left_);
    left_ -= tokens;
    sum_ += times(price.value_or(text_), tokens);
    return tokens;
  }

  FineMoney total() const { return sum_ + times(text_, left_); }

 private:
  std::int64_t left_;
  Money text_;
  FineMoney sum_ = 0;
};

FineMoney token_cost(const Tokens& tokens, const Prices& prices, const Media<std::optional<Money>>& media,
                     Api api) {
  TokenSum reads{tokens.cached_input, cache_read_price(prices)};
  const auto cached_audio = reads.take(tokens.media.cached_audio_input, media.cached_audio_input);
  const auto cached_images = reads.take(tokens.media.cached_image_input, media.cached_image_input);

  TokenSum writes{tokens.cache_write, cache_write_price(prices, api)};
  writes.take(tokens.cache_write_1h, hour_write_price(prices, api));

  TokenSum input{tokens.input - tokens.cached_input - tokens.cache_write, prices.input};
  input.take(tokens.media.audio_input - cached_audio, media.audio_input);
  input.take(tokens.media.image_input - cached_images, media.image_input);
  input.take(tokens.media.video_input, media.video_input);

  TokenSum output{tokens.output, prices.output};
  output.take(tokens.media.image_output, media.image_output);
  output.take(tokens.media.audio_output, media.audio_output);
  output.take(tokens.media.video_output, media.video_output);
  return reads.total() + writes.total() + input.total() + output.total();
}

std::string unpriced_part(const Model& model, const CallUsage& usage) {
  if (!model.inexact.empty()) return model.inexact;
  if (model.input_only && usage.tokens.output > 0) return "output";
  const Media<std::int64_t>& media = usage.tokens.media;
  const std::string_view medium = model.missing_price({.audio_input = media.audio_input > 0,
                                                       .audio_output = media.audio_output > 0,
                                                       .image_output = media.image_output > 0});
  if (!medium.empty()) return fmt::format("`{}`", medium);
  if (const auto tier = model.missing_tier(usage.service); !tier.empty()) {
    return fmt::format("the tier \"{}\"", tier);
  }
  for (const ToolUses& uses : usage.tools) {
    if (uses.count > 0 && !model.tool_fee(uses.tool)) return fmt::format("the tool \"{}\"", uses.tool);
  }
  return {};
}

DearestPrices dearest_media(const Media<std::optional<Money>>& prices, const Media<bool>& used) {
  const auto price = [](bool is_used, std::optional<Money> each) {
    return is_used ? each.value_or(Money{}) : Money{};
  };
  return {
      std::max({price(used.audio_input, prices.audio_input), price(used.image_input, prices.image_input),
                price(used.video_input, prices.video_input),
                price(used.audio_input, prices.cached_audio_input),
                price(used.image_input, prices.cached_image_input)}),
      std::max({price(used.audio_output, prices.audio_output), price(used.image_output, prices.image_output),
                price(used.video_output, prices.video_output)})};
}

/// Orders names before patterns, and longer patterns before shorter ones.
std::pair<bool, std::ptrdiff_t> vagueness(const Model& model) {
  const auto stars = std::ranges::count(model.pattern, '*');
  return {stars > 0, stars - std::ssize(model.pattern)};
}

}  // namespace

std::string_view Model::missing_price(const Media<bool>& used) const {
  if (media_as_text) return {};
  // A model whose text is free needs none.
  if (used.audio_input && !media.audio_input && prices.input > Money{}) return "audio_input";
  if (used.audio_output && !media.audio_output && prices.output > Money{}) return "audio_output";
  if (used.image_output && !media.image_output && prices.output > Money{}) return "image_output";
  return {};
}

std::string_view Model::missing_tier(const Service& service) const {
  for (const std::string* name : {&service.tier, &service.speed, &service.region}) {
    const bool is_standard = std::ranges::find(standard_services, *name) != standard_services.end();
    if (!is_standard && find_tier(*this, *name) == nullptr) return *name;
  }
  return {};
}

std::optional<Money> Model::tool_fee(std::string_view tool) const {
  const auto found = std::ranges::find(tools, tool, &ToolFee::tool);
  return found == tools.end() ? std::nullopt : std::optional{found->fee};
}

CallCost Model::cost_of(const CallUsage& usage, Api api) const {
  const Tokens& tokens = usage.tokens;
  const Prices* applied = &prices_for_prompt(prices, above, tokens.input);
  Multiplier multiplier;
  for (const Tier* tier : tiers_of(*this, usage.service)) {
    if (tier == nullptr) continue;
    multiplier.include(tier->factor);
    if (tier->prices) applied = &prices_for_prompt(*tier->prices, tier->above, tokens.input);
  }
  FineMoney nanos = multiplier.apply(token_cost(tokens, *applied, media, api), million);
  if (tokens.input > 0 || tokens.output > 0) nanos += call_fee.count();
  for (const ToolUses& uses : usage.tools) {
    nanos += times(tool_fee(uses.tool).value_or(Money{}), std::max<std::int64_t>(uses.count, 0));
  }
  return {saturated(nanos), unpriced_part(*this, usage)};
}

Money Model::cost(const Tokens& tokens, Api api) const {
  return cost_of({.tokens = tokens}, api).usd;
}

DearestPrices Model::dearest_prices(std::int64_t input, Api api, const MayUse& may_use) const {
  DearestPrices most = dearest_media(media, may_use.media);
  const bool may_write = may_use.cache_write || may_use.cache_write_1h || api != Api::anthropic;
  const auto include = [&](const Prices& each) {
    most.input = std::max({most.input, each.input, cache_read_price(each),
                           may_write ? cache_write_price(each, api) : Money{},
                           may_use.cache_write_1h ? hour_write_price(each, api) : Money{}});
    most.output = std::max(most.output, each.output);
  };
  const auto include_all = [&](const Prices& base, const std::vector<PricesAbove>& longer) {
    include(base);
    for (const PricesAbove& each : longer) {
      if (input > each.tokens) include(each.prices);
    }
  };
  include_all(prices, above);
  Multiplier multiplier;
  for (const Tier* tier : tiers_of(*this, may_use.service)) {
    if (tier == nullptr) continue;
    if (tier->factor.ten_thousandths > Factor::one) multiplier.include(tier->factor);
    if (tier->prices) include_all(*tier->prices, tier->above);
  }
  return {saturated(multiplier.apply(most.input.count(), 1)),
          saturated(multiplier.apply(most.output.count(), 1))};
}

Money Model::most_cost(std::int64_t input, std::int64_t output, Api api, const MayUse& may_use) const {
  const DearestPrices dearest = dearest_prices(input, api, may_use);
  const FineMoney tokens = times(dearest.input, input) + times(dearest.output, output);
  return saturated(Multiplier{}.apply(tokens, million) + call_fee.count());
}

void PriceList::add(Model model) {
  const auto place = std::ranges::upper_bound(models_, vagueness(model), {}, vagueness);
  models_.insert(place, std::move(model));
}

PriceList PriceList::builtin() {
  PriceList prices;
  prices.is_builtin_ = true;
  return prices;
}

const PriceTable* PriceList::table() const {
  return is_builtin_ ? &PriceTable::builtin() : table_.get();
}

const Model* PriceList::find(std::string_view name, std::string_view provider,
                             std::optional<std::chrono::sys_seconds> time) const {
  const auto found = std::ranges::find_if(
      models_, [&](const Model& model) { return text::matches_pattern(model.pattern, name); });
  if (found != models_.end()) return &*found;
  if (const PriceTable* prices = table()) {
    const TableModel* listed = prices->find(name, provider.empty() ? usual_provider_ : provider).model;
    if (const Model* model = listed != nullptr ? listed->at(time) : nullptr) return model;
  }
  return others_ ? &*others_ : nullptr;
}

std::string PriceList::provider_at(std::string_view url) const {
  const ProviderListing* provider = table() != nullptr ? table()->provider_at(url) : nullptr;
  return provider != nullptr ? provider->id : "";
}

}  // namespace penstock::llm
