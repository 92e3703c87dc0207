#include "server/telemetry/telemetry.hpp"

#include <gmock/gmock.h>

#include <thread>
#include <tuple>

#include "limits/engine/memory_store.hpp"
#include "limits/engine/system_clock.hpp"
#include "limits/engine/wait_lines.hpp"
#include "server/telemetry/history.hpp"

namespace penstock::telemetry {
namespace {

using namespace std::chrono_literals;
using core::Algorithm;
using engine::Charge;

engine::Limit named(const std::string& name, std::string_view rate,
                    Algorithm algorithm = Algorithm::token_bucket) {
  return {.name = name,
          .id = engine::allowance_id(name, algorithm, engine::Unit::requests),
          .rule = core::make_rule(algorithm, core::parse_rate(rate))};
}

/// An engine on a test clock, with a recorder of its own.
struct Worker final : engine::Driver, engine::PermitListener {
  explicit Worker(Telemetry& telemetry)
      : recorder(telemetry.add_recorder()), engine(store, lines, *this, &recorder) {}

  core::Instant now() override { return time; }
  void poll_at(core::Micros /*steady*/) override {}
  void poll_soon() override {}
  void on_decided() override {}

  engine::Permit ask(std::initializer_list<Charge> charges, engine::AcquireOptions terms = {}) {
    return engine.acquire({charges.begin(), charges.size()}, std::move(terms), *this);
  }

  core::Instant time{1h, 1h};
  engine::MemoryStore store;
  engine::WaitLines lines;
  Recorder& recorder;
  engine::Engine engine;
};

class Counting : public testing::Test {
 protected:
  Telemetry telemetry;
  Worker worker{telemetry};
};

TEST_F(Counting, ARefusalCountsOnlyForTheLimitsThatRefused) {
  const auto tight = named("tight", "2/min");
  const auto loose = named("loose", "100/min");
  auto shadow = named("shadow", "1/min");
  shadow.shadow = true;
  for (int i = 0; i < 5; ++i) worker.ask({{&tight, "a"}, {&loose, "a"}, {&shadow, "a"}});
  worker.ask({{&tight, "a"}}, {.intent = engine::Intent::peek});

  const Snapshot seen = telemetry.snapshot();
  EXPECT_THAT(seen.requests, testing::FieldsAre(2, 3, 0, 0, 0, 0));
  EXPECT_THAT(seen.limits.at("tight"), testing::FieldsAre(2, 3, 0, 0, 1, 0));
  EXPECT_THAT(seen.limits.at("loose"), testing::FieldsAre(2, 0, 0, 0, 0, 0));
  EXPECT_THAT(seen.limits.at("shadow"), testing::FieldsAre(1, 0, 4, 0, 1, 0));
  Refusals refused = worker.recorder.refusals().find({}, engine::system_now().wall);
  refused.merge(10);
  ASSERT_EQ(refused.rows.size(), 2);
  EXPECT_EQ(std::tie(refused.rows[0].name, refused.rows[0].shadow, refused.rows[0].count),
            std::tuple("shadow", true, 4));
  EXPECT_EQ(std::tie(refused.rows[1].name, refused.rows[1].shadow, refused.rows[1].count),
            std::tuple("tight", false, 3));
}

TEST_F(Counting, AQueueEmptiesHoweverItsRequestsLeave) {
  const auto bucket = named("bucket", "1/s");
  const auto leaky = named("leaky", "5/s", Algorithm::leaky_bucket);
  std::vector<engine::Permit> permits;
  for (int i = 0; i < 3; ++i) {
    permits.push_back(worker.ask({{&bucket, "a"}}, {.max_wait = 1min}));
    permits.push_back(worker.ask({{&leaky, "a"}}));
  }
  EXPECT_EQ(telemetry.snapshot().limits.at("bucket").waiting, 2);
  EXPECT_EQ(telemetry.snapshot().limits.at("leaky").waiting, 2);
  worker.time = worker.time + 1s;
  worker.engine.poll();
  EXPECT_EQ(telemetry.snapshot().requests.waiting, 1);
  permits.clear();
  EXPECT_EQ(telemetry.snapshot().requests.waiting, 0);
}

TEST_F(Counting, NamesAreBoundedAndNoCountIsLost) {
  for (std::size_t i = 0; i < max_limits + 50; ++i) {
    const auto limit = named(std::to_string(i), "1/s");
    const engine::Usage usage{.model = limit.name, .requests = 1, .input_tokens = 1};
    worker.ask({{&limit, "a"}}, {.usage = &usage});
  }
  const Snapshot seen = telemetry.snapshot();
  EXPECT_EQ(seen.limits.size(), max_limits + 1);
  EXPECT_EQ(seen.limits.at("(other)").admitted, 50);
  EXPECT_EQ(seen.models.size(), max_models + 1);
  EXPECT_EQ(seen.models.at("(other)").requests, max_limits + 50 - max_models);
}

TEST_F(Counting, WorkersAddUpWhileTheyAreRead) {
  const auto closed = named("closed", "0/s");
  const auto work = [&] {
    Worker own{telemetry};
    for (int i = 0; i < 5000; ++i) own.ask({{&closed, "a"}});
  };
  {
    const std::array<std::jthread, 2> threads{std::jthread{work}, std::jthread{work}};
    for (int i = 0; i < 50; ++i) telemetry.snapshot();
  }
  EXPECT_EQ(telemetry.snapshot().limits.at("closed").refused, 10'000);
}

TEST(Series, KeepsEachOfTheLastSeconds) {
  Series series;
  for (std::int64_t second = 1; second <= 200; ++second)
    series.add({.admitted = second * second, .refused = second});
  EXPECT_EQ(series.admitted.seconds().size(), Growth::length);
  EXPECT_EQ(series.admitted.seconds().back(), 399);
  EXPECT_THAT(series.refused.seconds(), testing::Each(1));
}

TEST(Series, ALimitsFirstSecondIsATenthOfItsRate) {
  Series series;
  series.add({.admitted = 50});
  EXPECT_EQ(series.admitted.per_second(), 5);
}

}  // namespace
}  // namespace penstock::telemetry
