#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "base/calendar/time_zone.hpp"
#include "store/handover/counts.hpp"
#include "store/handover/request_codec.hpp"

namespace penstock::store::handover {
namespace {

using core::Algorithm;
using core::Cost;
using namespace std::chrono_literals;

constexpr core::Instant start{1000s,
                              std::chrono::sys_days{std::chrono::March / 20 / 2027}.time_since_epoch()};

engine::Limit hourly(Algorithm algorithm) {
  return {.id = engine::allowance_id("hourly", algorithm, engine::Unit::requests),
          .rule = core::make_rule(algorithm, core::Rate{Cost{10}, 1h})};
}

struct OneCharge : engine::StoreRequest {
  OneCharge(const engine::Limit& limit, std::string_view key, std::int64_t cost)
      : charge{.limit = &limit, .key = key, .cost = Cost{cost}, .hold = true} {
    charges = {&charge, 1};
    outcomes = {&outcome, 1};
    final_costs = {&final_cost, 1};
  }

  engine::Charge charge;
  engine::Outcome outcome;
  Cost final_cost;
};

engine::Outcome take(engine::MemoryStore& memory, const engine::Limit& limit, const std::string& key,
                     std::int64_t cost) {
  OneCharge request{limit, key, cost};
  memory.decide(request, start);
  return request.outcome;
}

std::string counts_of(const engine::MemoryStore& memory) {
  std::string bytes;
  write_counts(memory, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

TEST(Handover, EveryKeyKeepsItsCountUnderAnotherMaxKeys) {
  for (const Algorithm algorithm :
       {Algorithm::token_bucket, Algorithm::sliding_log, Algorithm::fixed_window}) {
    const engine::Limit limit = hourly(algorithm);
    engine::MemoryStore old;
    for (int key = 0; key < 500; ++key) take(old, limit, std::to_string(key), 1 + key % 9);
    engine::MemoryStore next{5000};
    read_counts(counts_of(old), next, 5000);
    for (int key = 0; key < 500; ++key) {
      const engine::Outcome outcome = take(next, limit, std::to_string(key), 0);
      ASSERT_EQ(outcome.used, Cost{1 + key % 9});
      ASSERT_EQ(outcome.held, outcome.used);
    }
  }
}

TEST(Handover, CountsThatAreCutShortAreRefused) {
  engine::MemoryStore old{100};
  take(old, hourly(Algorithm::sliding_log), "key", 1);
  const std::string bytes = counts_of(old);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    engine::MemoryStore next{100};
    EXPECT_THROW(read_counts(std::string_view{bytes}.substr(0, size), next, 100), std::runtime_error) << size;
  }
}

TEST(Handover, TheNextStoreSettlesWhatTheOldOneAdmitted) {
  const engine::Limit limit = hourly(Algorithm::sliding_log);
  engine::MemoryStore old;
  OneCharge request{limit, "key", 8};
  old.decide(request, start);
  engine::MemoryStore next;
  read_counts(counts_of(old), next, engine::default_max_keys);

  const engine::Usage usage{.tenant = "acme", .output_tokens = 3, .releasable = true};
  request.usage = &usage;
  request.final_cost = Cost{3};
  ReceivedRequest received{write_request(Operation::settle, request, start)};
  next.settle(received, start);
  const engine::Outcome outcome = take(next, limit, "key", 0);
  EXPECT_EQ(outcome.used, Cost{3});
  EXPECT_EQ(outcome.held, Cost{});
  EXPECT_EQ(received.usage->tenant, "acme");
  EXPECT_TRUE(received.usage->releasable);
}

TEST(Handover, AForwardedLimitKeepsItsTimeZoneAndBillingDay) {
  engine::Limit limit{
      .rule = core::make_rule(Algorithm::fixed_window,
                              core::Rate{Cost{10}, std::chrono::days{30}, core::CalendarSpan::month}, {},
                              calendar::time_zone("Europe/Berlin"))};
  limit.rule.billing = std::make_shared<core::BillingDays>(core::BillingDays{15, {{25, start.wall}}});
  const ReceivedRequest received{write_request(Operation::decide, OneCharge{limit, "key", 1}, start)};
  // These days include a change of the clocks, and of the billing day.
  for (core::Micros wall = start.wall; wall < start.wall + std::chrono::days{30}; wall += 11h)
    ASSERT_EQ(core::window_end(received.charges[0].limit->rule, wall), core::window_end(limit.rule, wall));
}

}  // namespace
}  // namespace penstock::store::handover
