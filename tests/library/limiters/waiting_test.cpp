// Waits that are cancelled, that block no thread, or whose limit changes meanwhile.
#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <latch>
#include <penstock/penstock.hpp>
#include <thread>
#include <vector>

namespace penstock {
namespace {

using namespace std::chrono_literals;

/// Starts a call that takes a callback, and gives its result as a future.
template <class Result, class Start>
std::future<Result> result_of(Start start) {
  const auto promise = std::make_shared<std::promise<Result>>();
  start([promise](Result result) { promise->set_value(std::move(result)); });
  return promise->get_future();
}

template <class Limiter>
auto acquire_later(Limiter& limiter, const Deadline& deadline = Deadline::forever(), std::int64_t cost = 1) {
  return result_of<typename Limiter::Result>(
      [&](const auto& done) { limiter.acquire_async(done, deadline, cost); });
}

/// Returns once the calls made so far have had their first try, since callbacks run in order.
void let_calls_begin() {
  TokenBucket roomy{{.rate = "1/s"}};
  acquire_later(roomy).wait();
}

/// A clock that stands still, and tells when a caller has begun to wait by it.
class StoppedClock final : public Clock {
 public:
  Reading now() override { return {}; }
  void sleep_until(std::chrono::microseconds /*steady*/) override {
    slept_ = true;
    slept_.notify_all();
    std::this_thread::yield();
  }
  void await_sleeper() { slept_.wait(false); }

 private:
  std::atomic<bool> slept_;
};

TEST(Stopping, EndsABlockedWaitAndTakesNothing) {
  StoppedClock clock;
  TokenBucket bucket{{.rate = "1/h", .capacity = 2, .clock = &clock}};
  EXPECT_TRUE(bucket.try_acquire());
  Decision decision{.allowed = true};
  {
    const std::jthread waiter{[&](const std::stop_token& stop) { decision = bucket.acquire(stop, 2); }};
    clock.await_sleeper();
  }
  EXPECT_FALSE(decision);
  EXPECT_TRUE(decision.cancelled);
  EXPECT_TRUE(bucket.acquire(0s));
}

TEST(Stopping, WakesAThreadThatWaitsByTheSystemsClock) {
  TokenBucket bucket{{.rate = "1/h"}};
  EXPECT_TRUE(bucket.try_acquire());
  for (int round = 0; round < 50; ++round) {
    const std::jthread waiter{
        [&](const std::stop_token& stop) { EXPECT_TRUE(bucket.acquire({2h, stop}).cancelled); }};
    for (int turn = 0; turn < round; ++turn) std::this_thread::yield();
  }
}

TEST(Stopping, BeforeTheCallTakesNothingEvenIfThereIsRoom) {
  Limiter limiter{{.limits = {{.name = "calls", .rate = "1/h"}}}};
  std::stop_source source;
  source.request_stop();
  EXPECT_TRUE(limiter.acquire("key", source.get_token()).cancelled);
  EXPECT_TRUE(limiter.hold("key", {}, source.get_token()).cancelled);
  EXPECT_TRUE(limiter.peek("key"));
}

TEST(Stopping, GivesBackAPlaceInALeakyBucket) {
  ManualClock clock;
  LeakyBucket bucket{{.rate = "1/min", .capacity = 5, .clock = &clock}};
  EXPECT_TRUE(bucket.try_acquire());
  std::stop_source source;
  auto delayed = acquire_later(bucket, source.get_token());
  let_calls_begin();
  EXPECT_EQ(bucket.used(), 2);
  source.request_stop();
  EXPECT_TRUE(delayed.get().cancelled);
  EXPECT_EQ(bucket.used(), 1);
}

TEST(Callbacks, ComeInArrivalOrderAsTheClockAllows) {
  ManualClock clock;
  Keyed<TokenBucket> buckets{{.rate = "1/s", .clock = &clock}};
  std::vector<std::future<Decision>> calls;
  calls.reserve(4);
  for (int call = 0; call < 4; ++call)
    calls.push_back(
        result_of<Decision>([&](const auto& done) { buckets.acquire_async(std::string(40, 'k'), done); }));
  for (std::size_t call = 0; call < calls.size(); ++call) {
    EXPECT_TRUE(calls[call].get());
    let_calls_begin();
    for (std::size_t later = call + 1; later < calls.size(); ++later)
      EXPECT_EQ(calls[later].wait_for(0s), std::future_status::timeout);
    clock.advance(1s);
  }
}

TEST(Callbacks, RefuseWhatCannotFitInTimeAndThrowOnBadArgumentsAtOnce) {
  TokenBucket bucket{{.rate = "1/h"}};
  EXPECT_EQ(acquire_later(bucket, Deadline::forever(), 2).get().retry_after, std::nullopt);
  EXPECT_TRUE(acquire_later(bucket).get());
  EXPECT_GT(acquire_later(bucket, 1min).get().retry_after, 59min);
  EXPECT_THROW(acquire_later(bucket, 1s, -1), std::invalid_argument);
  EXPECT_THROW(bucket.acquire_async({}), std::invalid_argument);
}

TEST(Callbacks, AHoldSettlesOnAnotherThreadAfterItsLimiterIsGone) {
  auto limiter =
      std::make_unique<Limiter>(Limiter::Options{.limits = {{.name = "tokens", .rate = "100/day"}}});
  const auto hold = [&](std::int64_t cost) {
    return result_of<Permit>(
        [&](const auto& done) { limiter->hold_async("key", done, {{"tokens", cost}}, Deadline::forever()); });
  };
  Permit first = hold(90).get();
  auto second = hold(50);
  limiter.reset();
  first.settle(10);
  EXPECT_EQ(second.get().remaining, 40);
}

TEST(Callbacks, AndBlockedThreadsTogetherNeverPassAConcurrencyLimit) {
  constexpr int calls = 300;
  Concurrency slots{{.capacity = 2}};
  std::atomic<int> inside;
  const auto work = [&](const Permit& permit) {
    EXPECT_TRUE(permit);
    EXPECT_LE(++inside, 2);
    std::this_thread::yield();
    --inside;
  };
  const auto done = std::make_shared<std::latch>(2 * calls);
  const auto call_both_ways = [&] {
    for (int call = 0; call < calls; ++call) {
      slots.acquire_async([&, done](Permit permit) {
        work(permit);
        permit = {};
        done->count_down();
      });
      work(slots.acquire());
    }
  };
  {
    const std::array threads{std::jthread{call_both_ways}, std::jthread{call_both_ways}};
  }
  done->wait();
  EXPECT_EQ(slots.used(), 0);
}

TEST(Callbacks, OneThatThrowsIsLoggedAndFreesItsSlot) {
  std::promise<std::string> line;
  set_log_handler(
      [&](LogLevel /*level*/, std::string_view message) { line.set_value(std::string{message}); });
  Concurrency slots{{.capacity = 1}};
  slots.acquire_async([](const Permit& /*permit*/) { throw std::runtime_error("my own fault"); });
  EXPECT_THAT(line.get_future().get(), testing::HasSubstr("my own fault"));
  EXPECT_TRUE(acquire_later(slots).get().allowed);
  set_log_handler({});
}

TEST(Changing, KeepsWhatWasUsedAndTheRefillThatWasEarned) {
  ManualClock clock;
  TokenBucket bucket{{.rate = "10/s", .capacity = 10, .clock = &clock}};
  EXPECT_TRUE(bucket.try_acquire(10));
  clock.advance(400ms);
  bucket.set_rate("1/s");
  EXPECT_EQ(bucket.used(), 6);
  clock.advance(2s);
  EXPECT_EQ(bucket.used(), 4);
  bucket.set_capacity(5);
  EXPECT_FALSE(bucket.try_acquire(2));
  EXPECT_TRUE(bucket.try_acquire(1));
}

TEST(Changing, ToABadRateThrowsAndChangesNothing) {
  Limiter limiter{{.limits = {{.name = "calls", .rate = "2/h"}}}};
  EXPECT_THROW(limiter.set_rate("calls", "fast"), std::invalid_argument);
  EXPECT_THROW(limiter.set_rate("cals", "1/s"), std::invalid_argument);
  EXPECT_EQ(limiter.peek("key").remaining, 2);
}

TEST(Changing, AKeyThatWasSlowedIsNotForgottenOnItsOldSchedule) {
  ManualClock clock;
  Keyed<TokenBucket> buckets{{.rate = "10/s", .capacity = 10, .clock = &clock}};
  EXPECT_TRUE(buckets.try_acquire("key", 10));
  buckets.set_rate("1/min");
  clock.advance(2min);
  EXPECT_EQ(buckets.used("key"), 8);
}

TEST(Changing, AnEarlierHoldSettlesAtTheNewRate) {
  for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::sliding_log}) {
    SCOPED_TRACE(name_of(algorithm));
    ManualClock clock;
    Limiter limiter{
        {.limits = {{.name = "tokens", .algorithm = algorithm, .rate = "10/s"}}, .clock = &clock}};
    Permit permit = limiter.hold("key", {{"tokens", 4}});
    limiter.set_rate("tokens", "10/day");
    EXPECT_TRUE(limiter.try_acquire("key", {{"tokens", 6}}).allowed);
    clock.advance(2s);
    permit.settle(3);
    EXPECT_EQ(limiter.peek("key").remaining, 1);
  }
}

TEST(Changing, ACancelledDelayIsRefundedAtTheNewRate) {
  ManualClock clock;
  LeakyBucket bucket{{.rate = "1/s", .capacity = 5, .clock = &clock}};
  EXPECT_TRUE(bucket.try_acquire(3));
  std::stop_source source;
  auto delayed = acquire_later(bucket, source.get_token());
  let_calls_begin();
  bucket.set_rate("1/day");
  clock.advance(2s);
  source.request_stop();
  EXPECT_TRUE(delayed.get().cancelled);
  EXPECT_EQ(bucket.used(), 3);
}

TEST(Changing, ReachesThoseWhoWait) {
  ManualClock clock;
  Concurrency slots{{.capacity = 1, .clock = &clock}};
  const Permit first = slots.try_acquire();
  auto second = acquire_later(slots);
  auto third = acquire_later(slots);
  let_calls_begin();
  slots.set_capacity(3);
  const std::array permits{second.get(), third.get()};
  EXPECT_EQ(slots.used(), 3);

  TokenBucket bucket{{.rate = "1/h", .capacity = 5, .clock = &clock}};
  EXPECT_TRUE(bucket.try_acquire(5));
  auto large = acquire_later(bucket, Deadline::forever(), 4);
  let_calls_begin();
  bucket.set_capacity(3);
  EXPECT_EQ(large.get().retry_after, std::nullopt);
}

TEST(Changing, WhileOtherThreadsCallNeverAdmitsMoreThanTheLargestLimit) {
  ManualClock clock;
  Keyed<FixedWindow> windows{{.rate = "100/day", .clock = &clock}};
  std::atomic<int> admitted;
  {
    const auto call = [&] {
      for (int i = 0; i < 1000; ++i) admitted += windows.try_acquire("key") ? 1 : 0;
    };
    const std::array threads{std::jthread{call}, std::jthread{call}};
    for (int amount = 100; amount <= 300; ++amount) windows.set_rate({amount, 24h});
  }
  while (windows.try_acquire("key")) ++admitted;
  EXPECT_EQ(admitted, 300);
}

TEST(Resetting, ForgetsOneKeyAndWakesItsWaiter) {
  ManualClock clock;
  Keyed<SlidingLog> logins{{.rate = "1/min", .clock = &clock}};
  EXPECT_TRUE(logins.try_acquire("ann"));
  EXPECT_TRUE(logins.try_acquire("bob"));
  auto waiting = result_of<Decision>([&](const auto& done) { logins.acquire_async("ann", done); });
  let_calls_begin();
  EXPECT_TRUE(logins.reset("ann"));
  EXPECT_TRUE(waiting.get());
  EXPECT_FALSE(logins.try_acquire("bob"));

  SlidingLog lone{{.rate = "1/min", .clock = &clock}};
  EXPECT_TRUE(lone.try_acquire());
  EXPECT_TRUE(lone.reset());
  EXPECT_TRUE(lone.try_acquire());
}

TEST(Resetting, LeavesGlobalLimitsAndSlots) {
  Limiter limiter{{.limits = {{.name = "own", .rate = "5/day"},
                              {.name = "all", .rate = "5/day", .global = true},
                              {.name = "slots", .algorithm = Algorithm::concurrency, .capacity = 5}}}};
  const Permit permit = limiter.try_acquire("key");
  EXPECT_TRUE(limiter.reset("key"));
  const auto left = [](int units) { return testing::Field(&Decision::remaining, units); };
  EXPECT_THAT(limiter.peek("key").limits, testing::ElementsAre(left(5), left(4), left(4)));
}

}  // namespace
}  // namespace penstock
