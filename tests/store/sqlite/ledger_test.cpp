#include "machine.hpp"

namespace penstock::store::sqlite {
namespace {

void make_call(Server& server, const std::string& tenant, std::int64_t input_tokens, Micros lasting = {}) {
  static const auto limit = limit_of(core::Algorithm::token_bucket, "1000/s");
  Call call{limit, tenant, Cost{1}};
  call.meter();
  server.decide(call);
  server.now = server.now + lasting;
  call.report(Cost{1});
  call.used.input_tokens = input_tokens;
  server.settle(call);
}

TEST_F(Machine, UsageIsKeptByTenantAndDayOfAdmissionWithoutADollarLimit) {
  const auto next_day = first_day + std::chrono::days{1};
  make_call(*server, "acme", 1);
  make_call(*server, "globex", 10);
  make_call(*server, "acme", 100, 24h);
  make_call(*server, "acme", 1000);
  crash();
  EXPECT_EQ(sum_of(server->usage().value).input_tokens, 111);
  EXPECT_EQ(sum_of(server->usage({first_day, first_day, "acme"}).value).input_tokens, 101);
  EXPECT_EQ(sum_of(server->usage({next_day, next_day, "acme"}).value).input_tokens, 1000);
  EXPECT_EQ(sum_of(server->usage({{}, next_day, "acme"}).value).input_tokens, 1101);
  EXPECT_TRUE(server->usage({first_day, next_day, "acme' OR 1 --"}).value.lines.empty());
}

TEST_F(Machine, LongPromptsAreSummedApart) {
  for (const int size : {200'000, 150'000, 200'001}) make_call(*server, "acme", size);
  std::vector<ledger::UsageRow> rows;
  server->ask<ledger::UsageReport>(&Ledger::usage,
                                   ledger::UsageQuery{.reprice = [&](const ledger::UsageRow& row) {
                                     rows.push_back(row);
                                     return core::Money{};
                                   }});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].prompt_band, 128'000);
  EXPECT_EQ(rows[0].usage.input_tokens, 350'000);
  EXPECT_EQ(rows[1].prompt_band, 200'000);
}

TEST_F(Machine, UsageIsReadBesideARunningServerAndAfterItsDeath) {
  make_call(*server, "acme", 1);
  server->usage();
  make_call(*server, "acme", 10);
  make_call(*server, "globex", 100);
  const ledger::UsageQuery query{{first_day, first_day, "acme"}};
  EXPECT_EQ(sum_of(read_usage(folder, query)).input_tokens, 11);
  kill();
  EXPECT_EQ(sum_of(read_usage(folder, query)).input_tokens, 11);
}

TEST_F(Machine, EachCallHasARecordForThirtyDaysAndTeamsAreSummedApart) {
  for (const char* team : {"search", "ads", "ads"}) {
    Call call{budget, "acme", cents(1)};
    call.meter();
    server->decide(call);
    call.used.team = team;
    call.used.tags = "project=x";
    call.used.request_id = "r-1";
    call.used.status = 200;
    server->settle(call);
  }
  EXPECT_EQ(read_calls(folder, {}).size(), 3);
  crash();
  const auto lines = server->usage({}, {"team", "project"}).value.lines;
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0].names, std::string("ads\0x", 5));
  EXPECT_EQ(lines[0].sums.all.requests, 2);
  ASSERT_EQ(server->calls().size(), 3);
  const engine::Usage first = server->calls()[2].usage;
  EXPECT_EQ(std::tie(first.team, first.request_id, first.status), std::tuple("search", "r-1", 200));
  restart(29 * 24h);
  EXPECT_EQ(server->calls().size(), 3);
  restart(2 * 24h);
  EXPECT_THAT(server->calls(), testing::IsEmpty());
  EXPECT_EQ(server->usage({}, {"team"}).value.lines.size(), 2);
}

TEST_F(Machine, ARecordChangesOnlyFromItsLatestVersionAndLasts) {
  const auto change = [&](std::vector<ledger::RecordChange> changes) {
    return server
        ->ask<ledger::ChangeResult>(&Ledger::change_records, ledger::Cursor{}, std::move(changes),
                                    ledger::Durability::stored)
        .value.stored;
  };
  const auto read_after = [&](std::int64_t position) {
    std::vector<std::string> lines;
    const auto page = server->ask<ledger::RecordPage>(&Ledger::records_after, ledger::Cursor{position, 0});
    lines.reserve(page.value.records.size());
    for (const ledger::Record& record : page.value.records)
      lines.push_back(record.kind + " " + record.name + " " + record.value.value_or("deleted"));
    return lines;
  };
  EXPECT_TRUE(change({{"block", "acme", "brief", noon + 1h}, {"tenant", "acme", "one", core::never, 0}}));
  EXPECT_FALSE(change({{"tenant", "other", "two"}, {"tenant", "acme", "stale", core::never, 0}}));
  EXPECT_TRUE(change({{"tenant", "globex", "two"}}));
  EXPECT_TRUE(change({{"tenant", "globex", std::nullopt, core::never, 3}}));
  crash();
  EXPECT_THAT(read_after(2), testing::ElementsAre("tenant globex deleted"));
  EXPECT_EQ(read_after(0).size(), 3);
  restart(2h);
  EXPECT_THAT(read_after(0), testing::ElementsAre("tenant acme one", "tenant globex deleted"));
}

TEST_F(Machine, ALimitThatTakesAnHourToRecoverLastsHoweverItIsSpelled) {
  for (const auto& [rate, capacity] : {std::pair{"0/s", 100}, {"1/min", 10'000}, {"1/s", 3600}}) {
    engine::Limit limit = daily;
    limit.id = engine::allowance_id(rate, core::Algorithm::token_bucket, engine::Unit::requests);
    limit.rule = {core::Algorithm::token_bucket, core::parse_rate(rate, core::Scale::units), Cost{capacity}};
    ASSERT_TRUE(server->take(limit, Cost{capacity}));
    restart();
    EXPECT_FALSE(server->take(limit, Cost{1})) << rate;
  }
}

TEST_F(Machine, AKeyIsKeptForARateThatARestartSlowed) {
  const auto slow = limit_of(core::Algorithm::token_bucket, "10/day");
  ASSERT_TRUE(server->take(limit_of(core::Algorithm::token_bucket, "10/h"), Cost{10}));
  server.emplace(folder, Instant{5s, noon + 3h}, engine::default_max_keys,
                 engine::RulesByAllowance{{slow.id, slow.rule}});
  server->data.open();
  server->memory.sweep(server->now);
  EXPECT_EQ(server->used(slow), Cost{9});
}

TEST_F(Machine, AMigrationThatFailsHalfwayChangesNothingAndIsDoneAgain) {
  make_call(*server, "acme", 7);
  server.reset();
  const auto open = [this] { return Database{database_file(folder), Database::Access::write}; };
  // Format 1, but with a table in the way of the migration's last new one.
  open().execute(R"(
    CREATE TABLE old AS SELECT day, tenant, model, basis, prompt_band, requests, input_tokens, cached_input_tokens,
      cache_write_tokens, output_tokens, nano_usd FROM usage;
    DROP TABLE usage; DROP TABLE monthly_usage; DROP TABLE calls; ALTER TABLE old RENAME TO usage;
    ALTER TABLE progress RENAME COLUMN records_version TO tenants_version;
    CREATE TABLE tenants (name TEXT PRIMARY KEY, record TEXT NOT NULL);
    INSERT INTO tenants VALUES ('acme', 'one'); UPDATE progress SET tenants_version = 1;
    PRAGMA user_version = 1)");
  server.emplace(folder, Instant{5s, noon});
  EXPECT_THROW(server->data.open(), std::runtime_error);
  EXPECT_EQ(open().number("PRAGMA user_version"), 1);
  EXPECT_EQ(sum_of(read_usage(folder, {{first_day, first_day}})).input_tokens, 7);
  EXPECT_EQ(read_records(folder).at(0).value, "one");

  open().execute("DROP TABLE records");
  restart();
  EXPECT_EQ(open().number("PRAGMA user_version"), 2);
  EXPECT_EQ(sum_of(server->usage().value).input_tokens, 7);
  EXPECT_EQ(read_records(folder).at(0).value, "one");
}

}  // namespace
}  // namespace penstock::store::sqlite
