#pragma once

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

// The loads that both Penstock and its peer are timed on.
namespace workloads {

/// Distinct 24-byte keys in a random order, packed so that reading them costs little.
class Keys {
 public:
  explicit Keys(std::int64_t count) : keys_(static_cast<std::size_t>(count)) {
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      std::snprintf(keys_[i].data(), keys_[i].size(), "customer-%015u", static_cast<unsigned>(i));
    }
    shuffle();
  }

  void shuffle() { std::ranges::shuffle(keys_, random_); }

  std::string_view next() {
    if (++next_ == keys_.size()) next_ = 0;
    return {keys_[next_].data(), length};
  }

 private:
  static constexpr std::size_t length = 24;

  std::vector<std::array<char, length + 1>> keys_;
  std::size_t next_ = 0;
  std::mt19937 random_{1};
};

inline double resident_bytes() {
  double size = 0;
  double resident = 0;
  std::ifstream{"/proc/self/statm"} >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

/// Times `take(key)` over `state.range(0)` keys that the limiter already knows.
template <class Take>
void known_keys(benchmark::State& state, Take take) {
  Keys keys{state.range(0)};
  for (std::int64_t i = 0; i < state.range(0); ++i) take(keys.next());
  keys.shuffle();
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(take(keys.next()));
}

/// Times `take()` by a thread that is busy with other work for a millisecond between calls. It is the mean of
/// the fastest 98%, since an interrupt outweighs many calls, less the same for a call that does nothing.
template <class Take>
void every_millisecond(benchmark::State& state, Take take) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t calls = 400;
  constexpr std::size_t kept = calls * 98 / 100;
  const auto time = [](auto call) {
    for (const auto end = Clock::now() + std::chrono::microseconds{500}; Clock::now() < end;) {
    }
    const auto start = Clock::now();
    benchmark::DoNotOptimize(call());
    return std::chrono::duration<double>{Clock::now() - start}.count();
  };
  const auto usual = [](std::vector<double>& seconds) {
    std::ranges::sort(seconds);
    return std::reduce(seconds.begin(), seconds.begin() + kept) / kept;
  };
  for ([[maybe_unused]] auto turn : state) {
    std::vector<double> taking;
    std::vector<double> nothing;
    for (std::size_t call = 0; call < calls; ++call) {
      taking.push_back(time(take));
      nothing.push_back(time([] { return 0; }));
    }
    state.SetIterationTime(usual(taking) - usual(nothing));
  }
}

/// Times `take(key)` on keys never seen before, and reports the process's growth. Run it in a new process.
template <class Take>
void new_keys(benchmark::State& state, Take take) {
  Keys keys{state.max_iterations};
  const double before = resident_bytes();
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(take(keys.next()));
  state.counters["bytes"] = (resident_bytes() - before) / static_cast<double>(state.max_iterations);
}

}  // namespace workloads
