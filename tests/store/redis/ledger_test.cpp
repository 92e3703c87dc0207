#include <gmock/gmock.h>

#include "stores.hpp"

namespace penstock::test {
namespace {

/// A metered call that holds dollars.
class MeteredCall final : public engine::StoreRequest {
 public:
  MeteredCall(WholeNode& node, const engine::Limit& limit, const std::string& tenant, std::int64_t hold,
              std::int64_t overdraft = 0)
      : node_(node),
        charge_{&limit, "key", core::Cost{hold}, true, false, core::Cost{overdraft}},
        usage_{.tenant = tenant,
               .model = "m",
               .requests = 1,
               .usd = core::Money{hold - overdraft},
               .basis = engine::Basis::kept_hold} {
    charges = {&charge_, 1};
    outcomes = {&outcome_, 1};
    usage = &usage_;
    node.decide(*this, engine::system_now());
  }

  engine::Usage& used() { return usage_; }
  void settle(std::int64_t cost, bool releasable = false) {
    usage_.releasable = releasable;
    const core::Cost final_cost{cost};
    final_costs = {&final_cost, 1};
    usage_.usd = core::Money{cost};
    usage_.input_tokens = 7;
    usage_.basis = engine::Basis::reported;
    node_.settle(*this, engine::system_now());
  }

 private:
  WholeNode& node_;
  engine::Charge charge_;
  engine::Outcome outcome_;
  engine::Usage usage_;
};

class FleetLedger : public testing::Test {
 protected:
  FleetLedger() { budget.unit = engine::Unit::usd; }

  template <class Value, class... Parameters, class... Arguments>
  ledger::Result<Value> ask(void (ledger::Ledger::*method)(Parameters...), const Arguments&... arguments) {
    std::optional<ledger::Result<Value>> answer;
    (reader.store.ledger().*method)(arguments...,
                                    [&](ledger::Result<Value> result) { answer = std::move(result); });
    reader.run_until([&] { return answer.has_value(); });
    return answer.value();
  }

  /// The requests and nano-dollars of each row.
  std::vector<std::string> usage(std::optional<std::string> tenant = {},
                                 std::chrono::days back = std::chrono::days{1}) {
    const auto today = ledger::day_of(engine::system_now().wall);
    const ledger::UsageQuery query{.filter = {today - back, today, std::move(tenant)}, .by = {"tenant"}};
    std::map<std::string, ledger::Figures> sums;
    for (const auto& [name, sum] : ask<ledger::UsageReport>(&ledger::Ledger::usage, query).value.lines) {
      const ledger::Figures& kept = sum.kept_holds;
      if (kept != ledger::Figures{}) sums[name + " kept"] = kept;
      if (kept != sum.all)
        sums[name] = {.requests = sum.all.requests - kept.requests, .usd = sum.all.usd - kept.usd};
    }
    std::vector<std::string> lines;
    lines.reserve(sums.size());
    for (const auto& [name, sum] : sums) {
      lines.push_back(name + " " + std::to_string(sum.requests) + " " + std::to_string(sum.usd.count()));
    }
    return lines;
  }
  bool usage_becomes(WholeNode& writer, const std::vector<std::string>& lines) {
    return writer.run_until([&] { return usage() == lines; });
  }
  std::vector<ledger::OrphanedHold> orphans() {
    return ask<std::vector<ledger::OrphanedHold>>(&ledger::Ledger::orphaned_holds).value;
  }

  /// A node dies once the ledger knows of a call that it is about to decide. The store has then run the
  /// decision, or never does.
  void die_deciding(const std::vector<engine::Charge>& charges, bool is_decided,
                    core::Micros admitted_at = engine::system_now().wall) {
    struct Unanswered final : engine::Store {
      engine::Completion decide(engine::StoreRequest& /*request*/, core::Instant /*now*/) override {
        was_asked = true;
        return engine::Completion::pending;
      }
      engine::Completion settle(engine::StoreRequest& request, core::Instant now) override {
        return decide(request, now);
      }
      bool was_asked = false;
    } script;
    ScriptStore doomed{options};
    const core::Instant now = engine::system_now();
    doomed.time = now.wall;
    redis::CallJournal journal{doomed.loop, doomed.link, doomed.lua_store, script, script};
    const engine::Usage held{.tenant = "acme",
                             .requests = 1,
                             .usd = core::Money{(charges[0].cost - charges[0].overdraft).count()},
                             .basis = engine::Basis::kept_hold};
    std::vector<engine::Outcome> outcomes(charges.size());
    engine::StoreRequest request;
    request.charges = charges;
    request.outcomes = outcomes;
    request.usage = &held;
    request.settle_state.journaled = {.call_id = 1, .admitted_at = admitted_at};
    journal.write_ahead().decide(request, now);
    ASSERT_TRUE(doomed.run_until([&] { return script.was_asked; }));
    if (is_decided) doomed.decide(request, now);
  }
  std::int64_t stored_entries() const {
    return server.ask({"HLEN", redis::LedgerKeys{options.prefix}("calls")}).integer;
  }

  Server server;
  redis::Options options = [this] {
    redis::Options brief = options_for(server);
    brief.hold_ttl = 2s;
    return brief;
  }();
  WholeNode reader{options};
  engine::Limit budget = make_limit("budget", Algorithm::fixed_window, "1000/month");
};

TEST_F(FleetLedger, SumsEveryNodesCallsByTenant) {
  WholeNode writer{options};
  MeteredCall{reader, budget, "acme", 300}.settle(100);
  MeteredCall{writer, budget, "acme", 300}.settle(20);
  MeteredCall{writer, budget, "{b}:c", 300}.settle(3);
  const MeteredCall refused{writer, budget, "acme", 1000};
  EXPECT_TRUE(usage_becomes(writer, {"acme 2 120", "{b}:c 1 3"}));
  EXPECT_THAT(usage("acme"), testing::ElementsAre("acme 2 120"));
}

TEST_F(FleetLedger, ReadsMoreTenantsThanFitOnePage) {
  for (int i = 0; i < 700; ++i) MeteredCall{reader, budget, std::to_string(i), 1}.settle(1);
  EXPECT_TRUE(reader.run_until([&] { return usage().size() == 700; }));
}

TEST_F(FleetLedger, UsageFromAnOutageIsWrittenBackOnce) {
  server.kill();
  for (int i = 0; i < 3; ++i) MeteredCall{reader, budget, "acme", 300}.settle(10);
  EXPECT_NE(reader.store.ledger().health().problem, "");
  EXPECT_NE(ask<ledger::RecordPage>(&ledger::Ledger::records_after, ledger::Cursor{}).error, "");
  server.start();
  EXPECT_TRUE(usage_becomes(reader, {"acme 3 30"}));
}

TEST_F(FleetLedger, APageThatIsSentAgainCountsOnce) {
  options.timeout = 100ms;
  WholeNode writer{options};
  MeteredCall{writer, budget, "acme", 300}.settle(1);
  ASSERT_TRUE(usage_becomes(writer, {"acme 1 1"}));
  // The server runs the first copy when it thaws, after the writer has given up on it.
  MeteredCall call{writer, budget, "acme", 300};
  ASSERT_TRUE(writer.run_until([&] { return !server.keys("*:calls").empty(); }));
  writer.peek(budget);
  server.freeze();
  call.settle(10);
  const auto until = resp::Clock::now() + 1500ms;
  writer.run_until([&] { return resp::Clock::now() > until; });
  server.thaw();
  ASSERT_TRUE(writer.recovers());
  EXPECT_TRUE(usage_becomes(writer, {"acme 2 11"}));
}

TEST_F(FleetLedger, ACallWithAnUnknownFateCanBeReleasedOnce) {
  MeteredCall{reader, budget, "acme", 100}.settle(100);
  MeteredCall{reader, budget, "acme", 5000, 4990}.settle(30, true);
  ASSERT_TRUE(reader.run_until([&] { return !orphans().empty(); }));
  EXPECT_EQ(reader.peek(budget)->used, core::Cost{130});
  EXPECT_THAT(usage(), testing::ElementsAre("acme 2 130"));
  const std::string id = orphans().at(0).id;
  EXPECT_TRUE(ask<bool>(&ledger::Ledger::release_hold, id).value);
  EXPECT_FALSE(ask<bool>(&ledger::Ledger::release_hold, id).value);
  EXPECT_EQ(reader.peek(budget)->used, core::Cost{100});
  EXPECT_THAT(usage(), testing::ElementsAre("acme 1 100"));
}

TEST_F(FleetLedger, ADeadNodesHoldIsKeptUntilItIsReleased) {
  MeteredCall{reader, budget, "acme", 100}.settle(100);
  {
    WholeNode doomed{options};
    const MeteredCall call{doomed, budget, "acme", 300};
    doomed.peek(budget);
  }
  ASSERT_TRUE(usage_becomes(reader, {"acme 1 100", "acme kept 1 300"}));
  EXPECT_EQ(reader.peek(budget)->used, core::Cost{400});

  const std::string id = orphans().at(0).id;
  EXPECT_TRUE(ask<bool>(&ledger::Ledger::release_hold, id).value);
  EXPECT_FALSE(ask<bool>(&ledger::Ledger::release_hold, id).value);
  EXPECT_EQ(reader.peek(budget)->used, core::Cost{100});
  EXPECT_THAT(usage(), testing::ElementsAre("acme 1 100"));
}

TEST_F(FleetLedger, ACallThatADeadNodeHadRefusedOrNotYetChargedLeavesNoRecord) {
  die_deciding({{&budget, "key", core::Cost{1001}, true}}, true);
  die_deciding({{&budget, "key", core::Cost{300}, true}}, false);
  EXPECT_THAT(usage(), testing::IsEmpty());
  EXPECT_THAT(orphans(), testing::IsEmpty());
  EXPECT_TRUE(reader.run_until([&] { return stored_entries() == 0; }));
}

TEST_F(FleetLedger, ACallThatWasChargedAsItsNodeDiedKeepsItsRecord) {
  die_deciding({{&budget, "key", core::Cost{300}, true}}, true);
  die_deciding({{&budget, "key", core::Cost{5000}, true, false, core::Cost{4990}}}, true);
  EXPECT_THAT(usage(), testing::ElementsAre("acme kept 2 310"));
  EXPECT_EQ(orphans().size(), 2);

  // Once their holds have been seen, the records no longer depend on them.
  usage();
  server.ask({"DEL", server.keys("*:open").at(0)});
  EXPECT_THAT(usage(), testing::ElementsAre("acme kept 2 310"));
}

TEST_F(FleetLedger, ADeadNodesCallThatNeededNoHoldKeepsItsRecord) {
  budget.shadow = true;
  die_deciding({{&budget, "key", core::Cost{1001}, true}}, true);
  EXPECT_THAT(usage(), testing::ElementsAre("acme kept 1 1001"));
}

TEST_F(FleetLedger, ADeadNodesCallKeepsItsRecordUntilTheStoreCanTellThatItWasRefused) {
  server.ask({"ACL", "SETUSER", "default", "-zscore"});
  const redis::UnsettledCall call{.node = "dead",
                                  .held_at = engine::system_now().wall,
                                  .usage = {.tenant = "acme", .requests = 1},
                                  .refunds = {{.rule = budget.rule}},
                                  .stage = redis::UnsettledCall::Stage::deciding};
  server.ask({"HSET", redis::LedgerKeys{options.prefix}("calls"), "left", call.pack()});
  EXPECT_EQ(orphans().size(), 1);
  server.ask({"ACL", "SETUSER", "default", "+zscore"});
  EXPECT_THAT(orphans(), testing::IsEmpty());
}

TEST_F(FleetLedger, ADeadNodesCallWhoseHoldMayHaveExpiredKeepsItsRecord) {
  die_deciding({{&budget, "key", core::Cost{300}, true}}, false, engine::system_now().wall - 3h);
  EXPECT_THAT(usage(), testing::ElementsAre("acme kept 1 300"));
}

TEST_F(FleetLedger, ADeadNodesSettlementOfABalanceIsFinishedAndItsLevelRemembered) {
  engine::Limit credit = make_limit("credit", Algorithm::balance, "");
  credit.rule.capacity = core::Cost{1000};
  const engine::Charge charge{&credit, "key", core::Cost{300}, true};
  const redis::KeyLocation location = redis::KeyLayout{options.prefix}.location_of(charge);
  redis::UnsettledCall call{
      .node = "dead", .held_at = engine::system_now().wall, .stage = redis::UnsettledCall::Stage::booked};
  {
    WholeNode doomed{options};
    const Asked held = doomed.take(credit, "key", 300, true);
    call.settlements.push_back(redis::KeyOperation::on(redis::Operation::settle, charge, location,
                                                       held->settle_token, core::Cost{-100}));
  }
  server.ask({"HSET", redis::LedgerKeys{options.prefix}("calls"), "left", call.pack()});

  EXPECT_THAT(orphans(), testing::IsEmpty());
  EXPECT_TRUE(reader.run_until([&] {
    return reader.node->levels().level_of(location, credit.rule, call.held_at) == core::Cost{200};
  }));
}

TEST(UnsettledCalls, CanBeReleasedForAsLongAsARefundCounts) {
  const auto is_final_after_a_year = [](const engine::Limit& limit) {
    const redis::UnsettledCall call{.held_at = a_monday.wall, .refunds = {{.rule = limit.rule}}};
    return redis::UnsettledCall::unpack(call.pack()).is_past_release(a_monday.wall + std::chrono::years{1});
  };
  EXPECT_FALSE(is_final_after_a_year(make_limit("a", Algorithm::balance, "")));
  EXPECT_FALSE(is_final_after_a_year(make_limit("a", Algorithm::token_bucket, "0/s", 1000)));
  EXPECT_FALSE(is_final_after_a_year(make_limit("a", Algorithm::token_bucket, "1/day", 1000)));
  EXPECT_TRUE(is_final_after_a_year(make_limit("a", Algorithm::token_bucket, "1/day", 100)));
}

TEST_F(FleetLedger, EachCallHasARecordAndTeamsAreSummedApart) {
  for (const char* team : {"ads", "search", "ads"}) {
    MeteredCall call{reader, budget, "acme", 300};
    call.used().team = team;
    call.used().request_id = "r-1";
    call.used().status = 200;
    call.settle(10);
  }
  const auto calls =
      ask<std::vector<ledger::CallRecord>>(&ledger::Ledger::calls, ledger::CallQuery{.limit = 2}).value;
  ASSERT_EQ(calls.size(), 2);
  const engine::Usage& second = calls[1].usage;
  EXPECT_EQ(std::tie(second.team, second.request_id, second.status), std::tuple("search", "r-1", 200));
  EXPECT_EQ(
      ask<ledger::UsageReport>(&ledger::Ledger::usage, ledger::UsageQuery{.by = {"team"}}).value.line_count,
      2);
}

TEST_F(FleetLedger, ARollbackLosesNoCallAndCountsNoneTwice) {
  MeteredCall{reader, budget, "acme", 300}.settle(1);
  MeteredCall ended_since{reader, budget, "acme", 300};
  server.ask({"SAVE"});
  ended_since.settle(10);
  MeteredCall{reader, budget, "acme", 300}.settle(100);
  MeteredCall in_flight{reader, budget, "acme", 300};
  server.kill();
  server.start();

  EXPECT_TRUE(usage_becomes(reader, {"acme 3 111"}));
  EXPECT_TRUE(reader.run_until([&] { return reader.peek(budget)->used >= core::Cost{411}; }));
  ASSERT_TRUE(reader.recovers());
  in_flight.settle(50);
  EXPECT_TRUE(usage_becomes(reader, {"acme 4 161"}));
  // The snapshot's hold is settled again at the journal's next tick. That call may then count twice.
  reader.run_until([&] { return reader.peek(budget)->used < core::Cost{300}; });
  EXPECT_THAT(reader.peek(budget)->used.count(), testing::AnyOf(161, 171));
}

TEST_F(FleetLedger, AReleasedHoldStaysReleasedAfterARollback) {
  WholeNode owner{options};
  MeteredCall{owner, budget, "acme", 100}.settle(100);
  MeteredCall{owner, budget, "acme", 300}.settle(30, true);
  owner.peek(budget);
  ASSERT_TRUE(ask<bool>(&ledger::Ledger::release_hold, orphans().at(0).id).value);
  reader.peek(budget);
  server.ask({"FLUSHALL"});

  ASSERT_TRUE(reader.run_until([&] { return reader.peek(budget)->used == core::Cost{100}; }));
  ASSERT_TRUE(reader.run_until([&] { return !server.keys("*:calls:released").empty(); }));
  ASSERT_TRUE(usage_becomes(owner, {"acme 1 100"}));
  const core::Micros now = redis::steady_time();
  ASSERT_TRUE(owner.run_until([&] { return owner.node->levels().verified_until() > now; }));
  EXPECT_EQ(reader.peek(budget)->used, core::Cost{100});
  EXPECT_THAT(orphans(), testing::IsEmpty());
}

TEST_F(FleetLedger, AnOrphanPastReleaseMovesToTheUsageOnce) {
  using std::chrono::days;
  const core::Micros now = engine::system_now().wall;
  const engine::Usage held{
      .tenant = "acme", .requests = 1, .usd = core::Money{300}, .basis = engine::Basis::kept_hold};
  const redis::KeyOperation yearly{.rule = make_limit("a", Algorithm::token_bucket, "1/8760h").rule};
  const std::string calls = redis::LedgerKeys{options.prefix}("calls");
  server.ask({"HSET", calls, "old", redis::UnsettledCall{"dead", now - days{63}, held}.pack(), "older",
              redis::UnsettledCall{"dead", now - days{64}, held}.pack(), "recent",
              redis::UnsettledCall{"dead", now - days{61}, held}.pack(), "refundable",
              redis::UnsettledCall{"dead", now - days{63}, held, {yearly}}.pack()});

  for (int i = 0; i < 2; ++i) EXPECT_THAT(usage({}, days{70}), testing::ElementsAre("acme kept 4 1200"));
  EXPECT_THAT(orphans(), testing::ElementsAre(testing::Field(&ledger::OrphanedHold::id, "refundable"),
                                              testing::Field(&ledger::OrphanedHold::id, "recent")));
  EXPECT_EQ(server.ask({"HLEN", calls}).integer, 2);
}

TEST_F(FleetLedger, ANodeThatStopsInAnOutageLogsItsUsage) {
  server.kill();
  MeteredCall{reader, budget, "acme", 300}.settle(10);
  testing::internal::CaptureStderr();
  bool closed = false;
  reader.store.close([&] { closed = true; });
  reader.run_until([&] { return closed; });
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("tenant=acme model=m requests=1 input_tokens=7 .* nano_usd=10"));
}

TEST_F(FleetLedger, ALiveNodesCallIsNoOrphan) {
  const MeteredCall call{reader, budget, "acme", 300};
  EXPECT_THAT(orphans(), testing::IsEmpty());
  EXPECT_THAT(usage(), testing::IsEmpty());
}

}  // namespace
}  // namespace penstock::test
