#include <gmock/gmock.h>

#include <optional>
#include <thread>
#include <utility>

#include "stores.hpp"

namespace penstock::test {
namespace {

class DurableLevels : public testing::Test {
 protected:
  static Asked take_as_tenant(WholeNode& node, const engine::Limit& limit, std::int64_t cost) {
    return {node,
            {{.limit = &limit, .key = "key", .cost = core::Cost{cost}, .tenant = true}},
            engine::system_now()};
  }
  /// Runs the node until it has checked the store, and put back whatever that lacked.
  static void verify(WholeNode& node) {
    const core::Micros now = redis::steady_time();
    ASSERT_TRUE(node.run_until([&] { return node.node->levels().verified_until() > now; }));
  }
  /// Has the node read the whole store. Returns how many pages that took.
  int walk(const engine::RulesByAllowance& rules) {
    for (int pages = 1;; ++pages) {
      std::optional<bool> has_more;
      node.store.ledger().remember_some_levels(rules, [&](const auto& more) { has_more = more.value; });
      node.run_until([&] { return has_more.has_value(); });
      if (!has_more.value_or(false)) return pages;
    }
  }
  std::int64_t used(const engine::Limit& limit) { return WholeNode{options}.peek(limit)->used.count(); }
  /// The names of the keys' states and sets.
  std::vector<std::string> stored_keys() { return server.keys("*:v1:{????????????????????????}:*"); }

  Server server;
  redis::Options options = options_for(server);
  WholeNode node{options};
  engine::Limit quota = make_limit("quota", Algorithm::fixed_window, "100/month");
};

TEST_F(DurableLevels, AnEmptiedStoreGetsBackTheLevelsOfEveryAlgorithm) {
  std::vector<engine::Limit> limits;
  for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::sliding_log,
                                    Algorithm::sliding_counter, Algorithm::fixed_window}) {
    limits.push_back(make_limit("yearly", algorithm, "100/8760h"));
    ASSERT_TRUE(node.take(limits.back(), "key", 60).allowed());
  }
  verify(node);
  server.ask({"FLUSHALL"});
  // Seeing the emptied key must not make the node forget what it saw before.
  EXPECT_EQ(node.peek(limits[0])->used, core::Cost{});
  verify(node);
  for (const engine::Limit& limit : limits) EXPECT_EQ(used(limit), 60);
  EXPECT_EQ(node.store.ledger().health().rollbacks, 1);
}

TEST_F(DurableLevels, KeysThatWereOnlyFoundInTheStoreArePutBack) {
  std::vector<engine::Limit> limits;
  engine::RulesByAllowance rules;
  {
    WholeNode gone{options};
    for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::sliding_log,
                                      Algorithm::sliding_counter, Algorithm::fixed_window}) {
      const engine::Limit& limit = limits.emplace_back(make_limit("yearly", algorithm, "100/8760h"));
      rules.emplace(limit.id, limit.rule);
      ASSERT_TRUE(gone.take(limit, "key", 60).allowed());
      ASSERT_TRUE(gone.take(limit, "key", 5, true).allowed());
    }
  }
  server.ask({"EVAL", "for i = 1, 1000 do redis.call('SET', 'other' .. i, '') end", "0"});
  EXPECT_GT(walk(rules), 1);
  verify(node);
  server.ask({"FLUSHALL"});
  verify(node);
  for (const engine::Limit& limit : limits) EXPECT_EQ(used(limit), 60) << "what was only held is left out";
}

TEST_F(DurableLevels, AKeyThatWasFoundKeepsItsKindOfExpiryAndYieldsToAReset) {
  WholeNode other{options};
  take_as_tenant(other, quota, 60);
  other.take(quota, "address", 10);
  other.take(quota, "forgiven", 10);
  walk({{quota.id, quota.rule}});
  verify(node);
  const Asked reset{other, {{&quota, "forgiven"}}, engine::system_now(), engine::Intent::reset};
  other.peek(quota);
  // The other node stands still, so it puts nothing back. The store keeps only the time of the reset.
  redis::KeyLayout layout{options.prefix};
  const auto name_of_state = [&](std::string_view key) {
    const redis::KeyLocation location = layout.location_of({&quota, key});
    return server.keys("*{" + std::string{location.tag.data(), location.tag.size()} + "}:????????????????")
        .at(0);
  };
  const std::string tenants = name_of_state("key");
  const std::string address = name_of_state("address");
  server.ask({"DEL", tenants, address, redis::LedgerKeys{options.prefix}.marks()});
  verify(node);
  EXPECT_EQ(server.ask({"PTTL", tenants}).integer, -1);
  EXPECT_GT(server.ask({"PTTL", address}).integer, 0);
  EXPECT_EQ(node.take(quota, "forgiven")->used, core::Cost{1});
}

TEST_F(DurableLevels, AWindowOfAnotherLengthIsNotTakenForTheLimitsOwn) {
  engine::Limit longer = make_limit("quota", Algorithm::fixed_window, "100/8761h");
  longer.id = quota.id;
  WholeNode{options}.take(longer, "key", 60);
  const redis::KeyLocation location = redis::KeyLayout{options.prefix}.location_of({&quota, "key"});
  const auto remembered = [&] {
    return node.node->levels().level_of(location, longer.rule, engine::system_now().wall);
  };
  walk({{quota.id, quota.rule}});
  EXPECT_EQ(remembered(), core::Cost{});
  walk({{quota.id, longer.rule}});
  EXPECT_EQ(remembered(), core::Cost{60});
}

TEST_F(DurableLevels, WhatCameAfterTheLastMarkIsPutBackToo) {
  verify(node);
  server.ask({"SAVE"});
  node.take(quota, "key", 100);
  server.kill();
  server.start();
  verify(node);
  EXPECT_EQ(used(quota), 100);
}

TEST_F(DurableLevels, AResetOutlastsARollbackAndANodeThatSawTheLevelBeforeIt) {
  WholeNode other{options};
  other.take(quota, "key", 90);
  verify(other);
  server.ask({"SAVE"});
  const Asked reset{node, {{&quota, "key"}}, engine::system_now(), engine::Intent::reset};
  node.take(quota, "key", 5);
  verify(node);
  server.kill();
  server.start();
  verify(node);
  verify(other);
  EXPECT_EQ(used(quota), 5);
}

TEST_F(DurableLevels, AnAcceptedLossIsNotUndone) {
  node.take(quota, "key", 100);
  node.store.ledger().records().accept_loss([](const auto& /*accepted*/) {});
  verify(node);
  server.ask({"FLUSHALL"});
  verify(node);
  EXPECT_EQ(used(quota), 0);
}

TEST_F(DurableLevels, AnOutageGivesOutOnlyWhatWasLeft) {
  node.take(quota, "key", 97);
  server.kill();
  EXPECT_EQ(node.admitted(quota, 10), 3);
}

TEST_F(DurableLevels, APauseOfUnderASecondIsWaitedOutUnlessTheLimitIsBrief) {
  options.timeout = redis::Options{}.timeout;
  WholeNode patient{options};
  engine::Limit brief = make_limit("brief", Algorithm::fixed_window, "100/min");
  brief.on_failure = quota.on_failure = engine::OnFailure::deny;
  ASSERT_TRUE(patient.run_until([&] { return patient.take(quota).allowed(); }));
  server.freeze();
  EXPECT_FALSE(patient.take(brief).allowed());
  const std::jthread thaw{[this] {
    std::this_thread::sleep_for(200ms);
    server.thaw();
  }};
  EXPECT_TRUE(patient.take(quota).allowed());
  EXPECT_EQ(used(quota), 2);
}

TEST_F(DurableLevels, ATenantsKeyHasNoExpiryForEvictionToGoBy) {
  const engine::Limit log = make_limit("log", Algorithm::sliding_log, "100/day");
  for (const engine::Limit* limit : {&log, &std::as_const(quota)}) node.take(*limit);
  ASSERT_EQ(stored_keys().size(), 3);
  for (const std::string& key : stored_keys()) EXPECT_GT(server.ask({"PTTL", key}).integer, 0);
  for (const engine::Limit* limit : {&log, &std::as_const(quota)}) take_as_tenant(node, *limit, 1);
  for (const std::string& key : stored_keys()) EXPECT_EQ(server.ask({"PTTL", key}).integer, -1);
}

TEST_F(DurableLevels, AKeyWithNoExpiryIsRemovedOnceItHasRecovered) {
  {
    ScriptStore last_year{options};
    const core::Micros then = engine::system_now().wall - 8760h;
    const Asked asked{
        last_year, {{.limit = &quota, .key = "old", .hold = true, .tenant = true}}, {then, then}};
  }
  take_as_tenant(node, quota, 7);
  ASSERT_EQ(stored_keys().size(), 3);
  node.store.expiry_extender().sweep();
  ASSERT_TRUE(node.run_until([&] { return node.store.expiry_extender().idle(); }));
  EXPECT_EQ(stored_keys().size(), 1);
  EXPECT_EQ(used(quota), 7);
}

TEST_F(DurableLevels, AStartWithASlowerRateKeepsKeysLonger) {
  const engine::Limit hourly = make_limit("bucket", Algorithm::token_bucket, "10/h");
  const engine::Limit daily = make_limit("bucket", Algorithm::token_bucket, "10/day");
  node.store.expiry_extender().extend_if_slower({{hourly.id, hourly.rule}});
  node.take(hourly, "key", 10);
  node.store.expiry_extender().extend_if_slower({{daily.id, daily.rule}});
  const auto ttl = [&] {
    return std::chrono::milliseconds{server.ask({"PTTL", stored_keys().at(0)}).integer};
  };
  EXPECT_TRUE(node.run_until([&] { return ttl() > 23h; }));
}

}  // namespace
}  // namespace penstock::test
