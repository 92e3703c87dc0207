#include "problems.hpp"

namespace penstock::config {
namespace {

TEST(Models, PricesAreReadExactlyHoweverTheyAreSpelt) {
  const Config config = parse(R"(
models:
  "sonnet*":
    input: "$3.00"
    cached_input: .3
    output: 15
    max_input: 1,000,000
    max_output: 64k
    above: [{tokens: 500k, input: 9, output: 30}, {tokens: 200k, input: 6, output: 22.5}]
  embedder: {input: 0.02}
)");
  const llm::Model& model = *config.prices.find("sonnet-4");
  EXPECT_EQ(model.cost({.input = 11, .cached_input = 10, .output = 1}, llm::Api::openai),
            core::Money{21'000});
  EXPECT_EQ(model.cost({.input = 300'000}, llm::Api::openai), core::Money{1'800'000'000});
  EXPECT_EQ(model.cost({.input = 600'000}, llm::Api::openai), core::Money{5'400'000'000});
  EXPECT_EQ(model.max_input, 1'000'000);
  EXPECT_EQ(model.max_output, 64'000);
  EXPECT_FALSE(model.input_only);
  EXPECT_TRUE(config.prices.find("embedder")->input_only);
}

TEST(Models, ACacheWriteForAnHourCostsAtLeastTwiceTheInputUnlessItsPriceIsGiven) {
  const auto cost = [](const std::string& prices) {
    const Config config = parse("models: {m: {input: 3, output: 15, " + prices + "}}");
    const llm::Tokens written{.input = 1, .cache_write = 1, .cache_write_1h = 1};
    return config.prices.find("m")->cost(written, llm::Api::anthropic).count();
  };
  EXPECT_EQ(cost("cache_write: 3.75"), 6000);
  EXPECT_EQ(cost("cache_write: 7"), 7000);
  EXPECT_EQ(cost("cache_write: 3.75, cache_write_1h: 4"), 4000);
}

TEST(Models, TiersAreFactorsAndToolsAreDollarsAUse) {
  const Config config =
      parse("models: {m: {input: 2, output: 8, tiers: {priority: 2, flex: 0.5}, tools: {web_search: 0.01}}}");
  const auto cost = [&](const char* tier) {
    const llm::CallUsage usage{{.input = 1000, .output = 100}, {.tier = tier}, {{"web_search", 3}}};
    return config.prices.find("m")->cost_of(usage, llm::Api::openai).usd;
  };
  EXPECT_EQ(cost("priority"), core::Money{35'600'000});
  EXPECT_EQ(cost("flex"), core::Money{31'400'000});
}

TEST(Models, AWrongFactorOrFeeIsAnError) {
  for (const std::string factor : {"", "0", "-1", "twice", "$2", "101", "1.00001"}) {
    EXPECT_THAT(errors_in("models: {m: {input: 1, tiers: {fast: " + factor + "}}}"),
                testing::HasSubstr("not a factor"));
  }
  EXPECT_THAT(errors_in("models: {m: {input: 1, tools: {web_search: }}}"), testing::HasSubstr("no fee"));
}

TEST(Models, AConfigWithModelsGetsTheBuiltInPricesOnlyByAsking) {
  const std::string models = "models: {gpt-4.1: {input: 7}}\n";
  EXPECT_NE(parse("limits: {}").prices.find("gpt-5"), nullptr);
  EXPECT_EQ(parse(models).prices.find("gpt-5"), nullptr);
  const Config both = parse(models + "prices: builtin");
  EXPECT_NE(both.prices.find("gpt-5"), nullptr);
  EXPECT_EQ(both.prices.find("gpt-4.1")->prices.input, core::Money{7'000'000'000});
}

TEST(Models, AnUpstreamsProviderIsTheOneNamedOrThatOfItsHost) {
  const auto upstream = [](const std::string& fields) { return "upstreams: {u: {" + fields + "}}"; };
  const auto provider = [&](const std::string& fields) {
    return parse(upstream(fields)).policy->upstreams[0].provider;
  };
  EXPECT_EQ(provider("url: 'https://api.groq.com/openai', api: openai"), "groq");
  EXPECT_EQ(provider("url: 'https://api.groq.com/openai', api: openai, provider: bedrock"), "aws");
  EXPECT_EQ(provider("url: 'http://gpu:8000', api: openai"), "");
  EXPECT_THAT(errors_in(upstream("url: 'http://gpu', api: openai, provider: grok")),
              testing::HasSubstr("groq"));
  EXPECT_THAT(errors_in(upstream("url: 'http://gpu', provider: groq")), testing::HasSubstr("api"));
  EXPECT_THAT(errors_in("prices: no-such-file.json"), testing::HasSubstr("cannot read"));
}

TEST(Models, AMissingOrWrongPriceIsAnErrorNotZero) {
  const auto errors = [](const std::string& model) { return errors_in("models: {m: " + model + "}"); };
  EXPECT_THAT(errors(""), testing::HasSubstr("no prices"));
  EXPECT_THAT(errors("{output: 8}"), testing::HasSubstr("input"));
  EXPECT_THAT(errors("{input: -1}"), testing::HasSubstr("-1"));
  EXPECT_THAT(errors("{input: '0,42'}"), testing::HasSubstr("0,42"));
  EXPECT_THAT(errors("{input: 1, ouput: 8}"), testing::HasSubstr("output"));
  EXPECT_THAT(errors("{input: 1, output: 8, above: {tokens: 9, input: 2}}"), testing::HasSubstr("output"));
}

}  // namespace
}  // namespace penstock::config
