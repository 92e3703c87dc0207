#include "limits/engine/memory_store.hpp"

#include <random>
#include <thread>

#include "support/effort.hpp"
#include "support/store_cases.hpp"

namespace penstock::test {
namespace {

using engine::MemoryStore;

INSTANTIATE_TEST_SUITE_P(Memory, AnyStore, testing::Values([] { return std::make_shared<MemoryStore>(); }));

bool passes(MemoryStore& store, const engine::Limit& limit, std::string_view key, std::int64_t cost = 1,
            core::Instant now = a_monday) {
  return Asked{store, {{&limit, key, core::Cost{cost}}}, now}.allowed();
}

TEST(MemoryStore, KeepsEveryKeyApartAsItGrowsAndShrinks) {
  const auto brief = make_limit("brief", Algorithm::token_bucket, "1/s");
  const auto lasting = make_limit("lasting", Algorithm::fixed_window, "1/day");
  MemoryStore store{16'000};
  for (int key = 0; key < 12'000; ++key)
    ASSERT_TRUE(passes(store, key % 20 == 0 ? lasting : brief, std::to_string(key)));
  for (int key = 0; key < 12'000; ++key)
    ASSERT_FALSE(passes(store, key % 20 == 0 ? lasting : brief, std::to_string(key)));
  EXPECT_LE(store.bytes(), 12'000 * 41U);

  store.sweep(a_monday + 3s);
  EXPECT_EQ(store.counts().keys, 600U);
  EXPECT_LE(store.bytes(), 600 * 80U);
  for (int key = 0; key < 12'000; key += 20)
    ASSERT_FALSE(passes(store, lasting, std::to_string(key), 1, a_monday + 3s));
}

TEST(MemoryStore, LimitsThatShareAKeyCountApart) {
  std::vector<engine::Limit> limits(20, make_limit("a", Algorithm::fixed_window, "100/day"));
  std::vector<engine::Charge> charges;
  charges.reserve(limits.size());
  for (std::size_t i = 0; i < limits.size(); ++i) {
    limits[i].id = engine::AllowanceId{i};
    charges.push_back({&limits[i], i % 7 == 3 ? "other" : "key", core::Cost{static_cast<std::int64_t>(i)}});
  }
  MemoryStore store;
  ASSERT_TRUE(Asked(store, charges, a_monday).allowed());
  for (const engine::Charge& charge : charges) {
    EXPECT_EQ(Asked(store, {charge}, a_monday, engine::Intent::peek)->used, charge.cost);
  }
}

TEST(MemoryStore, ASweepFreesOnlyKeysThatAreAsGoodAsNew) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::sliding_log, Algorithm::fixed_window}) {
    MemoryStore store;
    passes(store, make_limit("a", algorithm, "5/min"), "key", 5);
    store.sweep(a_monday + (1min - 1us));
    EXPECT_EQ(store.counts().keys, 1U);
    store.sweep(a_monday + 62s);
    EXPECT_EQ(store.counts().keys, 0U);
  }
}

TEST(MemoryStore, ASlotOrAHoldOutlastsAnySweep) {
  const auto slots = make_limit("slots", Algorithm::concurrency, "", 1);
  MemoryStore store;
  Asked open{store, {{&slots, "key"}}, a_monday};
  store.sweep(a_monday + 24h);
  EXPECT_FALSE(passes(store, slots, "key", 1, a_monday + 24h));
  open.settle({0}, a_monday + 24h);
  store.sweep(a_monday + 25h);
  EXPECT_EQ(store.counts().keys, 0U);
}

TEST(MemoryStore, AFloodOfNewKeysDoesNotFreeAnExhaustedOne) {
  const auto limit = make_limit("a", Algorithm::token_bucket, "5/h");
  const auto max_keys = static_cast<std::size_t>(rounds(10'000, 100'000));
  MemoryStore store{max_keys};
  passes(store, limit, "victim", 5);
  for (std::size_t key = 0; key < 20 * max_keys; ++key) {
    ASSERT_TRUE(passes(store, limit, std::to_string(key)));
    if (key % 1000 != 0) continue;
    ASSERT_FALSE(passes(store, limit, "victim"));
    ASSERT_LE(store.counts().keys, max_keys);
  }
  EXPECT_LE(store.bytes(), max_keys * 44);
  EXPECT_EQ(store.counts().evictions + store.counts().keys, 20 * max_keys + 1);
}

TEST(MemoryStore, EvictsTheLeastUsedAndNeverATenant) {
  const auto limit = make_limit("a", Algorithm::fixed_window, "10/day");
  MemoryStore store{3};
  const Asked tenant{store, {{.limit = &limit, .key = "tenant", .tenant = true}}, a_monday};
  passes(store, limit, "light", 2);
  passes(store, limit, "medium", 4);
  passes(store, limit, "new", 3);
  EXPECT_FALSE(passes(store, limit, "tenant", 10));
  EXPECT_FALSE(passes(store, limit, "medium", 7));
  EXPECT_EQ(store.counts().evictions, 1U);
}

TEST(MemoryStore, NewKeysShareOneAllowanceUntilAKeyHasDrainedEnoughToGo) {
  const auto limit = make_limit("a", Algorithm::token_bucket, "4/h");
  MemoryStore store{2};
  passes(store, limit, "first", 4);
  passes(store, limit, "second", 4);
  int admitted = 0;
  for (int key = 0; key < 50; ++key) admitted += passes(store, limit, std::to_string(key)) ? 1 : 0;
  EXPECT_EQ(admitted, 4);
  EXPECT_EQ(store.counts().overflows, 50U);
  EXPECT_FALSE(passes(store, limit, "late", 4, a_monday + 29min));
  EXPECT_TRUE(passes(store, limit, "late", 4, a_monday + 32min));
}

TEST(MemoryStore, AnEarlierTimeReopensNoWindow) {
  const auto limit = make_limit("a", Algorithm::fixed_window, "1/s");
  MemoryStore store;
  EXPECT_TRUE(passes(store, limit, "key", 1, a_monday + 1s));
  EXPECT_FALSE(passes(store, limit, "key", 1, a_monday + 999ms));
  EXPECT_FALSE(passes(store, limit, "key", 1, a_monday + 1001ms));
}

TEST(MemoryStore, ASavedKeyMeansTheSameAfterARestart) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::sliding_log, Algorithm::sliding_counter}) {
    const auto limit = make_limit("a", algorithm, "10/h");
    const engine::Charge charge{&limit, "key", core::Cost{10}};
    MemoryStore before;
    MemoryStore after;
    passes(before, limit, "key", 7);
    const core::Instant rebooted{5s, a_monday.wall + 20min};
    after.restore(charge, before.save(charge, a_monday + 1min), rebooted);
    EXPECT_EQ(Asked(after, {charge}, rebooted)->retry_after,
              Asked(before, {charge}, a_monday + 20min)->retry_after);
    EXPECT_FALSE(passes(after, limit, "key", 10, rebooted));
  }
}

TEST(MemoryStore, ThreadsChargeSeveralLimitsAllOrNothing) {
  const auto user = make_limit("user", Algorithm::sliding_log, "50/day");
  const auto site = make_limit("site", Algorithm::fixed_window, "4000/day");
  MemoryStore store;
  std::atomic<int> admitted = 0;
  const auto flood = [&](unsigned seed) {
    std::minstd_rand random{seed};
    for (int i = 0; i < 5000; ++i) {
      const std::string key = std::to_string(random() % 100);
      std::vector<engine::Charge> charges{{&user, key}, {&site, ""}};
      if (seed % 2 == 0) std::swap(charges[0], charges[1]);
      admitted += Asked{store, charges, a_monday + core::Micros{i}}.allowed() ? 1 : 0;
      if (i % 500 == 0) store.sweep(a_monday);
    }
  };
  std::vector<std::jthread> threads;
  for (unsigned seed = 1; seed <= 4; ++seed) threads.emplace_back(flood, seed);
  threads.clear();

  core::Cost charged_to_users;
  for (int key = 0; key < 100; ++key) {
    charged_to_users += Asked {
      store, {{&user, std::to_string(key)}}, a_monday, engine::Intent::peek
    } -> used;
  }
  EXPECT_EQ(admitted, 4000);
  EXPECT_EQ(charged_to_users, core::Cost{4000});
}

TEST(MemoryStore, AnIdleKeyKeepsWhatItUsedWhenItsLimitSlows) {
  for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::leaky_bucket, Algorithm::sliding_log,
                                    Algorithm::sliding_counter, Algorithm::fixed_window}) {
    const auto fast = make_limit("a", algorithm, "5/s");
    const auto slow = make_limit("a", algorithm, "5/h");
    MemoryStore store;
    passes(store, fast, "key", 5);
    passes(store, fast, "idle for good", 5);
    EXPECT_EQ(engine::slowed_recovery(slow.rule, fast.rule), 0us);
    store.extend_expiry({.all = engine::slowed_recovery(fast.rule, slow.rule)}, a_monday);
    store.sweep(a_monday + 10min);
    EXPECT_FALSE(passes(store, slow, "key", 1, a_monday + 10min)) << name_of(algorithm);
    store.sweep(a_monday + 121min);
    EXPECT_EQ(store.counts().keys, 0U) << name_of(algorithm);
  }
}

TEST(MemoryStore, RepeatedSlowdownsDoNotKeepAnIdleKeyForGood) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::sliding_log, Algorithm::fixed_window}) {
    MemoryStore store;
    passes(store, make_limit("a", algorithm, "5/s"), "key", 5);
    for (auto time = 0min; time <= 4min; ++time) {
      store.extend_expiry({.all = 3min}, a_monday + time);
      store.sweep(a_monday + time);
      EXPECT_EQ(store.counts().keys, time < 4min ? 1U : 0U) << name_of(algorithm);
    }
  }
}

}  // namespace
}  // namespace penstock::test
