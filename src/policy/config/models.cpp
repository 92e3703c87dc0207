#include <algorithm>
#include <stdexcept>

#include "base/text/ascii.hpp"
#include "limits/core/spelling.hpp"
#include "llm/price_reader.hpp"
#include "policy/config/document.hpp"
#include "policy/config/files.hpp"
#include "policy/config/sections.hpp"

namespace penstock::config {
namespace {

std::optional<core::Money> read_price(const Node& node) {
  return node.parse(core::parse_dollars);
}

std::optional<std::int64_t> read_token_count(const Node& node) {
  return node.integer(1, llm::max_token_count);
}

/// A tier that leaves out a cache price gets the default for its own `input`, never a cheaper tier's.
llm::Prices read_prices(Fields& fields, const Node& output) {
  llm::Prices prices{.input = read_price(fields.required("input")).value_or(core::Money{}),
                     .output = read_price(output).value_or(core::Money{}),
                     .cached_input = read_price(fields["cached_input"]),
                     .cache_write = read_price(fields["cache_write"]),
                     .cache_write_1h = read_price(fields["cache_write_1h"])};
  // `cache_write` is usually the price for five minutes, and Anthropic charges twice the input for an hour.
  if (prices.cache_write && !prices.cache_write_1h)
    prices.cache_write_1h = std::max(*prices.cache_write, prices.input + prices.input);
  return prices;
}

/// A factor is a decimal like a dollar amount, so the parser for dollars reads it exactly, in billionths.
llm::Factor read_factor(const Node& node) {
  constexpr std::int64_t step = core::nanos_per_dollar / llm::Factor::one;
  const auto factor = node.parse([](std::string_view text) {
    try {
      return text.starts_with('$') ? 0 : core::parse_dollars(text).count();
    } catch (const std::invalid_argument&) {
      return std::int64_t{0};
    }
  });
  if (factor && *factor > 0 && *factor % step == 0 && *factor / step <= llm::Factor::largest) {
    return {*factor / step};
  }
  node.fail("this is not a factor of the model's prices",
            "write a number from 0.0001 to 100, such as 2 or 0.5");
  return {};
}

llm::Model read_model(const Entry& entry) {
  if (!entry.value) entry.value.fail("this model has no prices", "write {input: 2, output: 8}");
  Fields fields{entry.value};
  const Node output = fields["output"];
  llm::Model model{.pattern = std::string{entry.name},
                   .prices = read_prices(fields, output),
                   .media = {.audio_input = read_price(fields["audio_input"]),
                             .audio_output = read_price(fields["audio_output"]),
                             .image_output = read_price(fields["image_output"])},
                   .max_input = read_token_count(fields["max_input"]),
                   .max_output = read_token_count(fields["max_output"]),
                   .input_only = !output};
  for (const Node& item : fields["above"].items()) {
    Fields tier{item};
    model.above.push_back({read_token_count(tier.required("tokens")).value_or(0),
                           read_prices(tier, output ? tier.required("output") : tier["output"])});
  }
  for (const Entry& tier : fields["tiers"].entries()) {
    model.tiers.push_back({.name = std::string{tier.name}, .factor = read_factor(tier.value)});
  }
  for (const Entry& tool : fields["tools"].entries()) {
    if (!tool.value) tool.value.fail("this tool has no fee", "write the dollars for one use, or 0");
    model.tools.push_back({std::string{tool.name}, read_price(tool.value).value_or(core::Money{})});
  }
  std::ranges::sort(model.above, {}, &llm::PricesAbove::tokens);
  return model;
}

llm::PriceList read_table(const Node& node) {
  if (node.text() == "builtin") return llm::PriceList::builtin();
  try {
    if (const auto json = node.file_contents()) {
      return llm::PriceList{llm::read_price_table(text::without_bom(*json), node.path()->string())};
    }
  } catch (const std::invalid_argument& error) {
    node.fail(error.what(), "give `builtin`, or a copy of the data.json that genai-prices publishes");
  }
  return {};
}

llm::PriceList with_models(llm::PriceList prices, const Node& models) {
  for (const Entry& entry : models.entries()) prices.add(read_model(entry));
  return prices;
}

/// Reads a file that holds either a whole config or only its `models` section.
llm::PriceList read_yaml_prices(const Node& root) {
  const std::vector<Entry> entries = root.entries();
  const auto section = [&](std::string_view name) {
    const auto found = std::ranges::find(entries, name, &Entry::name);
    return found != entries.end() && found->value ? std::optional{found->value} : std::nullopt;
  };
  const auto table = section("prices");
  const auto models = section("models");
  if (table) return models ? with_models(read_table(*table), *models) : read_table(*table);
  if (!models && (section("upstreams") || section("limits"))) return llm::PriceList::builtin();
  return with_models({}, models.value_or(root));
}

/// None unless the file holds a JSON list, which no config does.
std::optional<llm::PriceList> load_table(const std::filesystem::path& file, std::string_view contents) {
  const std::size_t start = contents.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos || contents[start] != '[') return std::nullopt;
  return llm::PriceList{llm::read_price_table(contents, file.string())};
}

}  // namespace

llm::PriceList read_price_list(const Node& table, const Node& models) {
  if (table) return with_models(read_table(table), models);
  // A config may list models so that all others are refused, so a price table is added only on request.
  return models ? with_models({}, models) : llm::PriceList::builtin();
}

std::string read_price_provider(const Node& node, const policy::Upstream& upstream,
                                const llm::PriceList& prices) {
  const auto name = node.text();
  if (!name) return upstream.api ? prices.provider_at(upstream.url) : "";
  if (!upstream.api) {
    node.fail("only an LLM provider's calls have prices", "set the upstream's api");
  } else if (prices.table() == nullptr) {
    node.warn("there is no table to take this provider's prices from", "add `prices: builtin`");
  } else if (const llm::ProviderListing* provider = prices.table()->provider_named(*name)) {
    return provider->id;
  } else {
    std::vector<std::string_view> ids;
    for (const llm::ProviderListing& known : prices.table()->providers()) ids.emplace_back(known.id);
    node.fail_unknown("provider", *name, ids);
  }
  return {};
}

llm::PriceList load_prices(const std::filesystem::path& file) {
  if (file == "builtin") return llm::PriceList::builtin();
  std::string contents;
  try {
    contents = read_file(file);
    if (auto table = load_table(file, text::without_bom(contents))) return std::move(*table);
  } catch (const std::invalid_argument& error) {
    throw Error{{Problem{file.string(), 0, {}, error.what(), {}}}};
  }
  Document document{contents, file, Document::Variables::expanded};
  llm::PriceList prices = read_yaml_prices(document.root());
  if (!document.has_errors() && prices.models().empty() && prices.table() == nullptr) {
    document.root().fail("there are no prices", "write models: {gpt-4.1: {input: 2, output: 8}}");
  }
  document.check();
  return prices;
}

}  // namespace penstock::config
