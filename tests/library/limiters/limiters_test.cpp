#include <gmock/gmock.h>

#include <atomic>
#include <penstock/penstock.hpp>
#include <thread>

#include "limits/engine/memory_store.hpp"

namespace penstock {
namespace {

using namespace std::chrono_literals;

auto fails_with(const char* cause) {
  return testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(cause));
}

template <class Work>
void on_four_threads(Work work) {
  const std::array threads{std::jthread{work}, std::jthread{work}, std::jthread{work}, std::jthread{work}};
}

TEST(Limiters, AcquireSleepsExactlyAsLongAsItMust) {
  ManualClock clock;
  TokenBucket bucket{{.rate = {2, 1s}, .capacity = 1, .clock = &clock}};
  EXPECT_TRUE(bucket.acquire());
  EXPECT_FALSE(bucket.acquire(499ms));
  EXPECT_EQ(clock.now().steady, 0s);
  EXPECT_TRUE(bucket.acquire(500ms));
  EXPECT_EQ(clock.now().steady, 500ms);
  EXPECT_EQ(bucket.acquire(Deadline::forever(), 2).retry_after, std::nullopt);
}

TEST(Limiters, ALeakyBucketsAcquireSpacesCallers) {
  ManualClock clock;
  Keyed<LeakyBucket> buckets{{.rate = "4/s", .capacity = 2, .clock = &clock}};
  for (int call = 0; call < 5; ++call) {
    EXPECT_TRUE(buckets.acquire("key", 1s));
    EXPECT_EQ(clock.now().steady, call * 250ms);
  }
}

TEST(Limiters, ADeadlineMayBeATimePoint) {
  EXPECT_EQ(Deadline{std::chrono::steady_clock::now() - 1s}.wait(), 0s);
  EXPECT_GT(Deadline{std::chrono::system_clock::now() + 1h}.wait(), 59min);
  EXPECT_EQ(Deadline{std::chrono::steady_clock::time_point::max()}.wait(), Deadline::forever().wait());
}

TEST(Limiters, PeekTakesNothing) {
  ManualClock clock;
  FixedWindow window{{.rate = "2/min", .clock = &clock}};
  EXPECT_EQ(window.peek(2).remaining, 2);
  EXPECT_TRUE(window.try_acquire(2));
  EXPECT_EQ(window.peek().retry_after, 1min);
  clock.set_wall(WallTime{1min});
  EXPECT_TRUE(window.peek());
}

TEST(Limiters, AHoldIsSettledRefundedOrKept) {
  ManualClock clock;
  SlidingLog log{{.rate = "100/min", .clock = &clock}};
  log.hold(50).settle(10);
  log.hold(50).refund();
  EXPECT_TRUE(log.hold(5));
  EXPECT_EQ(log.used(), 15);
}

TEST(Limiters, ASlotGoesBackWithItsPermitEvenAfterTheLimiter) {
  Permit kept;
  {
    Concurrency slots{{.capacity = 1}};
    EXPECT_TRUE(slots.try_acquire());
    kept = slots.try_acquire();
    EXPECT_TRUE(kept);
    EXPECT_FALSE(slots.try_acquire().allowed);
  }
  kept = {};
}

TEST(Limiters, BadInputNamesItsCauseAndChangesNothing) {
  EXPECT_THAT([] { TokenBucket({.rate = "fast"}); }, fails_with("'fast' is not a rate"));
  EXPECT_THAT([] { Limiter({.limits = {{.name = "a"}}}); },
              fails_with("limit 'a': token_bucket needs a rate"));
  EXPECT_THAT([] { Limiter({.limits = {{.name = "a", .rate = "1/s"}, {.name = "a", .rate = "2/s"}}}); },
              fails_with("two limits are named 'a'"));
  SlidingCounter counter{{.rate = "5/h"}};
  EXPECT_THAT([&] { counter.try_acquire(-1); }, fails_with("must not be negative"));
  EXPECT_EQ(counter.used(), 0);
  Limiter limiter{{.limits = {{.name = "tokens", .rate = "1/s"}}}};
  EXPECT_THAT([&] { return limiter.try_acquire("key", {{"token", 1}}); },
              fails_with("no limit named 'token'"));
}

TEST(Limiters, ALimiterChargesAllOrNothing) {
  ManualClock clock;
  Limiter limiter{{.limits = {{.name = "site", .rate = "100/min", .global = true},
                              {.name = "user", .rate = "5/min"},
                              {.name = "trial", .rate = "1/min", .shadow = true}},
                   .clock = &clock}};
  for (int i = 0; i < 200; ++i) ASSERT_EQ(limiter.try_acquire("A").allowed, i < 5);
  const Permit permit = limiter.try_acquire("B", {{"user", 5}, {"site", 5}});
  EXPECT_EQ(permit.limit, "user");
  EXPECT_EQ(permit.limits[0].remaining, 90);
  EXPECT_EQ(limiter.peek("B").retry_after, 12s);
}

TEST(Limiters, LimitersOnOneStoreShareTheirCounts) {
  const Options options{.rate = "1/day", .store = std::make_shared<engine::MemoryStore>(), .name = "reports"};
  EXPECT_TRUE(TokenBucket{options}.try_acquire());
  EXPECT_FALSE(TokenBucket{options}.try_acquire());
}

TEST(Limiters, ThreadsGetExactlyTheCapacity) {
  TokenBucket bucket{{.rate = "0/s", .capacity = 10'000}};
  std::atomic<int> admitted = 0;
  on_four_threads([&] {
    for (int i = 0; i < 5000; ++i) admitted += bucket.try_acquire() ? 1 : 0;
  });
  EXPECT_EQ(admitted, 10'000);
}

TEST(Limiters, WaitingThreadsNeverPassTheSlots) {
  Keyed<Concurrency> slots{{.capacity = 2}};
  std::atomic<int> inside = 0;
  on_four_threads([&] {
    for (int i = 0; i < 100; ++i) {
      const Permit permit = slots.acquire("key");
      ASSERT_TRUE(permit);
      EXPECT_LE(++inside, 2);
      std::this_thread::yield();
      --inside;
    }
  });
  EXPECT_EQ(slots.used("key"), 0);
}

/// Counts its readings, and wakes a test that waits for the next.
class WatchedClock : public Clock {
 public:
  Reading now() override {
    const Reading reading = time.now();
    ++readings;
    readings.notify_all();
    return reading;
  }
  void sleep_until(std::chrono::microseconds steady) override { time.sleep_until(steady); }

  ManualClock time;
  std::atomic<int> readings = 0;
};

/// Charges another limiter at each reading.
class MeteredClock : public Clock {
 public:
  Reading now() override {
    EXPECT_TRUE(meter_.try_acquire("clock").allowed);
    return {};
  }
  void sleep_until(std::chrono::microseconds /*steady*/) override {}

 private:
  Limiter meter_{{.limits = {{.name = "readings", .rate = "1000/s"}}}};
};

TEST(Limiters, AClockMayCallAnotherLimiter) {
  MeteredClock clock;
  Limiter limiter{{.limits = {{.name = "user", .rate = "1/day"}}, .clock = &clock}};
  EXPECT_TRUE(limiter.try_acquire("A").allowed);
  EXPECT_FALSE(limiter.try_acquire("A").allowed);
  EXPECT_TRUE(limiter.try_acquire("B").allowed);
}

TEST(Limiters, KeyedFreesIdleKeysWithNoFurtherCalls) {
  WatchedClock clock;
  Keyed<SlidingLog> logins{{.rate = "5/min", .clock = &clock}};
  logins.try_acquire("user-7");
  EXPECT_EQ(logins.size(), 1U);
  clock.time.advance(2min);
  // The third reading from now follows a whole sweep at the new time.
  for (int sweep = 0; sweep < 3 && logins.size() > 0; ++sweep) clock.readings.wait(clock.readings);
  EXPECT_EQ(logins.size(), 0U);
}

}  // namespace
}  // namespace penstock
