#include <future>
#include <map>
#include <random>

#include "machine.hpp"

namespace penstock::store::sqlite {
namespace {

using std::chrono::days;

class Reports : public Machine {
 protected:
  /// A call that costs `usage.usd`, at the server's time.
  void book(engine::Usage usage) {
    Call call{unlimited, "all", Cost{1}};
    call.meter();
    server->decide(call);
    usage.requests = 1;
    call.used = std::move(usage);
    server->settle(call);
  }
  std::map<std::string, std::int64_t> requests_by(std::vector<std::string> by, ledger::Filter filter = {}) {
    std::map<std::string, std::int64_t> requests;
    const ledger::UsageReport report = server->usage(std::move(filter), std::move(by)).value;
    for (const ledger::UsageLine& line : report.lines) requests[line.names] = line.sums.all.requests;
    return requests;
  }

  const engine::Limit unlimited = limit_of(core::Algorithm::token_bucket, "1000000/s");
};

TEST_F(Reports, AnyPeriodAddsUpToItsCalls) {
  std::mt19937 random{1};
  std::map<std::pair<int, std::string>, std::int64_t> spent;
  for (int day = 0; day < 100; ++day, server->now = server->now + 24h) {
    for (auto left = random() % 3; left > 0; --left) {
      const std::string team = random() % 2 == 0 ? "ads" : "search";
      const auto cost = static_cast<std::int64_t>(1 + (random() % 1000));
      book({.tenant = "acme", .usd = core::Money{cost}, .team = team});
      spent[{day, team}] += cost;
      if (day % 25 == 0) server->usage();  // So that some rows are changed after they were written.
    }
  }
  // April is days 22 to 51.
  for (const auto& [first, last] : {std::pair{22, 51}, {23, 51}, {22, 50}, {-40, 200}, {5, 70}, {30, 30}}) {
    std::int64_t expected = 0;
    for (const auto& [name, cost] : spent)
      expected += name.first >= first && name.first <= last && name.second == "ads" ? cost : 0;
    const ledger::Filter filter{
        .first = first_day + days{first}, .last = first_day + days{last}, .team = "ads"};
    for (const char* by : {"tenant", "day"})
      EXPECT_EQ(sum_of(server->usage(filter, {by}).value).usd.count(), expected)
          << first << " " << last << by;
  }
}

TEST_F(Reports, InventedNamesAreBoundedForEachTenantAndDay) {
  const auto invent = [this](int first, int last) {
    for (int i = first; i < last; ++i)
      book({.tenant = "acme", .model = std::to_string(i), .tags = "project=x\nuser=" + std::to_string(i)});
  };
  invent(0, 1000);
  restart();
  invent(990, 1020);
  book({.tenant = "globex", .model = "1010"});
  auto models = requests_by({"model"}, {.tenant = "acme"});
  EXPECT_EQ(models.size(), 1001);
  EXPECT_EQ(models["(other)"], 20);
  EXPECT_EQ(models["995"], 2);
  EXPECT_EQ(requests_by({"user"})["(other)"], 20);
  EXPECT_EQ(requests_by({"project"})["x"], 1030);
  server->now = server->now + 24h;
  invent(1010, 1011);
  EXPECT_EQ(requests_by({"model"})["1010"], 2);
}

TEST(DailyNames, TakeNoNewNameOnceTheRowsAreFull) {
  DailyNames names;
  for (std::size_t i = 0; i < ledger::max_daily_rows; ++i) names.add_row("m", "user=ann");
  engine::Usage usage{.model = "m", .tags = "project=x\nuser=bob"};
  names.bound(usage);
  EXPECT_EQ(std::tie(usage.model, usage.tags), std::tuple("m", "project=(other)\nuser=(other)"));
}

TEST_F(Reports, FiguresTooLargeToAddStopAtTheLargest) {
  constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
  for (const char* model : {"a", "b"}) book({.tenant = "acme", .model = model, .output_tokens = largest - 1});
  EXPECT_EQ(sum_of(server->usage().value).output_tokens, largest);
}

TEST_F(Reports, AReportPastItsBoundHasNothing) {
  for (const char* tenant : {"a", "b", "c"}) book({.tenant = tenant});
  const auto report = [this](std::size_t most) {
    return server
        ->ask<ledger::UsageReport>(&Ledger::usage, ledger::UsageQuery{.by = {"tenant"}, .max_lines = most})
        .value;
  };
  EXPECT_EQ(report(3).line_count, 3);
  EXPECT_TRUE(report(2).is_too_large);
}

TEST_F(Reports, QuotasAreSavedWhileAReportRuns) {
  book({.tenant = "acme"});
  std::promise<void> started;
  std::promise<void> may_end;
  std::thread reader{[&] {
    server->ask<ledger::UsageReport>(&Ledger::usage,
                                     ledger::UsageQuery{.reprice = [&](const ledger::UsageRow& /*row*/) {
                                       started.set_value();
                                       may_end.get_future().wait();
                                       return core::Money{};
                                     }});
  }};
  started.get_future().wait();
  Call call{daily, "acme", Cost{7}};
  server->decide(call);
  server->orphans();  // Any question has the writer save first.
  EXPECT_EQ(
      (Database{database_file(folder), Database::Access::read}.number("SELECT sum(used) FROM allowances")),
      7);
  may_end.set_value();
  reader.join();
}

}  // namespace
}  // namespace penstock::store::sqlite
