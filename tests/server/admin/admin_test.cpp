#include <gmock/gmock.h>

#include "base/calendar/dates.hpp"
#include "server/admin/repricing.hpp"
#include "server/admin/spreadsheet.hpp"
#include "server/admin/tenant_record.hpp"
#include "server/admin/usage_formats.hpp"
#include "server/admin/usage_request.hpp"
#include "server/telemetry/masked.hpp"

namespace penstock::admin {
namespace {

using testing::HasSubstr;

std::string days_of(const std::map<std::string, std::string>& options) {
  const auto option = [&](const std::string& name) {
    return options.contains(name) ? std::optional{options.at(name)} : std::nullopt;
  };
  const ledger::Filter query = read_usage_query(option, calendar::read_day("2028-02-10")).filter;
  return calendar::day_text(query.first) + " " + calendar::day_text(query.last);
}

TEST(UsageRequest, CoversTheMonthUnlessToldOtherwise) {
  EXPECT_EQ(days_of({}), "2028-02-01 2028-02-29");
  EXPECT_EQ(days_of({{"month", "2027/12"}}), "2027-12-01 2027-12-31");
  EXPECT_EQ(days_of({{"from", " 2027-12-9 "}}), "2027-12-09 2028-02-29");
  EXPECT_EQ(days_of({{"to", "2027-11-05"}}), "2027-11-01 2027-11-05");
}

TEST(UsageRequest, RefusesDatesThatAreWrongOrAmbiguous) {
  for (const char* day : {"03/04/2027", "27-03-04", "2027-02-30", "2027-03", "", "2028-03-01"}) {
    EXPECT_THROW(days_of({{"from", day}}), std::invalid_argument) << day;
  }
  EXPECT_THROW(days_of({{"month", "2027-03"}, {"to", "2027-03-09"}}), std::invalid_argument);
}

struct Repriced {
  Repriced(const ledger::UsageRow& row, const llm::PriceList& prices) : usd(reprice(row, prices, notes)) {}

  std::set<std::string> notes;
  core::Money usd;
};

/// Two calls whose input costs a nano-dollar a token, or ten above `tier` tokens.
Repriced repriced(std::int64_t prompt, std::int64_t tier, engine::Basis basis = engine::Basis::reported) {
  llm::PriceList prices;
  prices.add({.pattern = "*",
              .prices = {.input = core::Money{1'000'000}},
              .above = {{tier, {.input = core::Money{10'000'000}}}}});
  const std::array<ledger::UsageRow, 1> rows{{{.prompt_band = ledger::prompt_band(prompt),
                                               .usage = {.model = "m",
                                                         .requests = 2,
                                                         .input_tokens = 2 * prompt,
                                                         .usd = core::Money{7},
                                                         .basis = basis}}}};
  return {rows[0], prices};
}

TEST(Repricing, ATierAtTheEdgeOfABandIsExact) {
  EXPECT_EQ(repriced(128'000, 128'000).usd, core::Money{256'000});
  EXPECT_EQ(repriced(128'001, 128'000).usd, core::Money{2'560'020});
  EXPECT_TRUE(repriced(128'001, 128'000).notes.empty());
}

TEST(Repricing, ATierInsideABandGoesByTheMeanAndSaysSo) {
  EXPECT_EQ(repriced(100'000, 100'000).usd, core::Money{200'000});
  EXPECT_EQ(repriced(100'001, 100'000).usd, core::Money{2'000'020});
  EXPECT_THAT(repriced(100'001, 100'000).notes, testing::ElementsAre(HasSubstr("mean prompt size")));
  EXPECT_TRUE(repriced(10, 100'000).notes.empty());
}

TEST(Repricing, OutputWithNoPriceIsNotTakenToBeFree) {
  llm::PriceList prices;
  prices.add({.pattern = "*", .input_only = true});
  const std::array<ledger::UsageRow, 1> rows{{{.usage = {.output_tokens = 5, .usd = core::Money{7}}}}};
  const Repriced report{rows[0], prices};
  EXPECT_EQ(report.usd, core::Money{7});
  EXPECT_THAT(report.notes, testing::ElementsAre(HasSubstr("no new price")));
}

TEST(Repricing, GeneratedMediaAreNotPricedAsText) {
  const ledger::UsageRow row{.usage = {.output_tokens = 5, .usd = core::Money{7}}};
  for (const auto medium :
       {&decltype(llm::Model::media)::audio_output, &decltype(llm::Model::media)::image_output}) {
    llm::Model model{.pattern = "*", .prices = {.output = core::Money{1'000'000}}};
    model.media.*medium = core::Money{9'000'000};
    llm::PriceList prices;
    prices.add(model);
    const Repriced report{row, prices};
    EXPECT_EQ(report.usd, core::Money{7});
    EXPECT_THAT(report.notes, testing::ElementsAre(HasSubstr("writes media")));
  }
}

TEST(Repricing, AKeptHoldKeepsItsCost) {
  EXPECT_EQ(repriced(1000, 128'000, engine::Basis::kept_hold).usd, core::Money{7});
}

TEST(UsageCsv, NamesStayText) {
  for (const auto& [name, cell] : std::map<std::string, std::string>{{"acme", R"("acme")"},
                                                                     {"=1+1", R"("'=1+1")"},
                                                                     {"@cmd", R"("'@cmd")"},
                                                                     {"007", R"("'007")"},
                                                                     {"\t=1", R"("\x09=1")"},
                                                                     {"a\",\n=b", R"("a"",\x0a=b")"}}) {
    UsageWriter writer{ReportFormat::csv, {.by = {"tenant"}}, {.lines = {{name}}}, {}};
    EXPECT_THAT(writer.next_part(), HasSubstr("\n" + cell + ",0,"));
  }
}

TEST(UsageCsv, AnIdIsLeftAsItIsUnlessItCouldBeANumber) {
  EXPECT_EQ(spreadsheet_id("3fa85f6457174562b3fc2c96"), R"("3fa85f6457174562b3fc2c96")");
  EXPECT_EQ(spreadsheet_id("31285e645717456213112196"), R"("'31285e645717456213112196")");
  EXPECT_EQ(spreadsheet_id("-a1-a1-a1-a1-a1-a1"), R"("'-a1-a1-a1-a1-a1-a1")");
  EXPECT_EQ(spreadsheet_id("1dec2027"), R"("'1dec2027")");
}

TEST(Masking, HidesWhatLooksLikeACredentialAndNothingElse) {
  using telemetry::masked;
  for (const char* plain :
       {"ip:2001:db8:1:2::/64", "body:someone@example.com", "tenant:a-long-name-in-plain-words",
        "path:/v1/chat/completions", "header:\xff"}) {
    EXPECT_EQ(masked(plain), plain);
  }
  EXPECT_EQ(masked("key:Bearer sk-proj-Ab3dEf6hIj9lMn2pQr,ip:192.0.2.1"), "key:Bearer sk-p…,ip:192.0.2.1");
  EXPECT_EQ(masked("tenant:123e4567-e89b-12d3-a456-426614174000"), "tenant:123e…");
}

TEST(TenantRecord, ReadsBackWhatItWroteAndNoOtherFormat) {
  const TenantRecord record{.made_here = true,
                            .plan = "pro",
                            .limits = R"([{"rpm":{"rate":"5/s"}}])",
                            .keys = {{"ab", "cd", "today", "\"ci\""}}};
  EXPECT_EQ(TenantRecord::read(record.write()).write(), record.write());
  EXPECT_EQ(TenantRecord::read(record.write()).keys.at(0).label, "\"ci\"");
  for (const char* text : {"", "[]", R"({"format":1})", R"({"format":3,"made_here":true,"keys":[]})"}) {
    EXPECT_THROW(TenantRecord::read(text), std::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace penstock::admin
