#include "store/redis/stored_holds.hpp"

#include "base/calendar/time_zone.hpp"
#include "stores.hpp"

namespace penstock::test {
namespace {

using HoldEnding = ledger::SharedHolds::Ending;

const std::string a_hold_id(32, 'a');

struct HoldNode {
  explicit HoldNode(const redis::Options& options) : store(options) {}

  /// Holds `cost`, hands the hold over, and ends the request as a permit would.
  void hold(const engine::Limit& limit, std::int64_t cost, core::Instant now = a_monday) {
    Asked asked{store, {{&limit, "key", core::Cost{cost}, true}}, now};
    std::optional<bool> adopted;
    holds.adopt(a_hold_id, asked.verdict(), 1h, nullptr, [&](bool result) { adopted = result; });
    store.run_until([&] { return adopted.has_value(); });
    EXPECT_EQ(adopted, true);
    asked.settle({cost}, now);
  }

  void begin_settling(std::int64_t cost) {
    ending.reset();
    holds.settle(
        a_hold_id, [cost](std::span<engine::Charge> charges) { charges[0].cost = core::Cost{cost}; },
        [this](HoldEnding result, const std::string& /*problem*/) { ending = result; });
  }
  HoldEnding settle(std::int64_t cost) {
    begin_settling(cost);
    store.run_until([this] { return ending.has_value(); });
    return ending.value_or(HoldEnding::store_failed);
  }
  std::int64_t used(const engine::Limit& limit, core::Instant now = a_monday) {
    return Asked {
      store, {{&limit, "key"}}, now, engine::Intent::peek
    } -> used.count();
  }

  ScriptStore store;
  redis::StoredHolds holds{store.loop, store.link, store.lua_store.holds(),
                           [this](const auto& id) { store.lua_store.holds().hand_over(id); }};
  std::optional<HoldEnding> ending;
};

TEST(StoredHolds, AnotherNodeSettlesOnceUnderEveryAlgorithm) {
  for (const Server* server : {&Server::shared(), &Server::shared_cluster()}) {
    for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::fixed_window,
                                      Algorithm::sliding_log, Algorithm::sliding_counter}) {
      const redis::Options options = options_for(*server);
      const auto limit = make_limit("a", algorithm, "100/h");
      HoldNode{options}.hold(limit, 40);
      HoldNode other{options};
      EXPECT_EQ(other.settle(7), HoldEnding::done);
      EXPECT_EQ(other.settle(0), HoldEnding::no_such_hold);
      EXPECT_EQ(other.used(limit), 7) << name_of(algorithm);
    }
  }
}

TEST(StoredHolds, ASettlementThatANodeLeftHalfDoneIsFinishedAtItsCost) {
  const redis::Options options = options_for(Server::shared());
  const auto limit = make_limit("a", Algorithm::fixed_window, "100/h");
  HoldNode node{options};
  node.hold(limit, 40);
  std::string chosen;
  redis::Packer{chosen}.number(7);
  Server::shared().ask({"SET", node.store.link.keys().hold_key(a_hold_id) + "-costs", chosen});

  EXPECT_EQ(node.settle(0), HoldEnding::no_such_hold);
  EXPECT_EQ(node.used(limit), 7);
  EXPECT_EQ(node.settle(7), HoldEnding::done);
  EXPECT_EQ(node.used(limit), 7);
  EXPECT_TRUE(Server::shared().keys(options.prefix + "*hold*").empty());
}

TEST(StoredHolds, AHoldFromBeforeLocalMidnightLeavesTheNewDayAlone) {
  const redis::Options options = options_for(Server::shared());
  auto limit = make_limit("a", Algorithm::fixed_window, "100/day");
  limit.rule.calendar = calendar::time_zone("Asia/Tokyo");
  const auto at = [](core::Micros utc) { return core::Instant{a_monday.steady + utc, a_monday.wall + utc}; };
  HoldNode{options}.hold(limit, 40, at(14h + 50min));

  HoldNode other{options};
  EXPECT_TRUE((Asked{other.store, {{&limit, "key", core::Cost{60}}}, at(15h + 10min)}.allowed()));
  EXPECT_EQ(other.settle(0), HoldEnding::done);
  EXPECT_EQ(other.used(limit, at(38h)), 60);
  EXPECT_EQ(other.used(limit, at(39h)), 0);
}

TEST(StoredHolds, AHoldThatTheStoreLostIsPutBackByItsNode) {
  const redis::Options options = options_for(Server::shared());
  const auto limit = make_limit("a", Algorithm::token_bucket, "100/h");
  HoldNode node{options};
  node.hold(limit, 40);
  for (const std::string& key : Server::shared().keys(options.prefix + "*"))
    Server::shared().ask({"DEL", key});
  EXPECT_EQ(node.settle(70), HoldEnding::done);
  EXPECT_EQ(node.used(limit), 70);
}

TEST(StoredHolds, AHoldThatAnotherNodeSettledIsNotPutBack) {
  const redis::Options options = options_for(Server::shared());
  const auto limit = make_limit("a", Algorithm::token_bucket, "100/h");
  HoldNode node{options};
  node.hold(limit, 40);
  EXPECT_EQ(HoldNode{options}.settle(7), HoldEnding::done);
  EXPECT_EQ(node.settle(70), HoldEnding::no_such_hold);
  EXPECT_EQ(node.used(limit), 7);
}

}  // namespace
}  // namespace penstock::test
