#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/calendar/dates.hpp"
#include "base/calendar/time_zone.hpp"
#include "limits/engine/memory_store.hpp"
#include "stores.hpp"

namespace penstock::test {
namespace {

using testing::ElementsAre;

core::Micros midnight_of(std::string_view day) {
  return calendar::read_day(day).time_since_epoch();
}

/// One request a month, in memory or, if the parameter is true, on Redis.
class BillingDay : public testing::TestWithParam<bool> {
 protected:
  BillingDay() {
    if (GetParam()) {
      store_ = std::make_unique<ScriptStore>(options_for(Server::shared()));
    } else {
      store_ = std::make_unique<engine::MemoryStore>();
    }
  }

  void bill_on(core::BillingDays days, std::string_view zone = {}) {
    limit_.rule.billing = std::make_shared<const core::BillingDays>(std::move(days));
    if (!zone.empty()) limit_.rule.calendar = calendar::time_zone(zone);
  }

  Asked take_at(core::Micros wall) { return {*store_, {{&limit_, "key"}}, {wall, wall}}; }

  /// Uses up each window at its start, and finds it still used up in its last microsecond.
  std::vector<std::string> window_ends(std::string_view from, int count) {
    std::vector<std::string> ends;
    for (core::Micros wall = midnight_of(from); count > 0; --count) {
      const Asked first = take_at(wall);
      EXPECT_TRUE(first.allowed()) << calendar::time_text(wall);
      wall += first->reset_after;
      EXPECT_FALSE(take_at(wall - 1us).allowed()) << calendar::time_text(wall);
      ends.push_back(calendar::time_text(wall).substr(0, 13));
    }
    return ends;
  }

 private:
  std::unique_ptr<engine::Store> store_;
  engine::Limit limit_ = make_limit("monthly", Algorithm::fixed_window, "1/month");
};

TEST_P(BillingDay, Day31IsTheLastDayOfAShorterMonth) {
  bill_on({.day = 31});
  EXPECT_THAT(window_ends("2026-12-30", 5), ElementsAre("2026-12-31T00", "2027-01-31T00", "2027-02-28T00",
                                                        "2027-03-31T00", "2027-04-30T00"));
}

TEST_P(BillingDay, FebruaryHas29DaysInALeapYearAndNotIn2100) {
  bill_on({.day = 30});
  EXPECT_THAT(window_ends("2028-01-30", 2), ElementsAre("2028-02-29T00", "2028-03-30T00"));
  EXPECT_THAT(window_ends("2100-01-30", 2), ElementsAre("2100-02-28T00", "2100-03-30T00"));
}

TEST_P(BillingDay, StartsAtLocalMidnightAcrossAChangeOfClocks) {
  // Berlin's clocks go forward on 28 March 2027, and back on 31 October, two hours into that window.
  bill_on({.day = 31}, "Europe/Berlin");
  EXPECT_THAT(window_ends("2027-02-01", 2), ElementsAre("2027-02-27T23", "2027-03-30T22"));
  EXPECT_THAT(window_ends("2027-10-01", 2), ElementsAre("2027-10-30T22", "2027-11-29T23"));
}

TEST_P(BillingDay, StartsAtOneOClockWhereTheClocksSkipMidnight) {
  bill_on({.day = 4}, "America/Sao_Paulo");
  EXPECT_THAT(window_ends("2018-10-10", 2), ElementsAre("2018-11-04T03", "2018-12-04T02"));
}

TEST_P(BillingDay, AChangeTakesEffectWhenThePresentWindowEnds) {
  ASSERT_TRUE(take_at(midnight_of("2027-01-05")).allowed());
  bill_on({.day = 17, .earlier = {{1, midnight_of("2027-01-10")}}});
  EXPECT_EQ(take_at(midnight_of("2027-01-18"))->retry_after, std::chrono::days{14});
  EXPECT_THAT(window_ends("2027-02-01", 2), ElementsAre("2027-02-17T00", "2027-03-17T00"));
}

TEST_P(BillingDay, OfTwoChangesInOneWindowOnlyTheLastCounts) {
  bill_on({.day = 20, .earlier = {{1, midnight_of("2027-01-10")}, {17, midnight_of("2027-01-12")}}});
  EXPECT_THAT(window_ends("2027-01-13", 3), ElementsAre("2027-02-01T00", "2027-02-20T00", "2027-03-20T00"));
}

TEST_P(BillingDay, AChangeInTheShortWindowAfterAChangeBringsBackNoOldCosts) {
  ASSERT_TRUE(take_at(midnight_of("2027-01-31")).allowed());
  bill_on({.day = 25, .earlier = {{1, midnight_of("2027-01-10")}, {17, midnight_of("2027-02-05")}}});
  EXPECT_THAT(window_ends("2027-02-06", 3), ElementsAre("2027-02-17T00", "2027-02-25T00", "2027-03-25T00"));
}

INSTANTIATE_TEST_SUITE_P(InMemoryAndOnRedis, BillingDay, testing::Bool());

}  // namespace
}  // namespace penstock::test
