#include "upstream/call_pricer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "limits/core/exact.hpp"

namespace penstock::upstream {
namespace {

using core::Money;

/// What is held for a tool that the provider runs, besides its fee.
constexpr std::int64_t allowed_tool_uses = 10;
constexpr std::int64_t allowed_tokens_per_use = 20'000;
/// What is held for the summary that an automatic compaction writes.
constexpr std::int64_t allowed_summary_tokens = 20'000;
/// For a model whose sizes are not known, under `hold: auto`.
constexpr std::int64_t assumed_max_input = 1'048'576;
constexpr std::int64_t assumed_max_output = 128'000;

/// Claude scales an image down to 4,784 tokens, and Gemini from version 3 on to 2,240. The most elsewhere is
/// gpt-4o-mini's 48,169.
std::int64_t most_tokens_of_image(std::string_view model) {
  const auto has = [&](std::string_view part) { return model.find(part) != std::string_view::npos; };
  return has("claude") || has("gemini-3") || has("gemini-4") ? 5000 : 50'000;
}

/// DeepSeek and Ollama read only `max_tokens`. Ollama is known by its port or its name.
bool ignores_newer_cap(const Destination& to) {
  const auto url_has = [&](std::string_view part) { return to.url.find(part) != std::string_view::npos; };
  const std::string_view maker = to.provider.empty() ? to.model : to.provider;
  return maker.starts_with("deepseek") || url_has(":11434") || url_has("ollama") ||
         to.upstream.starts_with("ollama");
}

std::int64_t bounded_product(std::int64_t count, std::int64_t each) {
  return core::capped_product(count, each, core::max_amount);
}

/// A sum beyond every limit's range stays just beyond it.
Money bounded_sum(Money a, Money b) {
  return std::min(a + b, Money{core::max_amount + 1});
}

void add_cost(llm::CallCost& sum, llm::CallCost part) {
  sum.usd = bounded_sum(sum.usd, part.usd);
  if (sum.unpriced.empty()) sum.unpriced = std::move(part.unpriced);
}

}  // namespace

CallPricer::CallPricer(const llm::Request& request, const Destination& destination,
                       OutputEstimates& estimates)
    : request_(&request),
      destination_(destination),
      model_(find(destination.model)),
      usual_tier_(&estimates.tier_of(destination.upstream, destination.model)),
      service_(request.service) {
  if (model_ == nullptr || asks_for_tier()) return;
  for (const llm::Tier& tier : model_->tiers) {
    if (usual_tier_->is(tier.name)) service_.tier = tier.name;
  }
}

const llm::Model* CallPricer::find(std::string_view name) const {
  return destination_.prices->find(name, destination_.provider);
}

bool CallPricer::asks_for_tier() const {
  return !request_->service.tier.empty() && request_->service.tier != "auto";
}

void CallPricer::learn(const llm::ReportedUsage& reported) const {
  if (!asks_for_tier() && !reported.service.tier.empty()) usual_tier_->learn(reported.service.tier);
}

std::optional<std::int64_t> CallPricer::output_cap() const {
  return request_->has_only_newer_cap && ignores_newer_cap(destination_) ? std::nullopt
                                                                         : request_->output_cap;
}

std::int64_t CallPricer::longest_output() const {
  return output_cap().value_or(model_ != nullptr ? model_->max_output.value_or(assumed_max_output)
                                                 : assumed_max_output);
}

std::optional<NoBound> CallPricer::why_unbounded(engine::Hold hold) const {
  auto why = why_unpriced();
  return why || hold != engine::Hold::ceiling ? why : why_no_ceiling();
}

std::optional<NoBound> CallPricer::why_unpriced() const {
  const auto no_price = [](std::string_view name) {
    return NoBound{fmt::format("the model \"{}\" has no price", name),
                   "Use a priced model, or have this one added to `models`"};
  };
  if (model_ == nullptr && destination_.model.empty()) return {{"it names no model", "Set `model`"}};
  if (model_ == nullptr) return no_price(destination_.model);
  for (const llm::ProviderTool& tool : request_->provider_tools) {
    if (tool.name == "advisor" && find(tool.model) == nullptr) return no_price(tool.model);
  }
  if (request_->endpoint == llm::Endpoint::search && !model_->tool_fee("web_search")) {
    return {{fmt::format("the model \"{}\" has no price for a search", destination_.model),
             "Have `web_search` set under its `tools` in `models`"}};
  }
  if (model_->input_only && request_->choices > 0) {
    return {{fmt::format("the model \"{}\" has no price for output", destination_.model),
             "Have its `output` set in `models`"}};
  }
  if (const auto price = model_->missing_price(request_->media); !price.empty()) {
    return {{fmt::format("the model \"{}\" has no `{}` price", destination_.model, price),
             "Use only text, or have that price set in `models`"}};
  }
  return std::nullopt;
}

std::optional<NoBound> CallPricer::why_no_ceiling() const {
  const llm::Request& request = *request_;
  constexpr const char* leave_out = "Leave it out, or have the limit set to `hold: auto`";
  if (!model_->inexact.empty()) {
    return {{fmt::format("the model \"{}\" is priced only roughly, with no price for {}", destination_.model,
                         model_->inexact),
             "Have it added to `models`, or have `prices` set to a newer table"}};
  }
  if (!request.provider_tools.empty())
    return {
        {fmt::format("the provider runs the tool \"{}\"", request.provider_tools.front().name), leave_out}};
  if (request.compacts) return {{"no cap covers automatic compaction", leave_out}};
  if (!request.fallbacks.empty()) return {{"it names other models to fall back on", leave_out}};
  // These two tiers never cost more than the standard one.
  llm::Service service = request.service;
  if (service.tier == "flex" || service.tier == "scale") service.tier.clear();
  if (const auto tier = model_->missing_tier(service); !tier.empty()) {
    return {{fmt::format("the model \"{}\" has no price for \"{}\"", destination_.model, tier),
             "Leave it out, or have its factor set under `tiers` in `models`"}};
  }
  const llm::DearestPrices prices = model_->dearest_prices(1, destination_.api, {.media = request.media});
  if (!request.input_bound && !model_->max_input && prices.input > Money{}) {
    return {{"it has audio, files or earlier responses, and the model has no `max_input`",
             "Send only text and images, or have `max_input` set in `models`"}};
  }
  if (!output_cap() && !model_->max_output && prices.output > Money{}) {
    return {{"it has no output cap that the provider obeys, and the model has no `max_output`",
             "Set a cap such as `max_tokens`, or have `max_output` set in `models`"}};
  }
  return std::nullopt;
}

std::int64_t CallPricer::most_input() const {
  const std::int64_t context =
      bounded_product(request_->prompts, model_->max_input.value_or(assumed_max_input));
  if (!request_->input_bound) return context;
  const std::int64_t text = *request_->input_bound;
  const std::int64_t all = text + bounded_product(request_->images, most_tokens_of_image(destination_.model));
  return model_->max_input ? std::max(text, std::min(all, context)) : all;
}

Money CallPricer::worst_case() const {
  if (model_ == nullptr) return {};
  llm::MayUse may_use{request_->media, request_->cache_write, request_->cache_write_1h, service_};
  // A file or a stored turn may hold any medium.
  if (!request_->input_bound)
    may_use.media.audio_input = may_use.media.image_input = may_use.media.video_input = true;
  const std::int64_t input = most_input();
  Money most = model_->most_cost(input, bounded_product(request_->choices, longest_output()),
                                 destination_.api, may_use);
  if (request_->compacts)
    most = bounded_sum(most, model_->most_cost(input, allowed_summary_tokens, destination_.api, may_use));
  for (const llm::ProviderTool& tool : request_->provider_tools)
    most = bounded_sum(most, tool_allowance(tool, may_use));
  return most;
}

Money CallPricer::tool_allowance(const llm::ProviderTool& tool, const llm::MayUse& may_use) const {
  const std::int64_t uses = std::min({allowed_tool_uses, tool.max_uses.value_or(allowed_tool_uses),
                                      request_->max_tool_calls.value_or(allowed_tool_uses)});
  const llm::Model* own = tool.name == "advisor" ? find(tool.model) : nullptr;
  const Money tokens =
      (own != nullptr ? own : model_)->most_cost(uses * allowed_tokens_per_use, 0, destination_.api, may_use);
  return bounded_sum(tokens,
                     Money{bounded_product(uses, model_->tool_fee(tool.name).value_or(Money{}).count())});
}

/// If the provider did not say how many tokens were audio or image, all of them are priced as such.
llm::Tokens CallPricer::with_media(llm::Tokens tokens) const {
  const llm::Media<bool>& asked = request_->media;
  if (asked.audio_input && tokens.media.audio_input == 0) tokens.media.audio_input = tokens.input;
  if (tokens.media.audio_output + tokens.media.image_output == 0) {
    if (asked.audio_output) tokens.media.audio_output = tokens.output;
    if (asked.image_output) tokens.media.image_output = tokens.output;
  }
  return tokens;
}

Money CallPricer::cost_of(const llm::Tokens& tokens) const {
  if (model_ == nullptr) return {};
  if (request_->endpoint == llm::Endpoint::search) return model_->tool_fee("web_search").value_or(Money{});
  return model_->cost_of({with_media(tokens), service_}, destination_.api).usd;
}

llm::CallCost CallPricer::cost_of(const llm::Tokens& own, const llm::ReportedUsage& reported) const {
  // Only OpenRouter's figure is known to be the whole cost, in dollars.
  if (reported.usd && destination_.provider == "openrouter") return {*reported.usd};
  if (model_ == nullptr) return {};

  llm::CallCost cost;
  const auto model_named = [&](const std::string& name) -> const llm::Model& {
    const llm::Model* other = name.empty() ? model_ : find(name);
    if (other == nullptr) add_cost(cost, {.unpriced = fmt::format("the model \"{}\"", name)});
    return other != nullptr ? *other : *model_;
  };
  llm::CallUsage usage{with_media(own), reported.service, reported.tools};
  cost.unpriced = uncounted_tool(reported, usage);
  add_cost(cost, cost_of_own_pass(model_named(reported.fallback_model), std::move(usage)));
  for (const llm::SideCall& call : reported.side_calls) {
    llm::CallUsage side{call.tokens, reported.service};
    // Another model does not run at the speed that was asked of this one.
    if (!call.model.empty()) side.service.speed.clear();
    add_cost(cost, model_named(call.model).cost_of(side, destination_.api));
  }
  return cost;
}

/// Where the response does not say how it was served, the request counts only if that costs more.
llm::CallCost CallPricer::cost_of_own_pass(const llm::Model& model, llm::CallUsage usage) const {
  llm::CallCost as_reported = model.cost_of(usage, destination_.api);
  const llm::Service reported = usage.service;
  for (const auto part : {&llm::Service::tier, &llm::Service::speed, &llm::Service::region}) {
    if ((usage.service.*part).empty()) usage.service.*part = request_->service.*part;
  }
  if (usage.service == reported) return as_reported;
  llm::CallCost as_asked = model.cost_of(usage, destination_.api);
  return as_asked.usd >= as_reported.usd ? as_asked : as_reported;
}

/// Names a tool that the call may have been billed for, and whose uses the response does not count. A search
/// model searches once for each call, so that use is added to `usage`.
std::string CallPricer::uncounted_tool(const llm::ReportedUsage& reported, llm::CallUsage& usage) const {
  if (usage.tokens.output == 0) return {};
  for (const llm::ProviderTool& tool : request_->provider_tools) {
    const bool is_search = tool.name == "web_search";
    const bool was_counted =
        std::ranges::find(reported.tools, tool.name, &llm::ToolUses::tool) != reported.tools.end();
    const bool searches_unseen = request_->endpoint == llm::Endpoint::chat && is_search && !was_counted;
    if (searches_unseen) usage.tools.push_back({tool.name, 1});
    const bool runs_code_unseen =
        request_->endpoint == llm::Endpoint::messages && tool.name == "code_execution";
    const bool is_free = model_->tool_fee(tool.name) == Money{};
    if (!is_free && (searches_unseen || runs_code_unseen || reported.may_lack_tools))
      return fmt::format("the uses of the tool \"{}\"", tool.name);
  }
  return {};
}

}  // namespace penstock::upstream
