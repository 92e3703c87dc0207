#include <gmock/gmock.h>

#include "stores.hpp"

namespace penstock::test {
namespace {

using core::Cost;

class OnScript : public testing::Test {
 protected:
  Asked take(const engine::Limit& limit, std::int64_t cost = 1, bool hold = false) {
    return {store, {{&limit, "key", Cost{cost}, hold}}, now};
  }
  engine::Outcome peek(const engine::Limit& limit) {
    return Asked{store, {{&limit, "key", Cost{0}, true}}, now, engine::Intent::peek}.outcomes.front();
  }
  /// Sends a follow-up on the request's first charge, as a retry would.
  void send(redis::Operation operation, const Asked& asked, std::int64_t change = 0) {
    const engine::Charge& charge = asked.charges.front();
    store.link.send(redis::KeyOperation::on(operation, charge, store.link.keys().location_of(charge),
                                            asked->settle_token, Cost{change}));
  }

  redis::Options options = options_for(Server::shared());
  ScriptStore store{options, 10s};
  core::Instant now = a_monday;
  const engine::Limit budget = make_limit("budget", Algorithm::fixed_window, "1000/day");
  const engine::Limit slots = make_limit("slots", Algorithm::concurrency, "", 1);
};

TEST_F(OnScript, ASettlementSentTwiceAppliesOnce) {
  take(budget, 500);
  const Asked held = take(budget, 300, true);
  for (int i = 0; i < 2; ++i) send(redis::Operation::settle, held, -200);
  EXPECT_EQ(peek(budget).used, Cost{600});
  EXPECT_EQ(peek(budget).held, Cost{0});
}

TEST_F(OnScript, ASlotExpiresUnlessRenewed) {
  const Asked first = take(slots);
  now = now + 9s;
  send(redis::Operation::renew, first);
  EXPECT_FALSE(take(slots).allowed());
  now = now + 9s;
  EXPECT_FALSE(take(slots).allowed());
  now = now + 1s;
  EXPECT_TRUE(take(slots).allowed());

  send(redis::Operation::settle, first, -1);
  EXPECT_EQ(peek(slots).used, Cost{1}) << "an expired slot must not free another's";
}

TEST_F(OnScript, ARenewalBringsBackASlotThatExpiredInAnOutage) {
  const Asked first = take(slots);
  now = now + 1min;
  send(redis::Operation::renew, first);
  EXPECT_FALSE(take(slots).allowed());
}

TEST_F(OnScript, ARenewalAfterItsLimitSlowedRefillsNothing) {
  for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::sliding_log,
                                    Algorithm::sliding_counter, Algorithm::fixed_window}) {
    const auto fast = make_limit("a", algorithm, "10/s");
    const Asked held = take(fast, 6, true);
    now = now + 5s;
    peek(budget);  // Gives the store the time.
    send(redis::Operation::renew, held);
    EXPECT_EQ(peek(make_limit("a", algorithm, "10/24h")).used, Cost{6}) << name_of(algorithm);
  }
}

TEST_F(OnScript, ADeadNodesSlotOutlastsAStepBackOfTheClockOnlyByItsTtl) {
  take(slots);
  now = now + -1h;
  EXPECT_FALSE(take(slots).allowed());
  now = now + 10s;
  EXPECT_TRUE(take(slots).allowed());
}

TEST_F(OnScript, AHoldThatLapsesCountsAsSpentAndCanStillBeSettled) {
  Asked held = take(budget, 300, true);
  now = now + 1min;
  EXPECT_EQ(peek(budget).used, Cost{300});
  EXPECT_EQ(peek(budget).held, Cost{0});
  held.settle({100}, now);
  EXPECT_EQ(peek(budget).used, Cost{100});
}

TEST_F(OnScript, AHoldThatLapsedCanBeReleasedForAsLongAsItsCostCounts) {
  engine::Limit balance = make_limit("balance", Algorithm::balance, "");
  balance.rule.capacity = Cost{1000};
  for (const engine::Limit& limit : {balance, make_limit("fixed", Algorithm::token_bucket, "0/s", 1000),
                                     make_limit("slow", Algorithm::token_bucket, "1/day", 1000)}) {
    Asked held = take(limit, 300, true);
    // Old holds are dropped when another lapses.
    for (const core::Micros wait : {core::Micros{30 * 24h}, core::Micros{1min}}) {
      now = now + 1min;
      peek(limit);
      now = now + wait;
      take(limit, 1, true);
    }
    held.settle({0}, now);
    EXPECT_EQ(peek(limit).used, Cost{2}) << limit.name;
  }
}

TEST_F(OnScript, AHoldThatLapsesGivesBackItsOverdraftAndCanStillBeSettled) {
  for (const Algorithm algorithm :
       {Algorithm::fixed_window, Algorithm::sliding_log, Algorithm::token_bucket}) {
    const auto limit = algorithm == Algorithm::token_bucket ? make_limit("a", algorithm, "0/s", 1000)
                                                            : make_limit("a", algorithm, "1000/day");
    Asked held{store,
               {{.limit = &limit, .key = "key", .cost = Cost{5000}, .hold = true, .overdraft = Cost{4970}}},
               now};
    now = now + 9s;
    send(redis::Operation::renew, held);
    peek(limit);
    now = now + 9s;
    EXPECT_EQ(peek(limit).held, Cost{5000});
    now = now + 1min;
    EXPECT_EQ(peek(limit).used, Cost{30}) << name_of(algorithm);
    EXPECT_EQ(peek(limit).held, Cost{0});
    held.settle({100}, now);
    EXPECT_EQ(peek(limit).used, Cost{100});
  }
}

TEST_F(OnScript, ALogThatTheServerEvictedLocksNoOneOut) {
  const auto limit = make_limit("a", Algorithm::sliding_log, "3/min");
  take(limit, 3);
  Server::shared().ask({"DEL", Server::shared().keys(options.prefix + "*:log").at(0)});
  now = now + 1min;
  take(limit);
  EXPECT_TRUE(take(limit, 2).allowed());
  EXPECT_FALSE(take(limit, 2).allowed());
}

TEST_F(OnScript, CostsOfAShorterPeriodCountInTheWindowAroundIt) {
  for (const Algorithm algorithm : {Algorithm::fixed_window, Algorithm::sliding_counter}) {
    take(make_limit("a", algorithm, "10/s"), 10);
    now = now + 1min;
    EXPECT_FALSE(take(make_limit("a", algorithm, "10/day")).allowed());
  }
}

TEST_F(OnScript, KeysCarryThePrefixAndAVersionButNotTheKeysText) {
  const Asked taken{store, {{&budget, "sk-secret"}}, now};
  EXPECT_THAT(Server::shared().keys(options.prefix + "*"),
              testing::UnorderedElementsAre(
                  testing::MatchesRegex(options.prefix + ":v1:[{][0-9a-f]{24}[}]:[0-9a-f]{16}"),
                  testing::MatchesRegex(options.prefix + ":v2:[{][0-9a-f]{24}[}]:receipt:[0-9a-f]+")));
}

TEST(Slots, AreTheOnesThatServersCompute) {
  EXPECT_EQ(resp::slot_of_tag("123456789"), 0x31C3);
}

TEST(Batching, ATurnsDecisionsShareOneCall) {
  struct Counted final : engine::StoreRequest {
    void on_complete() override { ++*completions; }
    int* completions = nullptr;
    engine::Outcome outcome;
  };
  ScriptStore store{options_for(Server::shared())};
  const auto limit = make_limit("a", Algorithm::sliding_log, "10/min");
  const engine::Charge charge{&limit, "key"};
  const Asked loads_script{store, {charge}, a_monday, engine::Intent::peek};

  const std::int64_t before = Server::shared().script_calls();
  int completions = 0;
  std::array<Counted, 50> requests;
  for (Counted& request : requests) {
    request.completions = &completions;
    request.charges = {&charge, 1};
    request.outcomes = {&request.outcome, 1};
    store.lua_store.decide(request, a_monday);
  }
  ASSERT_TRUE(store.run_until([&] { return completions == 50; }));
  EXPECT_EQ(Server::shared().script_calls() - before, 1);
  EXPECT_EQ(std::ranges::count_if(requests, [](const Counted& each) { return each.outcome.taken; }), 10);
}

TEST(Clocks, NodesThatDisagreeOnTheTimeShareOneRate) {
  const redis::Options options = options_for(Server::shared());
  std::array<WholeNode, 2> nodes{WholeNode{options}, WholeNode{options}};
  const auto limit = make_limit("a", Algorithm::token_bucket, "100/s");
  const auto start = resp::Clock::now();
  int admitted = 0;
  for (std::size_t i = 0; i < 1000; ++i) {
    const core::Instant now = engine::system_now() + (i % 2 == 0 ? 0s : -2s);
    admitted += Asked{nodes.at(i % 2), {{&limit, "key"}}, now}.allowed() ? 1 : 0;
  }
  EXPECT_GE(admitted, 100);
  EXPECT_LE(admitted, 100 + (resp::Clock::now() - start) / 10ms);
}

TEST(Refusals, AFloodOnARefusedKeyStaysAwayFromTheStore) {
  const redis::Options options = options_for(Server::shared());
  WholeNode node{options};
  const auto limit = make_limit("a", Algorithm::token_bucket, "5/day");
  node.take(limit, "key", 4);
  const std::int64_t before = Server::shared().script_calls();
  const core::Instant now = engine::system_now();
  const auto take = [&](std::int64_t cost, core::Micros later) {
    return Asked{node, {{&limit, "key", Cost{cost}}}, now + later};
  };
  for (int i = 0; i < 1000; ++i) ASSERT_FALSE(take(2 + i / 500, 0ms).allowed());
  EXPECT_LT(Server::shared().script_calls() - before, 20);
  EXPECT_EQ(take(6, 0ms)->retry_after, core::never);
  EXPECT_TRUE(take(1, 0ms).allowed()) << "a smaller cost must be asked about";

  WholeNode other{options};
  const Asked reset{other, {{&limit, "key"}}, now, engine::Intent::reset};
  EXPECT_FALSE(take(2, 99ms).allowed());
  EXPECT_TRUE(take(2, 100ms).allowed());
}

TEST(Expiry, EveryKeyThatCanRecoverGoesByItself) {
  redis::Options options = options_for(Server::shared());
  options.hold_ttl = 1s;
  const std::string allowances = options.prefix + ":v1:{[0-9a-f]*";
  {
    WholeNode node{options};
    for (std::size_t algorithm = 0; algorithm < core::algorithm_names.size(); ++algorithm) {
      if (static_cast<Algorithm>(algorithm) == Algorithm::balance) continue;
      const bool has_slots = static_cast<Algorithm>(algorithm) == Algorithm::concurrency;
      auto limit = has_slots ? make_limit("a", Algorithm::concurrency, "", 5)
                             : make_limit("a", static_cast<Algorithm>(algorithm), "100/500ms");
      // An open hold's key stays for longer, so that it can still be settled, but must expire too.
      if (has_slots) node.take(limit, "never settled", 1, true);
      Asked open = node.take(limit, "settled last", 1, true);
      node.take(limit, "in debt", 1, true).settle({has_slots ? 0 : 150}, engine::system_now());
      node.take(limit, "plain");
      for (const std::string& key : Server::shared().keys(allowances)) {
        EXPECT_NE(Server::shared().ask({"PTTL", key}).integer, -1) << key;
      }
      open.settle({has_slots ? 0 : 1}, engine::system_now());
    }
    ASSERT_FALSE(Server::shared().keys(allowances).empty());
  }
  WholeNode idle{options};
  EXPECT_TRUE(idle.run_until([&] { return Server::shared().keys(allowances).empty(); }));
}

TEST(Expiry, ABusyKeyLastsUntilItHasRecoveredAndNoLongerThanAnEmptyOne) {
  const redis::Options options = options_for(Server::shared());
  WholeNode node{options};
  const auto limit = make_limit("a", Algorithm::token_bucket, "1/h", 20);
  for (int i = 0; i < 20; ++i) {
    const Asked asked = node.take(limit);
    const std::string key = Server::shared().keys(options.prefix + ":v1:{[0-9a-f]*").at(0);
    const std::chrono::milliseconds ttl{Server::shared().ask({"PTTL", key}).integer};
    EXPECT_GT(ttl, asked->reset_after - 1min);
    EXPECT_LT(ttl, 20h + 2s);
  }
}

TEST(Expiry, ALogThatIsEmptiedAndFilledAgainStillExpires) {
  const redis::Options options = options_for(Server::shared());
  WholeNode node{options};
  const auto limit = make_limit("a", Algorithm::sliding_log, "5/h");
  for (int i = 0; i < 3; ++i) {
    node.take(limit);
    const std::string log = Server::shared().keys(options.prefix + "*:log").at(0);
    EXPECT_GT(std::chrono::milliseconds{Server::shared().ask({"PTTL", log}).integer}, 59min);
    Server::shared().ask({"DEL", log});
  }
}

TEST(Expiry, ARefundToAnExpiredKeyMakesNone) {
  const redis::Options options = options_for(Server::shared());
  const std::string allowances = options.prefix + ":v1:{[0-9a-f]*";
  WholeNode node{options};
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::sliding_log, Algorithm::fixed_window}) {
    const auto limit = make_limit("a", algorithm, "10/10ms");
    Asked asked = node.take(limit);
    ASSERT_TRUE(node.run_until([&] { return Server::shared().keys(allowances).empty(); }));
    asked.settle({0}, engine::system_now());
    EXPECT_THAT(Server::shared().keys(allowances), testing::IsEmpty());
  }
}

TEST(Expiry, AKeyFromRateZeroGetsOneWhenItsLimitRefills) {
  const redis::Options options = options_for(Server::shared());
  WholeNode node{options};
  node.take(make_limit("a", Algorithm::token_bucket, "0/h", 5));
  const std::string key = Server::shared().keys(options.prefix + ":v1:{[0-9a-f]*").at(0);
  EXPECT_EQ(Server::shared().ask({"PTTL", key}).integer, -1);
  node.take(make_limit("a", Algorithm::token_bucket, "5/h", 5));
  EXPECT_GT(Server::shared().ask({"PTTL", key}).integer, 0);
}

TEST(Expiry, IsNotBroughtForwardByAHoldFromBeforeASlowdown) {
  for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::fixed_window}) {
    const redis::Options options = options_for(Server::shared());
    WholeNode node{options};
    const auto fast = make_limit("a", algorithm, "5/30min");
    Asked held = node.take(fast, "key", 3, true);
    node.store.expiry_extender().extend_expiry({{fast.id, 48h}});
    ASSERT_TRUE(node.run_until([&] { return node.store.expiry_extender().idle(); }));
    held.settle({2}, engine::system_now());
    ASSERT_EQ(node.peek(fast)->held, Cost{0});
    const std::string key = Server::shared().keys(options.prefix + ":v1:{[0-9a-f]*").at(0);
    EXPECT_GT(std::chrono::milliseconds{Server::shared().ask({"PTTL", key}).integer}, 47h)
        << name_of(algorithm);
  }
}

TEST(Expiry, IsPutOffForTheKeysOfASlowedLimitAlone) {
  for (const Server* server : {&Server::shared(), &Server::shared_cluster()}) {
    const redis::Options options = options_for(*server);
    WholeNode node{options};
    const auto slowed = make_limit("slowed", Algorithm::sliding_log, "5/h");
    for (int i = 0; i < 300; ++i) node.take(slowed, std::to_string(i));
    node.take(make_limit("other", Algorithm::token_bucket, "5/h"));
    // The second comes during the first one's walk, and the third shortens nothing.
    for (const core::Micros span : {24h, 48h})
      node.store.expiry_extender().extend_expiry({{slowed.id, span}});
    ASSERT_TRUE(node.run_until([&] { return node.store.expiry_extender().idle(); }));
    node.store.expiry_extender().extend_expiry({{slowed.id, 2h}});
    ASSERT_TRUE(node.run_until([&] { return node.store.expiry_extender().idle(); }));

    std::map<std::chrono::hours, int> lives;
    for (const std::string& key : server->keys(options.prefix + ":v1:{[0-9a-f]*")) {
      const std::chrono::milliseconds life{server->ask({"PTTL", key}).integer};
      ++lives[std::chrono::round<std::chrono::hours>(life)];
    }
    EXPECT_EQ(lives, (std::map<std::chrono::hours, int>{{0h, 1}, {48h, 600}}));
  }
}

}  // namespace
}  // namespace penstock::test
