#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>

#include "support/limits.hpp"

// What every store must do. Include this in one file of a test program, and instantiate `AnyStore` with
// a maker of empty stores that answer at once and take their time from `now`.
namespace penstock::test {

using namespace std::chrono_literals;
using StoreMaker = std::function<std::shared_ptr<engine::Store>()>;

class AnyStore : public testing::TestWithParam<StoreMaker> {
 protected:
  using Cost = core::Cost;

  Asked ask(std::vector<engine::Charge> charges, engine::Intent intent = engine::Intent::charge) {
    return {*store, std::move(charges), now, intent};
  }
  Asked take(const engine::Limit& limit, std::int64_t cost = 1) { return ask({{&limit, "key", Cost{cost}}}); }
  Asked hold(const engine::Limit& limit, std::int64_t cost) {
    return ask({{&limit, "key", Cost{cost}, true}});
  }
  Asked peek(const engine::Limit& limit) { return ask({{&limit, "key"}}, engine::Intent::peek); }

  int admitted(const std::vector<engine::Charge>& charges, int requests) {
    int count = 0;
    for (int i = 0; i < requests; ++i) count += ask(charges).allowed() ? 1 : 0;
    return count;
  }
  int admitted(const engine::Limit& limit, int requests) { return admitted({{&limit, "key"}}, requests); }

  void pass(core::Micros span) { now = now + span; }

  static constexpr std::array timed_algorithms{Algorithm::token_bucket, Algorithm::leaky_bucket,
                                               Algorithm::sliding_log, Algorithm::sliding_counter,
                                               Algorithm::fixed_window};
  std::shared_ptr<engine::Store> store = GetParam()();
  core::Instant now = a_monday;
};

TEST_P(AnyStore, PartsOfATokenCarryOver) {
  const auto limit = make_limit("a", Algorithm::token_bucket, "10/30s");
  int count = 0;
  for (int second = 0; second < 60; ++second, pass(1s)) count += admitted(limit, 1);
  EXPECT_EQ(count, 29);
}

TEST_P(AnyStore, ALongPauseOverflowsNothing) {
  const auto limit = make_limit("a", Algorithm::token_bucket, "1000000/s");
  for (const core::Micros pause : {core::Micros{}, core::Micros{12h}, core::Micros{std::chrono::years{10}}}) {
    pass(pause);
    EXPECT_EQ(take(limit)->remaining, Cost{999'999});
  }
}

TEST_P(AnyStore, RateZeroNeverRefills) {
  const auto limit = make_limit("a", Algorithm::token_bucket, "0/s", 1);
  EXPECT_EQ(admitted(limit, 5), 1);
  pass(24h);
  EXPECT_EQ(admitted(limit, 5), 0);
  EXPECT_EQ(take(limit)->retry_after, core::never);
}

TEST_P(AnyStore, ZeroNeverMeansUnlimited) {
  for (const Algorithm algorithm : timed_algorithms) {
    EXPECT_EQ(take(make_limit("a", algorithm, "0/day"))->retry_after, core::never) << name_of(algorithm);
  }
  EXPECT_EQ(take(make_limit("a", Algorithm::concurrency, "", 0))->retry_after, core::never);
}

TEST_P(AnyStore, ACostThatCanNeverFitHasNoRetryTimeAndNoCharge) {
  for (const Algorithm algorithm : timed_algorithms) {
    const auto limit = make_limit("a", algorithm, "3/2s");
    EXPECT_EQ(take(limit, 4)->retry_after, core::never) << name_of(algorithm);
    EXPECT_EQ(take(limit, std::numeric_limits<std::int64_t>::max())->retry_after, core::never);
    EXPECT_TRUE(take(limit, 3).allowed()) << name_of(algorithm);
  }
}

TEST_P(AnyStore, ALogCountsEveryRequestOfOneInstant) {
  EXPECT_EQ(admitted(make_limit("a", Algorithm::sliding_log, "10/min"), 50), 10);
}

TEST_P(AnyStore, TheRetryTimeIsTheShortestThatWorks) {
  const auto limit = make_limit("a", Algorithm::token_bucket, "1/2s");
  take(limit);
  pass(500ms);
  EXPECT_EQ(take(limit)->retry_after, 1500ms);
  pass(1500ms - 1us);
  EXPECT_EQ(take(limit)->retry_after, 1us);
  pass(1us);
  EXPECT_TRUE(take(limit).allowed());
}

TEST_P(AnyStore, ACounterAdmitsExactlyWhatItSaysRemains) {
  const auto limit = make_limit("a", Algorithm::sliding_counter, "100/min");
  admitted(limit, 60);
  pass(75s);
  admitted(limit, 9);
  EXPECT_EQ(take(limit)->remaining, Cost{45});
  EXPECT_EQ(admitted(limit, 100), 45);
}

TEST_P(AnyStore, TheLongestWaitNamesARefusal) {
  const auto minute = make_limit("minute", Algorithm::fixed_window, "60/min");
  const auto hour = make_limit("hour", Algorithm::fixed_window, "4/h");
  pass(10min);
  admitted({{&minute, "key"}, {&hour, "key"}}, 4);
  for (int both_empty = 0; both_empty < 2; ++both_empty) {
    const Asked asked = ask({{&minute, "key"}, {&hour, "key"}});
    EXPECT_EQ(asked.verdict().deciding, 1U);
    EXPECT_EQ(asked.verdict().retry_after, 3000s);
    EXPECT_EQ(asked->remaining, Cost{both_empty == 0 ? 56 : 0});
    admitted(minute, 56);
  }
}

TEST_P(AnyStore, ARefusalCostsNothingInEitherOrder) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::sliding_log, Algorithm::fixed_window}) {
    for (const bool site_first : {false, true}) {
      const auto user = make_limit(site_first ? "user1" : "user2", algorithm, "5/min");
      const auto site = make_limit(site_first ? "site1" : "site2", algorithm, "100/min");
      for (const char* name : {"A", "B"}) {
        std::vector<engine::Charge> charges{{&user, name}, {&site, "key"}};
        if (site_first) std::swap(charges[0], charges[1]);
        EXPECT_EQ(admitted(charges, 40), 5);
      }
      EXPECT_EQ(peek(site)->remaining, Cost{90});
    }
  }
}

TEST_P(AnyStore, ARequestRefusedASlotIsNotCharged) {
  const auto rate = make_limit("rate", Algorithm::token_bucket, "2/min");
  const auto slots = make_limit("slots", Algorithm::concurrency, "", 1);
  const std::vector<engine::Charge> charges{{&rate, "key"}, {&slots, "key"}};
  Asked first = ask(charges);
  EXPECT_TRUE(first.allowed());
  EXPECT_FALSE(ask(charges).allowed());
  first.settle({1, 0}, now);
  EXPECT_TRUE(ask(charges).allowed());
}

TEST_P(AnyStore, TwoConcurrencyLimitsBothEndEmpty) {
  const auto five = make_limit("five", Algorithm::concurrency, "", 5);
  const auto two = make_limit("two", Algorithm::concurrency, "", 2);
  for (int call = 0; call < 100; ++call) {
    Asked asked = ask({{&five, "key"}, {&two, "key"}});
    ASSERT_TRUE(asked.allowed());
    asked.settle({0, 0}, now);
  }
  EXPECT_EQ(peek(five)->used, Cost{0});
  EXPECT_EQ(peek(two)->used, Cost{0});
}

TEST_P(AnyStore, ALimitIsOneAllowanceUnderItsNameWhateverItsSize) {
  for (const Algorithm algorithm : timed_algorithms) {
    EXPECT_EQ(admitted(make_limit("a", algorithm, "10/min"), 20), 10);
    EXPECT_EQ(admitted(make_limit("a", algorithm, "10/min"), 20), 0);
    EXPECT_EQ(admitted(make_limit("a", algorithm, "15/min"), 20), 5);
    EXPECT_EQ(admitted(make_limit("b", algorithm, "10/min"), 20), 10);
  }
}

TEST_P(AnyStore, ALeakyBucketTakesBackOnlyTheLastTurn) {
  const auto limit = make_limit("a", Algorithm::leaky_bucket, "1/10s", 4);
  EXPECT_EQ(take(limit)->delay, 0s);
  Asked second = take(limit);
  pass(1s);
  second.settle({0}, now);
  pass(1s);
  Asked third = take(limit);
  EXPECT_EQ(third->delay, 8s);
  EXPECT_EQ(take(limit)->delay, 18s);
  third.settle({0}, now);
  EXPECT_EQ(take(limit)->delay, 28s);
}

TEST_P(AnyStore, ASettlementReplacesTheHold) {
  for (const Algorithm algorithm : timed_algorithms) {
    SCOPED_TRACE(name_of(algorithm));
    const auto limit = make_limit("a", algorithm, "1000/min");
    Asked small = hold(limit, 800);
    EXPECT_EQ(peek(limit)->held, Cost{800});
    small.settle({100}, now);
    EXPECT_EQ(peek(limit)->remaining, Cost{900});
    EXPECT_EQ(peek(limit)->held, Cost{0});

    hold(limit, 100).settle({1400}, now);
    EXPECT_EQ(peek(limit)->used, Cost{1500});
    EXPECT_FALSE(take(limit).allowed());
    EXPECT_TRUE(take(limit, 0).allowed());
  }
}

TEST_P(AnyStore, ASettlementBelowZeroRefundsEarlierCostsAndNoMore) {
  for (const Algorithm algorithm : timed_algorithms) {
    SCOPED_TRACE(name_of(algorithm));
    const auto limit = make_limit("a", algorithm, "10/min");
    for (int i = 0; i < 3; ++i, pass(1ms)) take(limit, 3);
    hold(limit, 0).settle({-4}, now);
    EXPECT_EQ(peek(limit)->remaining, Cost{5});
    hold(limit, 0).settle({-100}, now);
    EXPECT_EQ(admitted(limit, 20), 10);
  }
}

TEST_P(AnyStore, ALateRefundFreesNothingThatOthersHaveTaken) {
  for (const Algorithm algorithm : timed_algorithms) {
    const auto limit = make_limit("a", algorithm, "1000/min");
    Asked slow = hold(limit, 1000);
    pass(2min);
    EXPECT_TRUE(take(limit, 1000).allowed());
    slow.settle({0}, now);
    EXPECT_FALSE(take(limit).allowed()) << name_of(algorithm);
  }
}

TEST_P(AnyStore, ACounterSettlesInTheWindowWhereItHeld) {
  const auto limit = make_limit("a", Algorithm::sliding_counter, "100/min");
  Asked held = hold(limit, 80);
  pass(90s);
  held.settle({20}, now);
  EXPECT_EQ(peek(limit)->remaining, Cost{90});
}

TEST_P(AnyStore, AnOverdrawingLimitAdmitsWhileAnythingIsLeft) {
  auto limit = make_limit("a", Algorithm::fixed_window, "100/day");
  limit.overdraws = true;
  EXPECT_TRUE(take(limit, 99).allowed());
  EXPECT_EQ(take(limit, 500)->used, Cost{599});
  EXPECT_FALSE(take(limit).allowed());
}

TEST_P(AnyStore, AHoldIsAdmittedIfAllButItsOverdraftFits) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::sliding_log, Algorithm::fixed_window}) {
    const auto limit = make_limit("a", algorithm, "100/day");
    take(limit, 90);
    const auto call = [&](std::int64_t likely) {
      return ask({{.limit = &limit,
                   .key = "key",
                   .cost = Cost{500},
                   .hold = true,
                   .overdraft = Cost{500 - likely}}});
    };
    EXPECT_FALSE(call(11).allowed());
    Asked first = call(10);
    EXPECT_EQ(first->held, Cost{500});
    EXPECT_FALSE(call(1).allowed());
    first.settle({4}, now);
    EXPECT_EQ(peek(limit)->used, Cost{94}) << name_of(algorithm);
  }
}

TEST_P(AnyStore, AnExcessIsCarriedIntoTheNextWindowOnly) {
  auto limit = make_limit("a", Algorithm::fixed_window, "100/day");
  limit.rule.carries_excess = true;
  hold(limit, 100).settle({130}, now);
  EXPECT_EQ(take(limit, 70)->retry_after, 24h);
  EXPECT_EQ(take(limit, 71)->retry_after, 48h);
  pass(24h);
  EXPECT_EQ(peek(limit)->used, Cost{30});
  pass(24h);
  EXPECT_EQ(peek(limit)->used, Cost{0});
}

TEST_P(AnyStore, AHoldThatSpansTwoWindowsCarriesOnlyItsTrueExcess) {
  auto limit = make_limit("a", Algorithm::fixed_window, "100/day");
  limit.rule.carries_excess = true;
  take(limit, 90);
  pass(24h - 1min);
  Asked call = ask({{.limit = &limit, .key = "key", .cost = Cost{60}, .hold = true, .overdraft = Cost{55}}});
  pass(2min);
  take(limit, 7);
  call.settle({12}, now);
  EXPECT_EQ(peek(limit)->used, Cost{2 + 7});
}

TEST_P(AnyStore, AnExcessThatAGrantCoveredIsNotCarried) {
  for (const auto& [granted, carried] : {std::pair{20, 10}, {30, 0}, {50, 0}}) {
    auto limit = make_limit(std::to_string(granted), Algorithm::fixed_window, "100/day");
    limit.rule.carries_excess = true;
    hold(limit, 100).settle({130}, now);
    limit.rule.lapsed_grant = {Cost{granted}, core::window_end(limit.rule, now.wall)};
    pass(24h);
    EXPECT_EQ(peek(limit)->used, Cost{carried});
    hold(limit, 1).settle({125 - carried}, now);
    pass(24h);
    EXPECT_EQ(peek(limit)->used, Cost{25});
  }
}

TEST_P(AnyStore, LoweringALimitMakesNoDebtForTheNextWindow) {
  take(make_limit("a", Algorithm::fixed_window, "100/day"), 90);
  auto lowered = make_limit("a", Algorithm::fixed_window, "25/day");
  lowered.rule.carries_excess = true;
  EXPECT_FALSE(take(lowered).allowed());
  pass(24h);
  EXPECT_EQ(peek(lowered)->used, Cost{0});
}

TEST_P(AnyStore, AShadowCountsAsIfLiveButRefusesNothing) {
  auto shadow = make_limit("shadow", Algorithm::sliding_log, "2/min");
  shadow.shadow = true;
  const auto live = make_limit("live", Algorithm::token_bucket, "5/min");
  EXPECT_EQ(admitted({{&shadow, "key"}, {&live, "key"}}, 9), 5);
  EXPECT_FALSE(peek(shadow)->allowed);
  EXPECT_EQ(peek(shadow)->used, Cost{2});
}

TEST_P(AnyStore, APeekTakesNothingAndAResetForgets) {
  for (const Algorithm algorithm : timed_algorithms) {
    const auto limit = make_limit("a", algorithm, "3/min");
    EXPECT_EQ(peek(limit)->remaining, Cost{3});
    EXPECT_EQ(admitted(limit, 5), 3);
    ask({{&limit, "key"}}, engine::Intent::reset);
    EXPECT_EQ(admitted(limit, 5), 3) << name_of(algorithm);
  }
}

TEST_P(AnyStore, AHoldThatSettlesAfterItsLimitSlowedRefillsNothing) {
  for (const Algorithm algorithm : timed_algorithms) {
    for (const std::int64_t final_cost : {1, 4, 7}) {
      SCOPED_TRACE(std::string{name_of(algorithm)} + " " + std::to_string(final_cost));
      const auto fast = make_limit(std::to_string(final_cost), algorithm, "10/s");
      const auto slow = make_limit(std::to_string(final_cost), algorithm, "10/24h");
      take(fast, 2);
      Asked held = hold(fast, 4);
      pass(5s);
      held.settle({final_cost}, now);
      EXPECT_EQ(peek(slow)->used, Cost{2 + final_cost});
    }
  }
}

TEST_P(AnyStore, AHoldFromBeforeASlowdownLeavesWhatWasChargedSince) {
  for (const Algorithm algorithm : timed_algorithms) {
    SCOPED_TRACE(name_of(algorithm));
    const auto fast = make_limit("a", algorithm, "10/s");
    const auto slow = make_limit("a", algorithm, "10/24h");
    Asked first = hold(fast, 1);
    Asked second = hold(fast, 1);
    pass(5s);
    EXPECT_EQ(admitted(slow, 6), 6);
    pass(5s);
    first.settle({1}, now);
    pass(5s);
    second.settle({2}, now);
    EXPECT_EQ(admitted(slow, 10), 1);
  }
}

TEST_P(AnyStore, AChargeThatIsCancelledAfterItsLimitSlowedGivesBackOnlyItself) {
  for (const Algorithm algorithm : timed_algorithms) {
    const auto fast = make_limit("a", algorithm, "10/s");
    take(fast, 6);
    Asked cancelled = take(fast, 3);
    pass(5s);
    cancelled.settle({0}, now);
    EXPECT_EQ(peek(make_limit("a", algorithm, "10/24h"))->used, Cost{6}) << name_of(algorithm);
  }
}

TEST_P(AnyStore, AHoldFromBeforeASpeedUpRefundsNothingThatOthersHaveUsedSince) {
  for (const Algorithm algorithm : timed_algorithms) {
    SCOPED_TRACE(name_of(algorithm));
    const auto slow = make_limit("a", algorithm, "10/24h");
    const auto fast = make_limit("a", algorithm, "10/s");
    Asked held = hold(slow, 8);
    take(fast, 0);
    pass(5s);
    EXPECT_EQ(admitted(fast, 20), 10);
    held.settle({0}, now);
    EXPECT_EQ(admitted(fast, 20), 0);
    pass(2s);
    EXPECT_EQ(admitted(fast, 20), 10);
  }
}

TEST_P(AnyStore, AClockStepGainsOneAllowanceAtMostAndLocksNoOneOut) {
  for (const core::Micros step : {-1h, 1h}) {
    for (const Algorithm algorithm : timed_algorithms) {
      SCOPED_TRACE(std::string{name_of(algorithm)} + " " + std::to_string(step.count()));
      const auto limit = make_limit(step < 0s ? "back" : "forward", algorithm, "10/s");
      admitted(limit, 10);
      now.wall += step;
      EXPECT_LE(admitted(limit, 20), step < 0s ? 0 : 10);
      pass(algorithm == Algorithm::sliding_counter ? 2s : 1s);
      EXPECT_EQ(admitted(limit, 20), 10);
    }
  }
}

}  // namespace penstock::test
