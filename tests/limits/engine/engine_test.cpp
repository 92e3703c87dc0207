#include "limits/engine/engine.hpp"

#include <gmock/gmock.h>

#include <deque>

#include "limits/engine/memory_store.hpp"
#include "limits/engine/wait_lines.hpp"
#include "support/limits.hpp"

namespace penstock::test {
namespace {

using namespace std::chrono_literals;
using engine::Charge;
using engine::Completion;

/// Decides at once, and, if it is late, says so only when told to.
class SometimesLateStore : public engine::Store {
 public:
  explicit SometimesLateStore(bool is_late) : is_late_(is_late) {}

  Completion decide(engine::StoreRequest& store_request, core::Instant now) override {
    store_request.unavailable = is_down;
    if (!is_down) memory_.decide(store_request, now);
    return complete(store_request);
  }
  Completion settle(engine::StoreRequest& store_request, core::Instant now) override {
    if (store_request.usage != nullptr) recorded.push_back(*store_request.usage);
    memory_.settle(store_request, now);
    return complete(store_request);
  }

  bool deliver_one() {
    if (due_.empty()) return false;
    engine::StoreRequest* store_request = due_.front();
    due_.pop_front();
    store_request->on_complete();
    return true;
  }

  bool is_down = false;
  std::vector<engine::Usage> recorded;

 private:
  Completion complete(engine::StoreRequest& store_request) {
    if (is_late_) due_.push_back(&store_request);
    return is_late_ ? Completion::pending : Completion::done;
  }

  bool is_late_;
  engine::MemoryStore memory_;
  std::deque<engine::StoreRequest*> due_;
};

class EngineTest : public testing::TestWithParam<bool>, private engine::Driver {
 protected:
  struct Request : engine::PermitListener {
    explicit Request(EngineTest& test) : test_(test) {}
    void on_decided() override { decided_at = test_.elapsed; }
    void on_settled() override { was_settled = true; }
    bool admitted_at(core::Micros time) const { return decided_at == time && permit.verdict().allowed; }
    bool refused_at(core::Micros time) const { return decided_at == time && !permit.verdict().allowed; }

    EngineTest& test_;
    engine::Permit permit;
    std::optional<core::Micros> decided_at;
    bool was_settled = false;
  };

  Request& start(const std::vector<Charge>& charges, engine::AcquireOptions options = {}) {
    Request& request = requests_.emplace_back(*this);
    request.permit = engine.acquire(charges, std::move(options), request);
    if (!request.permit.pending()) request.on_decided();
    return request;
  }

  Request& send(const std::vector<Charge>& charges, engine::AcquireOptions options = {}) {
    Request& request = start(charges, std::move(options));
    run_until(elapsed);
    return request;
  }

  void run_until(core::Micros end) {
    for (;;) {
      if (store.deliver_one()) continue;
      if (!std::exchange(is_called_, false)) {
        if (due_ > a_monday.steady + end) break;
        elapsed = std::exchange(due_, core::never) - a_monday.steady;
      }
      engine.poll();
    }
    elapsed = end;
  }

  core::Cost used(const engine::Limit& limit, std::string_view key = "key") {
    return send({{&limit, key}}, {.intent = engine::Intent::peek}).permit.verdict().outcomes[0].used;
  }

  const engine::Limit bucket = make_limit("bucket", Algorithm::token_bucket, "1/s", 5);
  const engine::Limit queue = make_limit("queue", Algorithm::leaky_bucket, "1/10s", 2);
  const engine::Limit slots = make_limit("slots", Algorithm::concurrency, "", 1);
  const engine::Limit daily = make_limit("daily", Algorithm::fixed_window, "100/day");
  core::Micros elapsed{};
  SometimesLateStore store{GetParam()};
  engine::WaitLines lines;
  engine::Engine engine{store, lines, *this};

 private:
  core::Instant now() override { return a_monday + elapsed; }
  void poll_at(core::Micros steady) override { due_ = steady; }
  void poll_soon() override { is_called_ = true; }

  core::Micros due_ = core::never;
  bool is_called_ = false;
  std::deque<Request> requests_;
};

TEST_P(EngineTest, ARequestThatWaitsPastItsWindowLosesThatWindowsGrant) {
  const engine::Limit plain = make_limit("window", Algorithm::fixed_window, "1/10s");
  engine::Limit granted = plain;
  granted.rule.capacity = core::Cost{2};
  granted.lapses_at = a_monday.wall + 10s;
  granted.after_lapse = &plain;
  std::vector<const Request*> sent(4);
  for (const Request*& request : sent) request = &send({{&granted, "key"}}, {.max_wait = 60s});
  run_until(60s);
  EXPECT_TRUE(sent[1]->admitted_at(0s));
  EXPECT_TRUE(sent[2]->admitted_at(10s));
  EXPECT_TRUE(sent[3]->admitted_at(20s));
}

TEST_P(EngineTest, ACallMayWaitForHoldsAndForNothingElse) {
  engine::Limit budget = daily;
  budget.unit = engine::Unit::usd;
  const Charge call{&budget, "key", core::Cost{60}, true};
  const engine::AcquireOptions options{.max_wait_for_holds = 60s};
  Request& first = send({call, {&slots, "key"}}, options);
  EXPECT_TRUE(send({{&slots, "key"}}, options).refused_at(0s));
  Request& second = send({call}, options);
  Request& third = send({call}, options);
  run_until(5s);
  first.permit.set_final_cost(0, core::Cost{10});
  first.permit.settle();
  run_until(70s);
  EXPECT_TRUE(second.admitted_at(5s));
  EXPECT_TRUE(third.refused_at(60s));
  second.permit.settle();
  EXPECT_TRUE(send({call}, options).refused_at(70s));
}

INSTANTIATE_TEST_SUITE_P(Stores, EngineTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "late" : "prompt"; });

TEST_P(EngineTest, SmallRequestsDoNotStarveALargeOne) {
  send({{&bucket, "key", core::Cost{5}}});
  const Request& large = send({{&bucket, "key", core::Cost{4}}}, {.max_wait = 10s});
  const Request& small = send({{&bucket, "key"}}, {.max_wait = 10s});
  run_until(2s);
  const Request& later = send({{&bucket, "key"}}, {.max_wait = 10s});
  const Request& other_key = send({{&bucket, "other"}}, {.max_wait = 10s});
  run_until(1min);
  EXPECT_TRUE(large.admitted_at(4s));
  EXPECT_TRUE(small.admitted_at(5s));
  EXPECT_TRUE(later.admitted_at(6s));
  EXPECT_TRUE(other_key.admitted_at(2s));
}

TEST_P(EngineTest, AWaiterHoldsUpNoOneOnALimitThatDidNotStopIt) {
  send({{&bucket, "heavy", core::Cost{5}}});
  const Request& heavy = send({{&daily, "site"}, {&bucket, "heavy"}}, {.max_wait = 10s});
  EXPECT_TRUE(send({{&daily, "site"}, {&bucket, "light"}}, {.max_wait = 10s}).admitted_at(0s));
  run_until(1min);
  EXPECT_TRUE(heavy.admitted_at(1s));
}

TEST_P(EngineTest, AHopelessWaitIsRefusedAtOnce) {
  send({{&bucket, "key", core::Cost{5}}});
  EXPECT_TRUE(send({{&bucket, "key", core::Cost{3}}}, {.max_wait = 3s - 1us}).refused_at(0s));
  const Request& in_time = send({{&bucket, "key", core::Cost{3}}}, {.max_wait = 3s});
  const Request& too_large = send({{&bucket, "key", core::Cost{6}}}, {.max_wait = core::never});
  EXPECT_TRUE(too_large.refused_at(0s));
  EXPECT_EQ(too_large.permit.verdict().retry_after, core::never);
  run_until(1min);
  EXPECT_TRUE(in_time.admitted_at(3s));
}

TEST_P(EngineTest, ASlowAnswerDoesNotMakeAWaitHopeless) {
  send({{&bucket, "key", core::Cost{5}}});
  const Request& just_in_time = start({{&bucket, "key", core::Cost{3}}}, {.max_wait = 3s});
  elapsed = 1ms;
  run_until(1min);
  EXPECT_TRUE(just_in_time.admitted_at(3s));
}

TEST_P(EngineTest, AWaiterWhoseTimeRunsOutInLineTakesNothing) {
  send({{&bucket, "key", core::Cost{5}}});
  const Request& large = send({{&bucket, "key", core::Cost{5}}}, {.max_wait = 10s});
  const Request& hasty = send({{&bucket, "key"}}, {.max_wait = 2s});
  run_until(1min);
  EXPECT_TRUE(hasty.refused_at(2s));
  EXPECT_GT(hasty.permit.verdict().retry_after, 0s);
  EXPECT_TRUE(large.admitted_at(5s));
}

TEST_P(EngineTest, AWaiterThatHangsUpPassesItsTurnOn) {
  send({{&bucket, "key", core::Cost{5}}});
  Request& large = send({{&bucket, "key", core::Cost{5}}}, {.max_wait = 10s});
  const Request& small = send({{&bucket, "key"}}, {.max_wait = 10s});
  run_until(2s);
  large.permit = {};
  run_until(1min);
  EXPECT_TRUE(small.admitted_at(2s));
}

TEST_P(EngineTest, AFreedSlotGoesToTheFirstWaiterAtOnce) {
  Request& first = send({{&slots, "key"}});
  const Request& second = send({{&slots, "key"}}, {.max_wait = 200ms});
  const Request& third = send({{&slots, "key"}}, {.max_wait = 200ms});
  run_until(123ms);
  first.permit = {};
  run_until(1min);
  EXPECT_TRUE(second.admitted_at(123ms));
  EXPECT_TRUE(third.refused_at(200ms));
}

TEST_P(EngineTest, ARequestBlockedOnlyByHoldsWaitsForThem) {
  Request& holder = send({{&daily, "key", core::Cost{90}, true}});
  const Request& waiter = send({{&daily, "key", core::Cost{50}}}, {.max_wait = 10s});
  run_until(1010ms);
  holder.permit.set_final_cost(0, core::Cost{30});
  const Completion completion = holder.permit.settle();
  run_until(1min);
  EXPECT_TRUE(waiter.admitted_at(1010ms));
  EXPECT_EQ(holder.was_settled, completion == Completion::pending);
  holder.permit = {};
  EXPECT_EQ(used(daily), core::Cost{80});
}

TEST_P(EngineTest, ACallerThatLeavesALeakyBucketGivesItsTurnBack) {
  EXPECT_TRUE(send({{&queue, "key"}}).admitted_at(0s));
  Request& leaves = send({{&queue, "key"}, {&daily, "key"}});
  run_until(1s);
  EXPECT_TRUE(leaves.permit.pending());
  leaves.permit = {};
  run_until(2s);
  const Request& next = send({{&queue, "key"}});
  run_until(1min);
  EXPECT_TRUE(next.admitted_at(10s));
  EXPECT_EQ(used(daily), core::Cost{0});
}

TEST_P(EngineTest, APermitDroppedBeforeItsAnswerLeavesNothingHeld) {
  auto config = std::make_shared<int>();
  const engine::Usage provisional{.tenant = "acme", .requests = 1};
  start({{&slots, std::string(40, 'k')}}, {.usage = &provisional, .pin = config}).permit = {};
  EXPECT_EQ(config.use_count(), GetParam() ? 2 : 1);
  run_until(0s);
  EXPECT_EQ(config.use_count(), 1);
  EXPECT_TRUE(engine.idle());
  EXPECT_EQ(used(slots, std::string(40, 'k')), core::Cost{0});
  ASSERT_EQ(store.recorded.size(), 1U);
  EXPECT_EQ(store.recorded[0].requests, GetParam() ? 0 : 1);
}

TEST_P(EngineTest, AFailedStoreRefusesWithoutWaiting) {
  store.is_down = true;
  const Request& request = send({{&bucket, "key"}}, {.max_wait = 10s});
  EXPECT_TRUE(request.refused_at(0s));
  EXPECT_TRUE(request.permit.verdict().unavailable);
}

TEST_P(EngineTest, BadChargesAreAnErrorAndCostNothing) {
  EXPECT_THROW(send({{&daily, "key"}, {&bucket, "key", core::Cost{-1}}}), std::invalid_argument);
  EXPECT_THROW(send({{&daily, "key"}, {&queue, "a"}, {&queue, "b"}}), std::invalid_argument);
  EXPECT_EQ(used(daily), core::Cost{0});
}

}  // namespace
}  // namespace penstock::test
