// folly's side of `scripts/bench library`, which compiles it against conda-forge's package.
#include <folly/TokenBucket.h>
#include <folly/container/F14Map.h>

#include <mutex>
#include <string>

#include "../workloads.hpp"

namespace {

/// folly has no keyed limiter, so this is its buckets in 64 of its own hash maps, each with a lock.
class KeyedBuckets {
 public:
  explicit KeyedBuckets(double a_day = 100) : a_day_(a_day) {}

  bool take(std::string_view key) {
    const std::size_t hash = Map::hasher{}(key);
    Shard& shard = shards_[(hash >> 32) % shards_.size()];
    const std::lock_guard lock{shard.mutex};
    auto found = shard.buckets.find(shard.buckets.prehash(key, hash), key);
    if (found == shard.buckets.end()) found = shard.buckets.try_emplace(std::string{key}, -86'400.0).first;
    return found->second.consume(1, rate_, a_day_);
  }

 private:
  using Map = folly::F14FastMap<std::string, folly::DynamicTokenBucket>;
  struct Shard {
    std::mutex mutex;
    Map buckets;
  };

  double a_day_;
  double rate_ = a_day_ / 86'400;
  std::array<Shard, 64> shards_;
};

void admit(benchmark::State& state) {
  static folly::TokenBucket bucket{1e9, 1e9};
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(bucket.consume(1));
}

void refuse(benchmark::State& state) {
  static folly::TokenBucket bucket{10, 10};
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(bucket.consume(1));
}

void seldom(benchmark::State& state) {
  folly::TokenBucket bucket{1e9, 1e9};
  workloads::every_millisecond(state, [&] { return bucket.consume(1); });
}

void known_keys(benchmark::State& state) {
  KeyedBuckets buckets;
  workloads::known_keys(state, [&](std::string_view key) { return buckets.take(key); });
}

void admitted_keys(benchmark::State& state) {
  KeyedBuckets buckets{1e9};
  workloads::known_keys(state, [&](std::string_view key) { return buckets.take(key); });
}

void new_keys(benchmark::State& state) {
  KeyedBuckets buckets;
  workloads::new_keys(state, [&](std::string_view key) { return buckets.take(key); });
}

BENCHMARK(admit)->Threads(1)->Threads(2)->UseRealTime();
BENCHMARK(refuse);
BENCHMARK(seldom)->UseManualTime()->Iterations(1);
BENCHMARK(known_keys)->Arg(1000);
BENCHMARK(known_keys)->Arg(1'000'000)->Iterations(2'000'000);
BENCHMARK(admitted_keys)->Arg(1000);
BENCHMARK(new_keys)->Iterations(1'000'000);

}  // namespace
