#include <gtest/gtest.h>

#include <chrono>

#include "upstream/adaptive/adaptive_limit.hpp"
#include "upstream/adaptive/queue_timeout.hpp"

namespace penstock::upstream {
namespace {

using namespace std::chrono_literals;
using Outcome = AdaptiveLimit::Outcome;

/// Keeps up to 50 requests in flight, and ends one every 10 ms.
void respond_often(AdaptiveLimit& limit, core::Micros& now, core::Micros latency, Outcome outcome) {
  for (int i = 0; i < 3000; ++i) {
    while (limit.has_room() && limit.in_flight() < 50) limit.on_acquire();
    now += 10ms;
    limit.on_response(now, latency, outcome);
    limit.on_release(true);
  }
}

TEST(AdaptiveLimit, DoesNotLimitASteadyServerEvenIfItTakesNoTime) {
  for (const core::Micros latency : {0ms, 500ms}) {
    AdaptiveLimit limit;
    core::Micros now{};
    respond_often(limit, now, latency, Outcome::served);
    EXPECT_EQ(limit.limit(), AdaptiveLimit::unlimited);
  }
}

TEST(AdaptiveLimit, GivesAFailingServerOneRequestAtATimeUntilItRecovers) {
  for (const Outcome failure : {Outcome::refused, Outcome::timed_out}) {
    AdaptiveLimit limit;
    core::Micros now{};
    respond_often(limit, now, 40ms, Outcome::served);
    respond_often(limit, now, 1s, failure);
    EXPECT_EQ(limit.limit(), 1);
    respond_often(limit, now, 40ms, Outcome::served);
    EXPECT_GE(limit.limit(), 50);
  }
}

TEST(AdaptiveLimit, CountsASlotUntilItIsReleasedWithOrWithoutAResponse) {
  AdaptiveLimit limit;
  limit.on_acquire();
  limit.on_acquire();
  limit.on_response(1s, 1s, Outcome::served);
  EXPECT_EQ(limit.in_flight(), 2);
  limit.on_release(false);
  limit.on_release(true);
  EXPECT_EQ(limit.in_flight(), 0);
}

TEST(QueueTimeout, IsLongForABurstAndShortOnceARequestWasShed) {
  QueueTimeout queue;
  queue.on_release(10s, 40ms);
  EXPECT_EQ(queue.timeout(10s, 16), 1s);
  queue.on_shed(10s);
  EXPECT_EQ(queue.timeout(10s, 16), 100ms);
  EXPECT_EQ(queue.timeout(12s, 16), 200ms);
  EXPECT_EQ(queue.timeout(60s, 16), 1s);
}

TEST(QueueTimeout, LetsSeveralSlotsComeFreeAtASlowNarrowService) {
  QueueTimeout queue;
  queue.on_release(10s, 3s);
  queue.on_shed(10s);
  EXPECT_EQ(queue.timeout(10s, 2), 12s);
}

TEST(QueueTimeout, DoesNotTakeABacklogInTheServerForSlotsThatSeldomComeFree) {
  QueueTimeout queue;
  core::Micros now{};
  for (int i = 0; i < 1000; ++i) queue.on_release(now += 20ms, 300ms);
  queue.on_shed(now);
  EXPECT_LT(queue.timeout(now, 4), 170ms);  // Eight releases. Eight holds on four slots would be 600 ms.
}

}  // namespace
}  // namespace penstock::upstream
