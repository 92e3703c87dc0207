#include "server/service/holds.hpp"

#include <gtest/gtest.h>

#include <string>
#include <thread>

#include "server/service/checks.hpp"
#include "service_harness.hpp"

namespace penstock::service {
namespace {

class HoldsOfTwoWorkers : public testing::Test {
 protected:
  static Costs costing(double amount) {
    Costs costs;
    costs.set_all(Costs::Amount::of(amount));
    return costs;
  }

  std::unique_ptr<PendingCheck> ask(double cost) {
    const std::array<std::string_view, 1> names{"tokens"};
    const auto charges = match_for(harness.context, {.limits = names, .key = "a"}, costing(cost)).charges;
    charges.front().hold = true;
    return harness.context.acquire(charges, {});
  }

  std::optional<std::string> hold(double cost) {
    auto pending = ask(cost);
    auto id = owner.keep(pending, std::chrono::hours{1});
    if (!id) pending->permit.cancel();
    return id;
  }

  std::int64_t remaining() { return ask(0)->permit.verdict().outcomes.front().remaining.count(); }

  /// Settles from the other worker, while the owner's loop runs on a thread of its own.
  int settle(const std::string& id, double cost) {
    int status = 0;
    std::thread owners_thread{[this] {
      harness.engine.adopt_thread();
      owners_loop.run();
    }};
    other.settle(id, costing(cost), [&](const Holds::Result& result) {
      status = result.status;
      others_loop.stop();
    });
    others_loop.run();
    owners_loop.post([this] { owners_loop.stop(); });
    owners_thread.join();
    harness.engine.adopt_thread();
    return status;
  }

  ServiceHarness harness{"limits: {tokens: {rate: 1000/day, unit: tokens}}"};
  HoldDirectory directory{2};
  net::Loop owners_loop;
  net::Loop others_loop;
  Holds owner{owners_loop, directory};
  Holds other{others_loop, directory};
};

TEST_F(HoldsOfTwoWorkers, AHoldIsSettledOnceFromAnyWorker) {
  const std::string id = *hold(800);
  EXPECT_EQ(remaining(), 200);
  EXPECT_EQ(settle(id, 100), 204);
  EXPECT_EQ(settle(id, 0), 404);
  EXPECT_EQ(remaining(), 900);
}

TEST_F(HoldsOfTwoWorkers, ASenselessCostLeavesTheHoldOpen) {
  const std::string id = *hold(800);
  EXPECT_EQ(settle(id, 0.5), 400);
  EXPECT_EQ(settle(id, 0), 204);
  EXPECT_EQ(remaining(), 1000);
}

TEST_F(HoldsOfTwoWorkers, AMadeUpIdFindsNothing) {
  const std::string id = *hold(800);
  for (const std::string& guess : {id + "0", "1" + id.substr(1), "7" + id.substr(1), std::string{"-"}}) {
    EXPECT_EQ(settle(guess, 0), 404) << guess;
  }
  EXPECT_EQ(remaining(), 200);
}

TEST_F(HoldsOfTwoWorkers, OnlySoManyAreOpenAtOnce) {
  const std::string first = *hold(1);
  ASSERT_TRUE(hold(1));
  EXPECT_FALSE(hold(1));
  settle(first, 1);
  EXPECT_TRUE(hold(1));
  EXPECT_EQ(remaining(), 997);
}

TEST_F(HoldsOfTwoWorkers, ASettlementIsReportedOnlyOnceTheStoreHasIt) {
  const std::string id = *hold(800);
  harness.completes_later = true;
  bool stored = false;
  owner.settle(id, costing(1), [&](const Holds::Result& result) {
    EXPECT_EQ(result.status, 204);
    EXPECT_TRUE(stored);
    owners_loop.stop();
  });
  owners_loop.post([&] {
    owners_loop.post([&] {
      stored = true;
      harness.complete_newest();
    });
  });
  owners_loop.run();
  EXPECT_TRUE(harness.engine.idle());
}

}  // namespace
}  // namespace penstock::service
