#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace penstock::telemetry {

/// Durations, from a refusal's to a long LLM stream's. They are read from the event loop's clock, which costs
/// nothing and moves by the millisecond, so no bucket is finer than five.
struct Histogram {
  using Millis = std::chrono::milliseconds;

  static constexpr std::array<Millis::rep, 15> upper_bounds_ms{
      5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10'000, 30'000, 60'000, 120'000, 300'000};

  void add(Millis duration) {
    std::size_t bucket = 0;
    while (bucket < upper_bounds_ms.size() && duration.count() > upper_bounds_ms[bucket]) ++bucket;
    ++buckets[bucket];
    sum += duration;
  }

  Histogram& operator+=(const Histogram& more) {
    for (std::size_t i = 0; i < buckets.size(); ++i) buckets[i] += more.buckets[i];
    sum += more.sum;
    return *this;
  }

  std::uint64_t count() const { return std::reduce(buckets.begin(), buckets.end()); }

  Millis sum{};
  std::array<std::uint64_t, upper_bounds_ms.size() + 1>
      buckets{};  ///< Not cumulative. The last has no bound.
};

}  // namespace penstock::telemetry
