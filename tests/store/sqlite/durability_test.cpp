#include <random>

#include "machine.hpp"

namespace penstock::store::sqlite {
namespace {

using core::Algorithm;
using engine::Completion;

TEST_F(Machine, ShortLimitsAnswerAtOnceAndMakeNoFolder) {
  const auto limit = limit_of(Algorithm::token_bucket, "10/59min");
  Call call{limit, "acme", Cost{1}};
  EXPECT_EQ(server->store.decide(call, server->now), Completion::done);
  EXPECT_EQ(server->store.settle(call, server->now), Completion::done);
  EXPECT_TRUE(server->usage().value.lines.empty());
  EXPECT_FALSE(fs::exists(folder));
  EXPECT_EQ(server->data.health().store, "memory");
}

TEST_F(Machine, ALongLimitAnswersAtOnceAndMakesAPrivateFolder) {
  Call call{daily, "acme", Cost{1}};
  EXPECT_EQ(server->store.decide(call, server->now), Completion::done);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
}

TEST_F(Machine, ATurnsDollarHoldsAreAnsweredTogetherAtItsEnd) {
  Call first{budget, "acme", cents(60)};
  Call other{budget, "globex", cents(60)};
  Call refused{budget, "acme", cents(60)};
  EXPECT_EQ(server->store.decide(first, server->now), Completion::pending);
  EXPECT_EQ(server->store.decide(other, server->now), Completion::pending);
  EXPECT_EQ(server->store.decide(refused, server->now), Completion::done);
  EXPECT_EQ(server->flushes_asked, 1);
  EXPECT_EQ(first.completions, 0);
  server->store.flush();
  EXPECT_EQ(first.completions + other.completions + refused.completions, 2);
  EXPECT_FALSE(refused.allowed());
}

TEST_F(Machine, ACompletedHoldSurvivesEvenIfItsPartOfTheJournalWasTakenOverFirst) {
  Call call{budget, "acme", cents(30)};
  ASSERT_EQ(server->store.decide(call, server->now), Completion::pending);
  server->usage();
  server->store.flush();
  EXPECT_TRUE(call.allowed());
  crash();
  EXPECT_EQ(server->used(budget), cents(30));
}

class EachAlgorithm : public Machine, public testing::WithParamInterface<Algorithm> {};

// The same traffic goes to a server that never stops and to one that keeps stopping and dying.
TEST_P(EachAlgorithm, DecidesAsIfItHadNeverStopped) {
  const auto limit = limit_of(GetParam(), "1/3h", engine::Unit::usd);
  engine::MemoryStore steady;
  std::mt19937 random{7};  // NOLINT(cert-msc51-cpp): the same run each time.
  for (int step = 0; step < 400; ++step) {
    const Micros pause{random() % 400'000'000};
    if (step % 50 == 20) crash(pause);
    if (step % 50 == 45) restart(pause);
    server->now = server->now + pause;
    const Instant now{server->now.wall, server->now.wall};
    const std::string key = random() % 2 == 0 ? "acme" : std::string{"\0\xff", 2};
    Call call{limit, key, cents(1 + static_cast<int>(random() % 30))};
    Call expected{limit, key, call.charge.cost};
    call.meter();
    expected.meter();
    steady.decide(expected, now);
    ASSERT_EQ(server->decide(call), expected.allowed()) << step;
    ASSERT_EQ(call.outcome.used, expected.outcome.used) << step;
    ASSERT_EQ(call.outcome.reset_after, expected.outcome.reset_after) << step;
    if (!call.allowed()) continue;
    call.report(expected.final_cost = cents(static_cast<int>(random() % 35)));
    server->settle(call);
    steady.settle(expected, now);
  }
}

TEST_P(EachAlgorithm, AResetLasts) {
  const auto limit = limit_of(GetParam(), "10/day");
  server->take(limit, Cost{4});
  restart();
  Call reset{limit, "acme", Cost{}};
  reset.intent = engine::Intent::reset;
  server->decide(reset);
  crash();
  EXPECT_EQ(server->used(limit), Cost{});
}

TEST_P(EachAlgorithm, AnOrphanedHoldCountsUntilItIsReleasedOnce) {
  const auto limit = limit_of(GetParam(), "1/day", engine::Unit::usd);
  server->take(limit, cents(10));
  Call call{limit, "acme", cents(30)};
  call.meter();
  server->decide(call);
  crash();
  crash();
  EXPECT_EQ(server->used(limit), cents(40));
  EXPECT_EQ(sum_of(server->usage().value).usd, core::as_money(cents(30)));
  const auto orphans = server->orphans();
  ASSERT_EQ(orphans.size(), 1);
  EXPECT_EQ(orphans[0].usage.tenant, "acme");

  EXPECT_TRUE(server->ask<bool>(&Ledger::release_hold, orphans[0].id).value);
  EXPECT_FALSE(server->ask<bool>(&Ledger::release_hold, orphans[0].id).value);
  EXPECT_EQ(server->used(limit), cents(10));
  crash();
  EXPECT_EQ(server->used(limit), cents(10));
  EXPECT_TRUE(server->usage().value.lines.empty());
  EXPECT_TRUE(server->orphans().empty());
}

TEST_P(EachAlgorithm, ACrashLeavesAnOverdrawingHoldAtItsEstimate) {
  const auto limit = limit_of(GetParam(), "1/day", engine::Unit::usd);
  server->take(limit, cents(10));
  Call call{limit, "acme", cents(300)};
  call.meter();
  call.charge.overdraft = cents(295);
  call.used.usd = core::as_money(cents(5));
  call.used.basis = engine::Basis::estimated;
  ASSERT_TRUE(server->decide(call));
  for (int start = 0; start < 2; ++start) {
    crash();
    EXPECT_EQ(server->used(limit), cents(15));
    EXPECT_EQ(sum_of(server->usage().value).usd, core::as_money(cents(5)));
  }
  EXPECT_TRUE(server->ask<bool>(&Ledger::release_hold, server->orphans().at(0).id).value);
  EXPECT_EQ(server->used(limit), cents(10));
  EXPECT_TRUE(server->usage().value.lines.empty());
}

TEST_P(EachAlgorithm, ACallWithAnUnknownFateCanBeReleasedOnce) {
  const auto limit = limit_of(GetParam(), "1/day", engine::Unit::usd);
  server->take(limit, cents(10));
  for (const int booked : {30, 5}) {
    Call call{limit, "acme", cents(30)};
    call.meter();
    server->decide(call);
    call.report(cents(booked));
    call.used.releasable = true;
    server->settle(call);
    if (booked == 5) crash();
    EXPECT_EQ(server->used(limit), cents(10 + booked));
    EXPECT_EQ(sum_of(server->usage().value).usd, core::as_money(cents(booked)));
    const std::string id = server->orphans().at(0).id;
    EXPECT_TRUE(server->ask<bool>(&Ledger::release_hold, id).value);
    EXPECT_FALSE(server->ask<bool>(&Ledger::release_hold, id).value);
    EXPECT_EQ(server->used(limit), cents(10));
    EXPECT_TRUE(server->usage().value.lines.empty());
  }
}

TEST_F(Machine, AnExcessIsCarriedThoughTheServerIsDownWhenTheWindowEnds) {
  engine::Limit limit = budget;
  limit.set_hold(engine::Hold::automatic);
  Call call{limit, "acme", cents(100)};
  call.meter();
  server->decide(call);
  call.report(cents(130));
  server->settle(call);
  crash();
  crash(std::chrono::days{30});
  EXPECT_EQ(server->used(limit), cents(30));
  crash(std::chrono::days{30});
  EXPECT_EQ(server->used(limit), cents(0));
}

INSTANTIATE_TEST_SUITE_P(Durable, EachAlgorithm,
                         testing::Values(Algorithm::token_bucket, Algorithm::leaky_bucket,
                                         Algorithm::sliding_log, Algorithm::sliding_counter,
                                         Algorithm::fixed_window),
                         [](const auto& each) { return std::string{core::name_of(each.param)}; });

TEST_F(Machine, AHoldInFlightIsNoOrphan) {
  Call call{budget, "acme", cents(30)};
  call.meter();
  server->decide(call);
  EXPECT_TRUE(server->orphans().empty());
  EXPECT_FALSE(
      server->ask<bool>(&Ledger::release_hold, std::to_string(call.settle_state.journaled.value().call_id))
          .value);
  call.report(cents(10));
  server->settle(call);
  crash();
  EXPECT_TRUE(server->orphans().empty());
  EXPECT_EQ(server->used(budget), cents(10));
}

TEST_F(Machine, ReleasingAHoldOfAnEarlierWindowGivesNothingToThisOne) {
  Call call{budget, "acme", cents(30)};
  call.meter();
  server->decide(call);
  crash(std::chrono::days{30});
  server->take(budget, cents(50));
  EXPECT_TRUE(server->ask<bool>(&Ledger::release_hold, server->orphans().at(0).id).value);
  EXPECT_EQ(server->used(budget), cents(50));
}

class Honolulu final : public Calendar {
  std::chrono::local_days date_at(WallTime time) const override {
    return std::chrono::local_days{std::chrono::floor<std::chrono::days>(time.time_since_epoch() - 10h)};
  }
  WallTime start_of(std::chrono::local_days date) const override {
    return WallTime{date.time_since_epoch() + 10h};
  }
};

TEST_F(Machine, ADayInAnotherTimeZoneEndsWhenItWouldHave) {
  engine::Limit limit = daily;
  limit.rule.calendar = std::make_shared<Honolulu>();
  server->take(limit, Cost{10});
  restart();
  server->now = server->now + 21h;
  EXPECT_FALSE(server->take(limit, Cost{1}));
  server->now = server->now + 1h;
  EXPECT_TRUE(server->take(limit, Cost{1}));
}

TEST_F(Machine, ABucketThatNeverRefillsStaysEmpty) {
  engine::Limit limit = limit_of(Algorithm::token_bucket, "1/day");
  limit.rule.rate.amount = {};
  EXPECT_TRUE(server->take(limit, Cost{1}));
  restart(std::chrono::days{3000});
  EXPECT_FALSE(server->take(limit, Cost{1}));
}

TEST_F(Machine, ExpiredRowsAndTheLeastUsedPastMaxKeysAreDeleted) {
  const auto rows = [&] {
    return Database{database_file(folder), Database::Access::read}.number("SELECT count(*) FROM allowances");
  };
  for (int i = 1; i <= 10; ++i) server->take(daily, Cost{i}, std::to_string(i));
  restart({}, 4);
  EXPECT_EQ(rows(), 4);
  EXPECT_EQ(server->used(daily, "7"), Cost{7});
  restart(12h);
  EXPECT_EQ(rows(), 0);
}

TEST_F(Machine, WorkersThatShareABudgetLoseNothing) {
  server->data.open();
  const auto work = [&] {
    local::LocalStore store{server->data, [] {}};
    for (int i = 0; i < 2000; ++i) {
      Call call{budget, "acme", Cost{1000}};
      call.meter();
      store.decide(call, server->now);
      store.flush();
      call.report(Cost{7});
      store.settle(call, server->now);
      store.flush();
      if (i % 500 == 0) server->usage();
    }
  };
  {
    const std::array<std::jthread, 3> workers{std::jthread{work}, std::jthread{work}, std::jthread{work}};
  }
  crash();
  EXPECT_EQ(server->used(budget), Cost{3 * 2000 * 7});
  EXPECT_EQ(sum_of(server->usage().value).requests, 3 * 2000);
}

TEST_P(EachAlgorithm, AHoldThatSettlesAfterItsLimitSlowedRefillsNothingAcrossACrash) {
  const auto fast = limit_of(GetParam(), "1/h", engine::Unit::usd);
  const auto slow = limit_of(GetParam(), "1/month", engine::Unit::usd);
  server->take(fast, cents(20));
  Call call{fast, "acme", cents(40)};
  call.meter();
  ASSERT_TRUE(server->decide(call));
  const Micros span = engine::slowed_recovery(fast.rule, slow.rule);
  server->memory.extend_expiry({.all = span}, server->now);
  server->data.open().extend_expiry({{slow.id, span}});
  server->usage();  // Waits for the writer.
  server->now = server->now + 3h;
  call.report(cents(30));
  server->settle(call);
  server->now = server->now + 1min;
  server->memory.sweep(server->now);
  const Cost used = server->used(slow);
  EXPECT_GT(used, cents(49));
  EXPECT_LE(used, cents(50));
  crash();
  EXPECT_EQ(server->used(slow), used);
}

TEST_F(Machine, AnIdleKeyOfASlowedLimitKeepsWhatItUsedAcrossARestart) {
  for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::leaky_bucket, Algorithm::sliding_log,
                                    Algorithm::sliding_counter, Algorithm::fixed_window}) {
    const auto fast = limit_of(algorithm, "5/h");
    const auto slow = limit_of(algorithm, "5/month");
    ASSERT_TRUE(server->take(fast, Cost{5}));
    ASSERT_TRUE(server->take(fast, Cost{5}, "idle for good"));
    server->data.open().extend_expiry({{slow.id, engine::slowed_recovery(fast.rule, slow.rule)}});
    restart(3h);
    server->memory.sweep(server->now + 1h);
    server->now = server->now + 1h;
    EXPECT_EQ(server->used(slow), Cost{5}) << name_of(algorithm);
    restart(61 * 24h);
    EXPECT_EQ(server->memory.counts().keys, 0U) << name_of(algorithm);
  }
}

}  // namespace
}  // namespace penstock::store::sqlite
