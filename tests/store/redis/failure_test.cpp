#include <gmock/gmock.h>

#include "store/redis/open_holds.hpp"
#include "stores.hpp"

namespace penstock::test {
namespace {

using core::Cost;
using engine::OnFailure;

engine::Limit daily(const std::string& name, std::int64_t capacity, OnFailure on_failure = OnFailure::local) {
  engine::Limit limit = make_limit(name, Algorithm::token_bucket, "1/day", capacity);
  limit.on_failure = on_failure;
  return limit;
}

class Outage : public testing::Test {
 protected:
  /// For tests that wait for a timeout.
  redis::Options impatient() {
    redis::Options shorter = options;
    shorter.timeout = 400ms;
    return shorter;
  }
  void crash_keeping_data(WholeNode& node) {
    server.ask({"SAVE"});
    server.kill();
    ASSERT_TRUE(node.run_until([&] { return !node.node->problem().empty(); }));
  }

  Server server;
  redis::Options options = options_for(server);
};

TEST_F(Outage, LostScriptsAreLoadedAgainAndChargeNothingTwice) {
  WholeNode node{options};
  const auto limit = daily("a", 10, OnFailure::deny);
  EXPECT_EQ(node.admitted(limit, 5), 5);
  server.ask({"SCRIPT", "FLUSH"});
  EXPECT_EQ(node.admitted(limit, 10), 5);
  EXPECT_EQ(node.node->problem(), "");
}

TEST_F(Outage, ARefundCountsOnceThoughItsReceiptIsOutOfReachAndItsReplyIsLost) {
  ScriptStore store{impatient()};
  redis::OpenHolds holds{store.link};
  const auto limit = make_limit("a", Algorithm::fixed_window, "10/min");
  const engine::Charge charge{&limit, "key", Cost{8}};
  const Asked taken{store, {charge}, a_monday};
  ASSERT_TRUE(taken.allowed());
  const auto refund_two = [&] {
    bool was_tried = false;
    holds.settle(
        redis::KeyOperation::on(redis::Operation::settle, charge, store.link.keys().location_of(charge),
                                taken->settle_token, Cost{-2}),
        [&] { was_tried = true; });
    store.run_until([&] { return was_tried; });
  };
  const auto used = [&] {
    return Asked {
      store, {charge}, a_monday, engine::Intent::peek
    } -> used;
  };

  // The script can no more replace the charge's copy than if the receipt's slot were moving.
  server.ask({"ACL", "SETUSER", "default", "resetkeys", "~" + options.prefix + ":v1:*"});
  refund_two();
  EXPECT_EQ(used(), Cost{6});

  store.link.ask(resp::command({"CLIENT", "REPLY", "OFF"}), [](const resp::Reply& /*none*/) {});
  refund_two();
  server.ask({"ACL", "SETUSER", "default", "allkeys"});
  server.ask({"CLIENT", "KILL", "TYPE", "normal"});
  ASSERT_TRUE(store.run_until([&] {
    holds.tick();
    return holds.idle();
  }));
  EXPECT_EQ(used(), Cost{4});
}

TEST_F(Outage, ARestartThatKeepsDataKeepsTheCounts) {
  WholeNode node{options};
  const auto limit = daily("a", 10, OnFailure::deny);
  EXPECT_EQ(node.admitted(limit, 5), 5);
  crash_keeping_data(node);
  server.start();
  ASSERT_TRUE(node.recovers());
  EXPECT_EQ(node.admitted(limit, 10), 5);
}

TEST_F(Outage, EachLimitFollowsItsOwnSetting) {
  WholeNode node{options};
  crash_keeping_data(node);
  const auto local = daily("local", 3);
  const auto allow = daily("allow", 1, OnFailure::allow);
  const auto deny = daily("deny", 100, OnFailure::deny);
  auto shadow = daily("shadow", 100, OnFailure::deny);
  shadow.shadow = true;

  EXPECT_EQ(node.admitted(allow, 5), 5);
  EXPECT_EQ(node.admitted(shadow, 5), 5);
  EXPECT_TRUE(node.take(deny, "key", 0).allowed());
  EXPECT_TRUE((Asked{node, {{&local, "key"}, {&deny, "key"}}, engine::system_now()}.unavailable));
  EXPECT_EQ(node.admitted(local, 5), 3);
}

TEST_F(Outage, ANodeEnforcesItsShareOfWhatIsLeftAndKeepsItBetweenOutages) {
  std::array<WholeNode, 3> nodes{WholeNode{options}, WholeNode{options}, WholeNode{options}};
  WholeNode& node = nodes.back();
  const auto limit = daily("a", 10);
  const auto spent = daily("b", 10);
  EXPECT_EQ(node.admitted(spent, 10), 10);

  crash_keeping_data(node);
  EXPECT_EQ(node.admitted(spent, 3), 0);
  EXPECT_EQ(node.take(limit, "key", 5)->retry_after, 1s) << "it fits the whole limit, so not never";
  EXPECT_EQ(node.admitted(limit, 3), 3);
  server.start();
  ASSERT_TRUE(node.run_until([&] { return !node.peek(daily("a", 10, OnFailure::deny)).unavailable; }));
  server.kill();
  EXPECT_EQ(node.admitted(limit, 10), 1);
}

TEST_F(Outage, WhatWasAdmittedMeanwhileIsChargedAfterwards) {
  WholeNode node{options};
  const auto limit = daily("a", 100);
  Asked before = node.take(limit, "key", 30, true);
  crash_keeping_data(node);
  before.settle({10}, engine::system_now());
  node.take(limit, "key", 5);
  node.take(limit, "key", 40, true).settle({2}, engine::system_now());
  node.take(limit, "key", 7).settle({0}, engine::system_now());
  server.start();
  ASSERT_TRUE(node.recovers());
  EXPECT_TRUE(node.run_until([&] { return node.peek(limit)->used == Cost{17}; })) << node.peek(limit)->used;
}

TEST_F(Outage, AFrozenStoreCostsOneTimeoutAndRunsNothingLateWhenItThaws) {
  WholeNode node{impatient()};
  const auto limit = daily("a", 10, OnFailure::deny);
  ASSERT_TRUE(node.run_until([&] { return node.take(limit).allowed(); }));
  const Cost remaining = node.peek(limit)->remaining;

  server.freeze();
  const auto start = resp::Clock::now();
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(node.take(limit).unavailable);
  EXPECT_LT(resp::Clock::now() - start, 10 * 400ms);
  node.run_until([&] { return resp::Clock::now() > start + 600ms; });
  server.thaw();
  ASSERT_TRUE(node.recovers());
  EXPECT_EQ(node.peek(limit)->remaining, remaining);
}

TEST_F(Outage, AStoreThatRefusesWritesIsAFailureNotAnOpenDoor) {
  WholeNode node{options};
  server.ask({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_TRUE(node.take(daily("a", 10, OnFailure::deny)).unavailable);
  EXPECT_THAT(node.node->problem(), testing::HasSubstr("OOM"));
  server.ask({"CONFIG", "SET", "maxmemory", "0"});
  EXPECT_TRUE(node.recovers());
}

TEST(Login, UsesTheUserPasswordAndDatabaseOfTheUrl) {
  Server server;
  // No more than the documented rights.
  server.ask({"ACL", "SETUSER", "limiter", "on", ">p@ss", "~test*", "+@all", "-@dangerous"});
  redis::Options options = options_for(server);
  options.url = "redis://limiter:p%40ss@" + server.url().substr(8) + "/3";
  WholeNode node{options};
  EXPECT_EQ(node.admitted(daily("a", 2, OnFailure::deny), 5), 2);
  EXPECT_THAT(server.ask({"INFO", "keyspace"}).text,
              testing::AllOf(testing::HasSubstr("db3:"), testing::Not(testing::HasSubstr("db0:"))));
}

TEST(Login, AWrongPasswordIsNamedButNotRepeated) {
  const Server server{{"--requirepass", "right"}};
  redis::Options options = options_for(server);
  options.password = "hunter2";
  WholeNode node{options};
  EXPECT_TRUE(node.take(daily("a", 2, OnFailure::deny)).unavailable);
  EXPECT_THAT(node.node->problem(),
              testing::AllOf(testing::HasSubstr("WRONGPASS"), testing::Not(testing::HasSubstr("hunter2"))));
}

TEST(Login, AServerThatRepeatsThePasswordIsNotQuoted) {
  const Server server{{"--rename-command", "AUTH", "HIDDEN"}};
  redis::Options options = options_for(server);
  options.password = "hunter2";
  const WholeNode node{options};
  EXPECT_THAT(node.node->problem(), testing::AllOf(testing::HasSubstr("unknown command"),
                                                   testing::Not(testing::HasSubstr("hunter2"))));
}

TEST(SeveralUrls, OfUnrelatedServersAreNotTakenForOneStore) {
  const Server other;
  redis::Options options = options_for(Server::shared());
  options.other_urls = {other.url()};
  WholeNode node{options};
  EXPECT_TRUE(node.take(daily("a", 2, OnFailure::deny)).unavailable);
  EXPECT_THAT(node.node->problem(), testing::HasSubstr("not part of a Cluster"));
}

TEST(SeveralUrls, FindAClusterPastANodeThatIsDown) {
  Server gone;
  gone.kill();
  redis::Options options = options_for(gone);
  options.other_urls = {Server::shared_cluster().url()};
  WholeNode node{options};
  ASSERT_TRUE(node.recovers());
  EXPECT_EQ(node.admitted(daily("a", 2, OnFailure::deny), 5), 2);
}

TEST(Options, AreCheckedWithoutRepeatingASecret) {
  for (const redis::Options& options : std::vector<redis::Options>{
           {.url = "http://:secret@host"},
           {.url = "redis://:secret@"},
           {.url = "redis://:secret@host:99999"},
           {.url = "redis://:sec ret#@host"},
           {.url = "redis://host/secret"},
           {.url = "redis://host", .other_urls = {"rediss://other"}},
           {.url = "redis://host", .ca_file = "ca.pem"},
           {.url = "redis://host", .sentinel_password = "secret"},
           {.url = "redis://host", .prefix = "{app}"},
           {.url = "redis://host", .timeout = 0ms},
       }) {
    EXPECT_THAT([&] { redis::settings_of(options); },
                testing::ThrowsMessage<std::invalid_argument>(testing::Not(testing::HasSubstr("secret"))))
        << options.url;
  }
}

TEST(Options, FillInWhatAUrlLeavesOut) {
  const resp::Target target =
      redis::settings_of({.url = "VALKEYS://secret@[::1]", .sentinel = "main"}).target;
  EXPECT_EQ(target.seeds.at(0).to_string(), "[::1]:26379");
  EXPECT_TRUE(target.tls);
  EXPECT_EQ(target.login, (resp::Login{"", "secret"}));
}

}  // namespace
}  // namespace penstock::test
