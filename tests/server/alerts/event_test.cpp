#include "server/alerts/event.hpp"

#include <gmock/gmock.h>

#include <set>

#include "policy/config/config.hpp"

namespace penstock::alerts {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

engine::Limit daily(std::int64_t amount, core::Algorithm algorithm = core::Algorithm::fixed_window) {
  return {.name = "calls", .rule = core::make_rule(algorithm, core::Rate{Cost{amount}, 24h})};
}

TEST(Alert, AThresholdIsReachedAtItsExactAmount) {
  const engine::Limit limit = daily(999);
  EXPECT_FALSE(has_reached({limit, "k", Cost{799}}, 80));
  EXPECT_TRUE(has_reached({limit, "k", Cost{800}}, 80));
  EXPECT_FALSE(has_reached({limit, "k", Cost{998}}, 100));
  EXPECT_TRUE(has_reached({limit, "k", Cost{999}}, 100));
  EXPECT_TRUE(has_reached({limit, "k", core::max_level}, 100));
  EXPECT_FALSE(has_reached({daily(0), "k", Cost{}}, 100));
}

TEST(Alert, ARefusalReachesAHundredPercentOnlyIfSpendingCausedIt) {
  const engine::Limit limit = daily(100);
  const auto is_used_up = [&](std::int64_t spent, std::int64_t needed) {
    return has_reached({.limit = limit, .key = "k", .spent = Cost{spent}, .refused = Cost{needed}}, 100);
  };
  EXPECT_TRUE(is_used_up(95, 6));
  EXPECT_FALSE(is_used_up(95, 5));
  EXPECT_TRUE(is_used_up(67, 34));
  EXPECT_FALSE(is_used_up(67, 33));
  EXPECT_TRUE(is_used_up(1, 100));
  EXPECT_FALSE(is_used_up(50, 101));
  EXPECT_FALSE(is_used_up(95, 101));
}

TEST(Alert, ARefusalReachesLowerThresholdsOnlyNearTheEnd) {
  const engine::Limit limit = daily(100);
  EXPECT_FALSE(has_reached({.limit = limit, .key = "k", .spent = Cost{67}, .refused = Cost{34}}, 80));
  EXPECT_TRUE(has_reached({.limit = limit, .key = "k", .spent = Cost{91}, .refused = Cost{34}}, 95));
}

TEST(Alert, ABalanceIsMeasuredAgainstItsLatestGrant) {
  const engine::Limit limit = daily(1010);
  EXPECT_FALSE(has_reached({limit, "k", Cost{1007}, Cost{10}}, 80));
  EXPECT_TRUE(has_reached({limit, "k", Cost{1008}, Cost{10}}, 80));
}

TEST(Alert, ItsIdFollowsTheKeyWindowCapacityAndThresholdAlone) {
  const auto id = [](const engine::Limit& limit, const char* key, Micros wall, int percent) {
    const Cost spent{wall.count()};
    return event_id(
        {.limit = limit, .key = key, .spent = spent, .window_end = alert_window_end(limit.rule, wall)},
        percent);
  };
  for (const auto algorithm : {core::Algorithm::fixed_window, core::Algorithm::token_bucket}) {
    const engine::Limit limit = daily(100, algorithm);
    EXPECT_EQ(id(limit, "ann", 1h, 80), id(limit, "ann", 23h, 80));
    const std::set ids{id(limit, "ann", 1h, 80), id(limit, "bob", 1h, 80), id(limit, "ann", 24h, 80),
                       id(limit, "ann", 1h, 90), id(daily(101, algorithm), "ann", 1h, 80)};
    EXPECT_EQ(ids.size(), 5U);
  }
}

TEST(Alert, AConfigThatMeansNothingIsRefusedWithoutItsSecrets) {
  const auto errors = [](const std::string& limit,
                         const std::string& section = "{webhook: 'http://a.test/'}") {
    try {
      config::parse("limits: {a: {" + limit + "}}\nalerts: " + section);
      return std::string{};
    } catch (const config::Error& error) {
      return std::string{error.what()};
    }
  };
  EXPECT_EQ(errors("rate: 5/day, alerts: [100%, 80%]"), "");
  for (const std::string wrong : {"80", "0.8", "0%", "101%", "80.5%", "{}"})
    EXPECT_THAT(errors("rate: 5/day, alerts: [" + wrong + "]"), HasSubstr("whole percentage"));
  EXPECT_THAT(errors("rate: 5/day, alerts: [80%, 80%]"), HasSubstr("twice"));
  EXPECT_THAT(errors("algorithm: concurrency, capacity: 5, alerts: 80%"), HasSubstr("nothing is spent"));
  EXPECT_THAT(errors("algorithm: leaky_bucket, rate: 5/s, alerts: 80%"), HasSubstr("nothing is spent"));
  EXPECT_THAT(errors("rate: 5/day, lease: 1s, alerts: 80%"), HasSubstr("leased"));
  EXPECT_THAT(errors("rate: 5/day, alerts: 80%", ""), HasSubstr("nowhere to go"));
  EXPECT_THAT(errors("rate: 5/day", "{webhook: 'ftp://hidden', secret: hidden}"),
              AllOf(HasSubstr("not an http"), HasSubstr("base64"), Not(HasSubstr("hidden"))));
}

}  // namespace
}  // namespace penstock::alerts
