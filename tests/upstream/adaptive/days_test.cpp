#include "days.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <string>
#include <vector>

#include "rivals.hpp"
#include "simulation.hpp"
#include "support/effort.hpp"

namespace penstock::test {
namespace {

using upstream::AdaptiveLimit;

bool meets_targets(const Day& day, const Score& score) {
  return score.used >= 0.9 && score.quiet_served >= 0.95 && score.p99 < day.p99 &&
         (!day.healthy || score.shed == 0);
}

struct SeedSummary {
  Score mean{.used = 0, .quiet_served = 0};
  int met = 0;
};

template <class Limit>
SeedSummary simulate_seeds(const Day& day, int seeds) {
  SeedSummary summary;
  for (int seed = 1; seed <= seeds; ++seed) {
    const Score score = Simulation<Limit>{day, static_cast<unsigned>(seed)}.run();
    summary.mean.used += score.used / seeds;
    summary.mean.quiet_served += score.quiet_served / seeds;
    summary.mean.p99 += score.p99 / seeds;
    summary.met += meets_targets(day, score) ? 1 : 0;
  }
  return summary;
}

class SimulatedDay : public testing::TestWithParam<Day> {};

// Some days are random enough to defeat an odd seed, so a long run asks for 17 in 20.
TEST_P(SimulatedDay, MeetsItsTargets) {
  const int seeds = rounds(1, 20);
  const auto [mean, met] = simulate_seeds<AdaptiveLimit>(GetParam(), seeds);
  EXPECT_GE(20 * met, 17 * seeds) << "used " << mean.used << ", quiet served " << mean.quiet_served
                                  << ", p99 " << mean.p99;
}

INSTANTIATE_TEST_SUITE_P(, SimulatedDay, testing::ValuesIn(simulated_days()),
                         [](const auto& instance) { return std::string{instance.param.name}; });

TEST(SimulatedDays, HalfAnHourAt70PercentShedsNothingAndLeavesTheLimitReadyForAFlood) {
  const Day day{
      .stages = {{1800, 35, 2, 0.04}, {20, 500, 2, 0.04}}, .spread = Spread::exponential, .patience = 5};
  int arrivals_below_workers = 0;  // Of about 63,000. A probe may cause a few.
  int highest_in_flood = 0;
  Simulation<AdaptiveLimit> simulation{day, 2};
  int shed_before_flood = 0;
  simulation.run([&](double time, int limit) {
    if (time < 1800 && limit < 2) ++arrivals_below_workers;
    if (time < 1800) shed_before_flood = simulation.shed();
    if (time > 1810) highest_in_flood = std::max(highest_in_flood, limit);
  });
  EXPECT_EQ(shed_before_flood, 0);
  EXPECT_LT(arrivals_below_workers, 300);
  EXPECT_LE(highest_in_flood, 8);
}

/// The share of the workers that the limit let work, between two times counted from the second stage's start.
double share_allowed(const Day& day, unsigned seed, double from, double to) {
  double sum = 0;
  int arrivals = 0;
  Simulation<AdaptiveLimit>{day, seed}.run([&](double time, int limit) {
    const double since_change = time - day.stages[0].seconds;
    if (since_change < from || since_change >= to) return;
    sum += std::min(1.0, static_cast<double>(limit) / day.stages[1].workers);
    ++arrivals;
  });
  return sum / arrivals;
}

TEST(SimulatedDays, AServiceThatBecomesSlowerAndWiderIsNotStarved) {
  const Day day{.stages = {{4, 600, 5, 0.012}, {4, 1000, 48, 0.07}}, .spread = Spread::three_steps};
  const int seeds = rounds(4, 100);
  double mean = 0;
  for (int seed = 1; seed <= seeds; ++seed)
    mean += share_allowed(day, static_cast<unsigned>(seed), 2, 4) / seeds;
  EXPECT_GT(mean, 0.6);
}

TEST(SimulatedDays, NineInTenRandomChangesOfSpeedAndWidthAreFollowedWithinFourSeconds) {
  const int seeds = rounds(4, 200);
  int followed = 0;
  for (unsigned seed = 1; seed <= static_cast<unsigned>(seeds); ++seed)
    followed += share_allowed(random_day(seed), seed, 4, 6) >= 0.75 ? 1 : 0;
  EXPECT_GE(10 * followed, 9 * seeds);
}

// A long run prints the figures in docs/adaptive-concurrency.md. Tune on other seeds than these.
TEST(SimulatedDays, NineInTenRandomStagesUseNineTenthsOfTheCapacityAndServeTheQuietTenants) {
  constexpr unsigned first_seed = 100'001;
  const auto days = static_cast<unsigned>(rounds(4, 500));
  std::vector<Score> stages;
  for (unsigned seed = first_seed; seed < first_seed + days; ++seed) {
    const Day day = random_three_stage_day(seed);
    Simulation<AdaptiveLimit> simulation{day, seed};
    simulation.run();
    for (std::size_t i = 0; i < day.stages.size(); ++i) stages.push_back(simulation.stage_score(i));
  }
  const auto share = [&](auto passes) {
    return static_cast<double>(std::ranges::count_if(stages, passes)) / static_cast<double>(stages.size());
  };
  const double busy = share([](const Score& stage) { return stage.used >= 0.9; });
  const double fair = share([](const Score& stage) { return stage.quiet_served >= 0.95; });
  std::printf("Of %zu stages, %.1f%% are busy and %.1f%% fair\n", stages.size(), 100 * busy, 100 * fair);
  EXPECT_GE(busy, 0.9);
  EXPECT_GE(fair, 0.9);
}

/// Prints a cell of the table, and returns how many seeds met the targets.
template <class Limit>
int print_cell(const Day& day, int seeds) {
  const auto [mean, met] = simulate_seeds<Limit>(day, seeds);
  std::printf(" %d: %.0f%%, %.2f s |", met, 100 * mean.used, mean.p99);
  return met;
}

// Prints the table in docs/adaptive-concurrency.md.
TEST(SimulatedDays, AreMetMoreOftenThanByAnyRival) {
  const int seeds = rounds(0, 20);
  if (seeds == 0) GTEST_SKIP() << "only with PENSTOCK_LONG=1";
  int ours = 0;
  int gradient2 = 0;
  int vegas = 0;
  int little = 0;
  for (const Day& day : simulated_days()) {
    std::string title{day.name};
    std::ranges::replace(title, '_', ' ');
    std::printf("| %s | %g s |", title.c_str(), day.p99);
    ours += print_cell<AdaptiveLimit>(day, seeds);
    gradient2 += print_cell<Rival<Gradient2>>(day, seeds);
    vegas += print_cell<Rival<Vegas>>(day, seeds);
    little += print_cell<Rival<LittlesLaw>>(day, seeds);
    std::printf("\n");
  }
  EXPECT_GT(ours, std::max({gradient2, vegas, little}));
}

}  // namespace
}  // namespace penstock::test
