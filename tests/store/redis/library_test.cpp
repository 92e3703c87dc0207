#include <atomic>
#include <future>
#include <penstock/penstock.hpp>
#include <penstock/redis.hpp>
#include <thread>

#include "stores.hpp"

namespace penstock::test {
namespace {

TEST(Library, ThreadsOfTwoProcessesAdmitExactlyTheLimit) {
  const redis::Options options = options_for(Server::shared());
  const std::array stores{redis::connect(options), redis::connect(options)};
  std::atomic<int> admitted;
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (std::size_t i = 0; i < 6; ++i) {
      threads.emplace_back([&admitted, store = stores.at(i % 2)] {
        Keyed<SlidingLog> logins{{.rate = "100/h", .store = store, .name = "logins"}};
        for (int call = 0; call < 50; ++call) admitted += logins.try_acquire("user-7") ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(admitted, 100);
}

TEST(Library, ASlotIsSharedUntilItsPermitEnds) {
  const redis::Options options = options_for(Server::shared());
  Concurrency here{{.capacity = 1, .store = redis::connect(options), .name = "jobs"}};
  Concurrency there{{.capacity = 1, .store = redis::connect(options), .name = "jobs"}};
  {
    const auto permit = here.try_acquire();
    EXPECT_TRUE(permit);
    EXPECT_FALSE(there.try_acquire().allowed);
  }
  EXPECT_TRUE(there.try_acquire());
}

TEST(Library, CallbacksAndTheirPermitsDoNotWaitForAPausedStore) {
  Server server;
  redis::Options options = options_for(server);
  options.timeout = std::chrono::seconds{20};
  Concurrency slots{{.capacity = 1, .store = redis::connect(options), .name = "jobs"}};
  const auto acquire = [](auto& limiter) {
    const auto promise = std::make_shared<std::promise<Permit>>();
    limiter.acquire_async([promise](Permit permit) { promise->set_value(std::move(permit)); });
    return promise->get_future();
  };
  Permit first = acquire(slots).get();
  EXPECT_TRUE(first);

  server.freeze();
  first = {};
  auto second = acquire(slots);
  Concurrency local{{.capacity = 1}};
  EXPECT_TRUE(acquire(local).get().allowed);
  EXPECT_EQ(second.wait_for(std::chrono::seconds{0}), std::future_status::timeout);
  server.thaw();
  const Permit permit = second.get();
  EXPECT_TRUE(permit);
  EXPECT_EQ(slots.used(), 1);
}

TEST(Library, AResetAndANewRateReachTheStore) {
  Server server;
  const redis::Options options = options_for(server);
  Keyed<TokenBucket> here{{.rate = "2/day", .store = redis::connect(options), .name = "calls"}};
  Keyed<TokenBucket> there{{.rate = "2/day", .store = redis::connect(options), .name = "calls"}};
  EXPECT_TRUE(there.try_acquire("key", 2));
  here.set_rate("3/day");
  EXPECT_EQ(here.peek("key").remaining, 1);
  EXPECT_TRUE(here.reset("key"));
  EXPECT_EQ(there.used("key"), 0);
  server.kill();
  EXPECT_FALSE(here.reset("key"));
}

TEST(Library, AHoldFromBeforeANewRateSettlesAtThatRate) {
  const auto store = redis::connect(options_for(Server::shared()));
  TokenBucket bucket{{.rate = "1/us", .capacity = 100, .store = store, .name = "tokens"}};
  Permit permit = bucket.hold(1);
  ASSERT_TRUE(permit);
  bucket.set_rate("1/day");
  EXPECT_TRUE(bucket.try_acquire(50));
  permit.settle(1);
  EXPECT_GE(bucket.used(), 50);
}

TEST(Library, AProgramsHandlerGetsTheLogLines) {
  Server server;
  server.kill();
  std::atomic<bool> was_warned;
  set_log_handler([&](LogLevel level, std::string_view message) {
    if (level >= LogLevel::warning && message.find("store") != std::string_view::npos) was_warned = true;
  });
  redis::connect(server.url());
  set_log_handler({});
  EXPECT_TRUE(was_warned);
}

TEST(Library, StartsAndLimitsLocallyWhileTheStoreIsAway) {
  Server server;
  server.kill();
  TokenBucket bucket{{.rate = "2/h", .store = redis::connect(server.url()), .name = "calls"}};
  EXPECT_TRUE(bucket.try_acquire(2));
  EXPECT_FALSE(bucket.try_acquire());
}

}  // namespace
}  // namespace penstock::test
