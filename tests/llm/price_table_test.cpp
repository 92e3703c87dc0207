#include "llm/price_table.hpp"

#include <gmock/gmock.h>

#include <array>
#include <cstdio>
#include <set>
#include <sstream>

#include "llm/price_reader.hpp"

namespace penstock::llm {
namespace {

namespace chrono = std::chrono;

constexpr chrono::sys_days table_day{chrono::year{2026} / 10 / 15};

/// The id of the entry that prices a name, with `~` before it if that is a guess.
std::string priced_as(std::string_view name, std::string_view provider = {}) {
  const Model* model = PriceList::builtin().find(name, provider, table_day);
  if (model == nullptr) return "none";
  return (model->inexact.empty() ? "" : "~") + model->pattern;
}

const Model& builtin_model(std::string_view name, std::string_view provider = {},
                           chrono::sys_seconds time = table_day) {
  const Model* model = PriceList::builtin().find(name, provider, time);
  if (model == nullptr) throw std::logic_error{std::string{name} + " has no price"};
  return *model;
}

/// Empty if the command fails.
std::string output_of(const char* command) {
  FILE* pipe = popen(command, "r");
  if (pipe == nullptr) return {};
  std::string output;
  std::array<char, 4096> buffer{};
  while (std::fgets(buffer.data(), buffer.size(), pipe) != nullptr) output += buffer.data();
  return pclose(pipe) == 0 ? output : "";
}

/// A line of genai-prices-cases.mjs.
struct CalculatorCase {
  explicit CalculatorCase(const std::string& line) {
    Tokens& t = usage.tokens;
    std::istringstream{line} >> provider >> name >> id >> time >> usage.service.tier >> t.input >>
        t.cached_input >> t.cache_write >> t.cache_write_1h >> t.output >> t.media.audio_input >>
        t.media.image_input >> t.media.video_input >> t.media.cached_audio_input >>
        t.media.cached_image_input >> t.media.audio_output >> t.media.image_output >> t.media.video_output >>
        usage.tools[0].count >> usage.tools[1].count >> nanos;
  }

  std::string provider;
  std::string name;
  std::string id;
  std::int64_t time = 0;
  CallUsage usage{.tools = {{"web_search"}, {"file_search"}}};
  double nanos = -1;
};

TEST(PriceTable, CostsEqualThoseOfTheSourcesOwnCalculator) {
  std::istringstream lines{output_of("node tests/llm/genai-prices-cases.mjs")};
  std::set<std::string> seen;
  std::set<std::string> unpriced;
  std::set<std::string> dearer_hour_writes;
  for (std::string line; std::getline(lines, line);) {
    const CalculatorCase call{line};
    seen.insert(call.provider + ' ' + call.id);
    const Model* model =
        PriceList::builtin().find(call.name, call.provider, chrono::sys_seconds{chrono::seconds{call.time}});
    if (model == nullptr) {
      unpriced.insert(call.id);
      continue;
    }
    ASSERT_EQ(model->pattern, call.id) << line;
    // We round up to a whole nano-dollar, and the calculator's doubles are off by far less than 0.001.
    const double excess =
        static_cast<double>(model->cost_of(call.usage, Api::anthropic).usd.count()) - call.nanos;
    if (excess >= 1 && call.usage.tokens.cache_write_1h > 0) {
      dearer_hour_writes.insert(call.provider + ' ' + call.id);
    } else {
      ASSERT_TRUE(excess > -0.001 && excess < 0.999) << line << " is off by " << excess;
    }
  }

  for (const char* id : {"openai", "anthropic", "google"}) {
    for (const TableModel& model : PriceTable::builtin().provider_named(id)->models) {
      EXPECT_TRUE(seen.contains(id + (' ' + model.id))) << model.id << " was not compared";
    }
  }
  // These are priced by the hour of audio, so the calculator gives their tokens away.
  EXPECT_THAT(unpriced, testing::ElementsAre("gpt-live-1", "gpt-transcribe", "whisper-1"));
  // The source has no one-hour price for these. Anthropic's is twice the price of input.
  EXPECT_THAT(dearer_hour_writes,
              testing::ElementsAre("anthropic claude-2", "anthropic claude-v1", "google claude-3-5-haiku",
                                   "google claude-3-5-sonnet", "google claude-3-7-sonnet",
                                   "google claude-3-haiku", "google claude-3-opus", "google claude-4-opus",
                                   "google claude-4-sonnet", "google claude-opus-4-6"));
}

TEST(PriceTable, TheMakersPricesApplyUnlessAProviderIsNamed) {
  EXPECT_EQ(priced_as("GPT-4.1-mini"), "gpt-4.1-mini");
  EXPECT_EQ(priced_as("gpt-4.1-mini-20250414"), "gpt-4.1-mini");
  EXPECT_EQ(priced_as("text-embedding-3-small"), "text-embedding-3-small");
  EXPECT_EQ(priced_as("claude-haiku-4-5-20251001"), "claude-haiku-4-5");
  EXPECT_EQ(priced_as("claude-haiku-4-5-20251001", "aws"),
            "regional.anthropic.claude-haiku-4-5-20251001-v1:0");
  EXPECT_EQ(priced_as("gpt-5", "azure"), "gpt-5");
  EXPECT_EQ(priced_as("gpt-5", "groq"), "none");
}

TEST(PriceTable, APrefixThatOnlyNamesTheOwnerIsIgnored) {
  for (const char* name : {"models/gemini-2.5-flash", "google/gemini-2.5-flash"}) {
    EXPECT_EQ(priced_as(name), "gemini-2.5-flash");
    EXPECT_EQ(priced_as(name, "google"), "gemini-2.5-flash");
  }
  EXPECT_EQ(priced_as("someone/gpt-5"), "none");
}

TEST(PriceTable, AHostOrAnotherNameFindsItsProvider) {
  const PriceList prices = PriceList::builtin();
  EXPECT_EQ(prices.provider_at("https://openrouter.ai/api"), "openrouter");
  EXPECT_EQ(prices.provider_at("https://Acme.openai.azure.com"), "azure");
  EXPECT_EQ(prices.provider_at("http://gpu:8000/https://openrouter.ai"), "");
  EXPECT_EQ(prices.table()->provider_named("Bedrock")->id, "aws");
}

TEST(PriceTable, AProModelNeverGetsThePlainOnesPrice) {
  for (const ProviderListing& provider : PriceTable::builtin().providers()) {
    for (const char* name :
         {"gpt-5-pro", "openai/gpt-5-pro", "gpt-5-pro-2025-10-06", "gpt-5.1-pro", "gpt-9-pro"}) {
      EXPECT_THAT(priced_as(name, provider.id), testing::AnyOf("none", testing::HasSubstr("-pro")))
          << provider.id;
    }
  }
  EXPECT_EQ(priced_as("gpt-5-pro"), "gpt-5-pro");
}

TEST(PriceTable, OnlyAVersionAboveItsWholeFamilyTakesTheLatestPrice) {
  EXPECT_EQ(priced_as("claude-opus-5-6"), "~claude-opus-5-5");
  EXPECT_EQ(priced_as("claude-sonnet-6-20270301"), "~claude-sonnet-5-5");
  EXPECT_EQ(priced_as("gpt-6.2-sol"), "~gpt-6.1-sol");
  EXPECT_EQ(priced_as("gpt-7-pro", "azure"), "~gpt-5.5-pro");
  EXPECT_EQ(priced_as("models/gemini-4-flash"), "~gemini-3.8-flash");
  for (const char* name : {"claude-opus-5-2", "gpt-5.1-pro", "gpt-7-ultra", "gpt-7o", "my-model-9", ""}) {
    EXPECT_EQ(priced_as(name), "none") << name;
  }
  EXPECT_EQ(builtin_model("gpt-6.2-sol").cost_of({}, Api::openai).unpriced,
            "a version newer than \"gpt-6.1-sol\"");
}

TEST(PriceTable, PricesFollowTheTimeOfDay) {
  const auto input_at = [](chrono::seconds time) {
    return builtin_model("deepseek-flash", {}, table_day + time).prices.input.count();
  };
  EXPECT_EQ(input_at(chrono::hours{1} - chrono::seconds{1}), 150'000'000);
  EXPECT_EQ(input_at(chrono::hours{1}), 300'000'000);
  EXPECT_EQ(input_at(chrono::hours{4}), 150'000'000);
  const PricePeriod night{.day_start = chrono::hours{22}, .day_end = chrono::hours{2}};
  EXPECT_TRUE(night.includes(table_day + chrono::hours{1}));
  EXPECT_FALSE(night.includes(table_day + chrono::hours{12}));
}

TEST(PriceTable, DeepSeekHasNoPeakHoursAtWeekendsOrOnHolidays) {
  const auto input_on = [](const char* model, int day) {
    const chrono::sys_days date{chrono::year{2027} / 4 / day};
    return builtin_model(model, {}, date + chrono::hours{7}).prices.input.count();
  };
  for (const char* model : {"deepseek-flash", "deepseek-v4-flash"}) {
    for (const int day : {2, 6}) EXPECT_EQ(input_on(model, day), 300'000'000) << model << day;
    // Saturday, Sunday, and the Monday of Qingming.
    for (const int day : {3, 4, 5, 10, 11}) EXPECT_EQ(input_on(model, day), 150'000'000) << model << day;
  }
}

TEST(PriceTable, AdditionsGiveCapsFactorsAndFreeTools) {
  EXPECT_EQ(builtin_model("gpt-4.1").max_input, 1'047'576);
  EXPECT_EQ(builtin_model("openai/gpt-4.1", "openrouter").max_output, 32'768);
  EXPECT_EQ(builtin_model("gemini-4-argon").max_output, builtin_model("gemini-4-argon").max_input);
  EXPECT_EQ(builtin_model("gemini-2.5-pro").missing_price({.audio_input = true}), "");
  EXPECT_EQ(builtin_model("gpt-4o-audio-preview").missing_price({.audio_input = true}), "audio_input");
  const CallCost cost =
      builtin_model("claude-opus-5-5")
          .cost_of({{.input = 1'000'000}, {"standard", "fast", "us"}, {{"web_search", 5}, {"web_fetch", 1}}},
                   Api::anthropic);
  EXPECT_EQ(cost.usd, core::Money{8'850'000'000});
  EXPECT_EQ(cost.unpriced, "");
}

TEST(PriceTable, ACallsFeeIsChargedAndAnUncountedChargeIsNeverExact) {
  EXPECT_EQ(builtin_model("sonar", "perplexity").cost({.input = 1000}, Api::openai), core::Money{13'000'000});
  EXPECT_EQ(priced_as("sonar-deep-research", "perplexity"), "~sonar-deep-research");
}

TEST(PriceTable, EntriesWinAndOtherModelsComeLast) {
  PriceList prices = PriceList::builtin();
  prices.add({.pattern = "gpt-4*"});
  prices.price_others_as({.pattern = "others"});
  EXPECT_EQ(prices.find("gpt-4.1")->pattern, "gpt-4*");
  EXPECT_EQ(prices.find("gpt-5")->pattern, "gpt-5");
  EXPECT_EQ(prices.find("mine")->pattern, "others");
}

std::string table_fault(const std::string& json) {
  try {
    read_price_table(json, "a test");
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

TEST(PriceTable, AFaultInAFileIsNamedWithItsModel) {
  const auto with_model = [](const std::string& fields) {
    return table_fault(R"([{"id": "p", "api_pattern": "x", "models": [{"id": "m", )" + fields + "}]}]");
  };
  const std::string named = R"("match": {"equals": "m"}, )";
  EXPECT_EQ(with_model(named + R"("prices": {"input_mtok": 1}, "context_window": null)"), "");
  EXPECT_THAT(with_model(named + R"("prices": {"input_mtok": -1})"),
              testing::HasSubstr("p: m: a price must be"));
  EXPECT_THAT(with_model(named + R"("prices": {"input_mtok": "1"})"), testing::HasSubstr("p: m: "));
  EXPECT_THAT(with_model(named + R"("prices": [{"constraint": {"start_date": "soon"}, "prices": {}}])"),
              testing::HasSubstr("\"soon\""));
  EXPECT_THAT(with_model(R"("match": {"regex": "("}, "prices": {})"),
              testing::HasSubstr("regular expression"));
  EXPECT_THAT(with_model(R"("prices": {})"), testing::HasSubstr("no `match`"));
  for (const char* json : {"", "[]", "{}", "[1]", "[{"}) {
    EXPECT_THAT(table_fault(json), testing::HasSubstr("not a price table")) << json;
  }
}

}  // namespace
}  // namespace penstock::llm
