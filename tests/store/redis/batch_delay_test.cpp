#include "store/redis/batch_delay.hpp"

#include <gtest/gtest.h>

namespace penstock::redis {
namespace {

using namespace std::chrono_literals;

constexpr BatchDelay::TimePoint delay_start{1h};

TEST(BatchDelay, ALoneCallerNeverWaits) {
  EXPECT_FALSE(BatchDelay{}.should_wait(1, false, delay_start));
}

TEST(BatchDelay, ABusyLoopWaitsUntilItHasPlentyOrTheTimeIsUp) {
  BatchDelay delay;
  EXPECT_TRUE(delay.should_wait(1, true, delay_start));
  EXPECT_TRUE(delay.should_wait(20, false, delay_start + 300us));
  EXPECT_FALSE(delay.should_wait(32, false, delay_start + 400us));
  EXPECT_TRUE(delay.should_wait(1, false, delay_start + 1ms));
  EXPECT_FALSE(delay.should_wait(20, false, delay_start + 1ms + BatchDelay::longest));
}

TEST(BatchDelay, WaitsLongerForMoreWhenTheCallsGoToSeveralServers) {
  BatchDelay delay;
  EXPECT_TRUE(delay.should_wait(1, true, delay_start, 1));
  EXPECT_TRUE(delay.should_wait(40, false, delay_start + 1ms, 3));
  EXPECT_FALSE(delay.should_wait(48, false, delay_start + 1100us, 3));
  EXPECT_TRUE(delay.should_wait(1, false, delay_start + 2ms, 1));
  EXPECT_FALSE(delay.should_wait(100, false, delay_start + 6ms, 50));
}

TEST(BatchDelay, WhatIsKeptBackWaitsNoLongerThanItWouldHave) {
  BatchDelay delay;
  EXPECT_FALSE(delay.should_wait(48, true, delay_start + 1ms, 3));
  EXPECT_TRUE(delay.has_time_left());
  delay.go_on_waiting(delay_start);
  EXPECT_TRUE(delay.should_wait(24, true, delay_start + 1400us, 3));
  EXPECT_FALSE(delay.should_wait(30, true, delay_start + 1500us, 3));
  EXPECT_FALSE(delay.has_time_left());
}

TEST(BatchDelay, AFewCallersAreSeldomKeptWaiting) {
  BatchDelay delay;
  int waits = 0;
  for (auto now = delay_start; now < delay_start + 1s; now += 1ms) {
    if (!delay.should_wait(2, true, now)) continue;
    ++waits;
    EXPECT_FALSE(delay.should_wait(3, true, now + BatchDelay::longest));
  }
  EXPECT_LT(waits, 10);
}

}  // namespace
}  // namespace penstock::redis
