// The loads and services that a concurrency limit is simulated against. Times are in seconds.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>
#include <random>
#include <string_view>
#include <vector>

namespace penstock::test {

/// How service times vary about their mean.
enum class Spread {
  none,
  exponential,
  three_steps,   ///< The sum of three exponential times.
  mixed,         ///< One request in 101 costs a hundred times as much as the others.
  long_tail,     ///< Log-normal, with a 99th percentile of 16 times the median.
  cache_misses,  ///< One request in five costs six times as much as the others.
};

struct Stage {
  double seconds;
  double arrivals;  ///< A second, at random times.
  int workers;
  double service_time;
  double delay = 0;  ///< Added to every service time alike.
};

struct Day {
  std::string_view name;
  std::vector<Stage> stages;
  Spread spread = Spread::none;
  double patience = 1;   ///< A response that takes longer is no success.
  double p99 = 0.4;      ///< What the 99th percentile of successes must stay under.
  bool healthy = false;  ///< The service can do all of it, so nothing may be shed.
  int gateways = 1;
  double late_start = 0;     ///< The last gateway gets no traffic until then.
  double timeout = 60;       ///< The gateway's. The service finishes the work all the same.
  int backlog = 1'000'000;   ///< The service answers 503 when this many wait for a worker.
  double random_errors = 0;  ///< The share that gets 503 whatever the load.
  /// Everything runs at once, slowed by 1 + (in flight / workers)², so throughput peaks and then falls.
  bool thrashes = false;
  /// A response goes on for this long on average after its first token, and keeps its worker.
  double stream_time = 0;
};

inline std::ostream& operator<<(std::ostream& out, const Day& day) {
  return out << day.name;
}

/// A number from `low` to `high`, with each doubling as likely as any other.
inline double draw_between(std::mt19937& random, double low, double high) {
  return low * std::pow(high / low, static_cast<double>(random()) / 4294967296.0);
}

/// A cold start into a flood, and two changes. Each stage has 2 to 64 workers at 5 to 200 ms, whatever the
/// one before it had, and 1.3 to 5 times the load that they can do.
inline Day random_three_stage_day(unsigned seed) {
  constexpr std::array spreads{Spread::none, Spread::exponential, Spread::three_steps, Spread::cache_misses,
                               Spread::long_tail};
  std::mt19937 random{seed};
  Day day{.name = "random", .stages = {}, .spread = spreads[seed % spreads.size()], .patience = 3};
  while (day.stages.size() < 3) {
    const int workers = static_cast<int>(draw_between(random, 2, 65));
    const double service_time = draw_between(random, 0.005, 0.2);
    const double capacity = workers / service_time;
    if (capacity > 1500) continue;
    day.stages.push_back({12, capacity * draw_between(random, 1.3, 5), workers, service_time});
  }
  return day;
}

/// An overloaded service whose speed and width both change at once, each by up to 12 times either way.
inline Day random_day(unsigned seed) {
  std::mt19937 random{seed};
  const auto between = [&](double low, double high) { return draw_between(random, low, high); };
  Day day{.name = "random",
          .stages = {},
          .spread = seed % 2 == 0 ? Spread::three_steps : Spread::none,
          .patience = 3};
  while (day.stages.size() < 2) {
    const int workers = static_cast<int>(between(4, 49));
    const double service_time = between(0.01, 0.12);
    const double capacity = workers / service_time;
    if (capacity > 1000) continue;
    day.stages.push_back({between(12, 20), std::max(1.5 * capacity, 400.0), workers, service_time});
  }
  return day;
}

inline std::vector<Day> simulated_days() {
  return {
      {.name = "capacity_rises_falls_and_returns",
       .stages = {{12, 1000, 8, 0.04}, {12, 1000, 32, 0.04}, {12, 1000, 2, 0.04}, {12, 1000, 8, 0.04}}},
      {.name = "five_times_slower_for_good",
       .stages = {{12, 600, 16, 0.04}, {24, 600, 16, 0.2}},
       .patience = 3,
       .p99 = 1},
      {.name = "five_times_faster_on_fewer_workers",
       .stages = {{12, 500, 40, 0.2}, {24, 500, 8, 0.04}},
       .patience = 3,
       .p99 = 1},
      {.name = "slower_and_wider_then_faster_and_narrower",
       .stages = {{12, 600, 5, 0.012}, {12, 1000, 48, 0.07}, {12, 800, 6, 0.045}},
       .spread = Spread::three_steps},
      {.name = "faster_and_narrower_then_slower_and_wider",
       .stages = {{12, 850, 20, 0.032}, {12, 1100, 3, 0.009}, {12, 550, 11, 0.036}},
       .spread = Spread::cache_misses},
      {.name = "every_request_gains_the_same_delay",
       .stages = {{12, 800, 8, 0.02}, {12, 600, 32, 0.02, 0.08}},
       .spread = Spread::exponential},
      {.name = "slows_down_as_load_grows", .stages = {{40, 800, 16, 0.02}}, .thrashes = true},
      {.name = "cheap_and_dear_routes",
       .stages = {{40, 800, 8, 0.02}},
       .spread = Spread::mixed,
       .patience = 3,
       .p99 = 1.4},
      {.name = "long_tailed_service_times",
       .stages = {{40, 800, 16, 0.04}},
       .spread = Spread::long_tail,
       .patience = 5,
       .p99 = 0.7},
      {.name = "cold_start_into_a_flood", .stages = {{12, 2000, 8, 0.04}}, .spread = Spread::exponential},
      {.name = "mild_overload", .stages = {{120, 120, 4, 0.04}}, .spread = Spread::exponential, .p99 = 0.5},
      {.name = "timeouts", .stages = {{12, 600, 16, 0.04}, {20, 600, 2, 0.04}}, .timeout = 0.25},
      {.name = "excess_gets_503",
       .stages = {{24, 800, 16, 0.04}},
       .spread = Spread::exponential,
       .backlog = 4},
      {.name = "a_tenth_fails_at_any_load", .stages = {{24, 800, 16, 0.04}}, .random_errors = 0.1},
      {.name = "llm_streams",
       .stages = {{300, 16, 32, 0.4}, {300, 16, 64, 0.4}, {300, 16, 16, 0.4}},
       .patience = 60,
       .p99 = 20,
       .stream_time = 8},
      {.name = "three_gateways",
       .stages = {{60, 900, 24, 0.04}, {16, 900, 8, 0.04}},
       .spread = Spread::exponential,
       .p99 = 0.9,
       .gateways = 3,
       .late_start = 10},
      {.name = "very_fast_service",
       .stages = {{4, 24'000, 1, 0.000'1}, {2, 8000, 4, 0.001}},
       .spread = Spread::exponential},
      {.name = "very_wide_service",
       .stages = {{70, 1500, 1000, 1}},
       .spread = Spread::exponential,
       .patience = 20,
       .p99 = 7},
      {.name = "half_an_hour_at_70_percent",
       .stages = {{1800, 35, 2, 0.04}},
       .spread = Spread::exponential,
       .patience = 5,
       .p99 = 0.5,
       .healthy = true},
      {.name = "mixed_routes_at_70_percent",
       .stages = {{120, 280, 8, 0.02}},
       .spread = Spread::mixed,
       .patience = 5,
       .p99 = 1.4,
       .healthy = true},
      {.name = "healthy_cold_start_at_high_load",
       .stages = {{12, 2000, 3000, 1}},
       .spread = Spread::long_tail,
       .patience = 60,
       .p99 = 10,
       .healthy = true},
      {.name = "sparse_traffic_then_a_healthy_surge",
       .stages = {{300, 1, 400, 0.05}, {300, 1, 400, 0.5}, {10, 400, 400, 0.5}},
       .spread = Spread::exponential,
       .patience = 20,
       .p99 = 4,
       .healthy = true},
      {.name = "healthy_surge_and_slowdown",
       .stages = {{20, 10, 400, 0.04}, {6, 1000, 400, 0.04}, {10, 1000, 400, 0.2}},
       .spread = Spread::exponential,
       .patience = 5,
       .p99 = 1.2,
       .healthy = true},
  };
}

}  // namespace penstock::test
