// Penstock's side of `scripts/bench library`, through the public API.
#include <penstock/penstock.hpp>

#include "workloads.hpp"

namespace {

using namespace penstock;

template <class Limit>
Options roomy_options() {
  if (Limit::algorithm == Algorithm::concurrency) return {.capacity = 100};
  // A log keeps a period of requests, so its period is short.
  return {.rate = Limit::algorithm == Algorithm::sliding_log ? "10M/10ms" : "1000M/s"};
}

template <class Limit>
void admit(benchmark::State& state) {
  static Limit limit{roomy_options<Limit>()};
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(limit.try_acquire());
}

void refuse(benchmark::State& state) {
  static TokenBucket bucket{{.rate = "10/s"}};
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(bucket.try_acquire());
}

void seldom(benchmark::State& state) {
  TokenBucket bucket{roomy_options<TokenBucket>()};
  workloads::every_millisecond(state, [&] { return bucket.try_acquire(); });
}

template <class Limit>
void known_keys(benchmark::State& state) {
  Keyed<Limit> limits{{.rate = "100/day"}};
  workloads::known_keys(state, [&](std::string_view key) { return limits.try_acquire(key); });
}

void admitted_keys(benchmark::State& state) {
  Keyed<TokenBucket> buckets{{.rate = "1000M/day"}};
  workloads::known_keys(state, [&](std::string_view key) { return buckets.try_acquire(key); });
}

void new_keys(benchmark::State& state) {
  Keyed<TokenBucket> buckets{{.rate = "100/day"}};
  workloads::new_keys(state, [&](std::string_view key) { return buckets.try_acquire(key); });
}

template <int count>
void several_limits(benchmark::State& state) {
  Limiter::Options options;
  for (int i = 0; i < count; ++i) options.limits.push_back({.name = std::to_string(i), .rate = "1M/day"});
  Limiter limiter{options};
  workloads::known_keys(state, [&](std::string_view key) { return limiter.try_acquire(key).allowed; });
}

void hold_and_settle(benchmark::State& state) {
  Keyed<TokenBucket> buckets{{.rate = "1000M/day"}};
  workloads::known_keys(state, [&](std::string_view key) {
    Permit permit = buckets.hold(key, 100);
    permit.settle(10);
    return permit.allowed;
  });
}

/// The floor: the cheapest way to learn the time.
void read_clock(benchmark::State& state) {
#ifdef __x86_64__
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(__builtin_ia32_rdtsc());
#else
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(std::chrono::steady_clock::now());
#endif
}

BENCHMARK(admit<TokenBucket>)->Name("admit")->Threads(1)->Threads(2)->UseRealTime();
BENCHMARK(refuse);
BENCHMARK(seldom)->UseManualTime()->Iterations(1);
BENCHMARK(admit<LeakyBucket>)->Name("leaky_bucket");
BENCHMARK(admit<SlidingLog>)->Name("sliding_log");
BENCHMARK(admit<SlidingCounter>)->Name("sliding_counter");
BENCHMARK(admit<FixedWindow>)->Name("fixed_window");
BENCHMARK(admit<Concurrency>)->Name("concurrency");
BENCHMARK(known_keys<TokenBucket>)->Name("known_keys")->Arg(1000);
BENCHMARK(known_keys<TokenBucket>)->Name("known_keys")->Arg(1'000'000)->Iterations(2'000'000);
BENCHMARK(admitted_keys)->Arg(1000);
BENCHMARK(known_keys<SlidingLog>)->Name("known_logs")->Arg(1'000'000)->Iterations(1'000'000);
BENCHMARK(new_keys)->Iterations(1'000'000);
BENCHMARK(several_limits<1>)->Name("one_limit")->Arg(1000);
BENCHMARK(several_limits<8>)->Name("eight_limits")->Arg(1000);
BENCHMARK(hold_and_settle)->Arg(1000);
BENCHMARK(read_clock);

}  // namespace
