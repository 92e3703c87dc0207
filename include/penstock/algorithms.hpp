#pragma once

#include <functional>
#include <penstock/decision.hpp>
#include <penstock/options.hpp>
#include <type_traits>
#include <utility>

// Limiters with one limit. All are safe across threads. Constructors throw std::invalid_argument for
// bad options, and the other calls for a negative cost.
//
// The `_async` calls return at once. The callback runs once, on a thread that all limiters share, so it must
// not block. The permit that it gets never blocks either.
namespace penstock {

namespace detail {

/// The implementation of the templates below.
class OneLimit {
 public:
  OneLimit(Algorithm algorithm, const Options& options, bool keyed);
  OneLimit(OneLimit&&) noexcept = default;
  OneLimit& operator=(OneLimit&&) noexcept = default;

  Decision try_acquire(std::string_view key, std::int64_t cost) const;
  Decision peek(std::string_view key, std::int64_t cost) const;
  Permit acquire(std::string_view key, const std::optional<Deadline>& deadline, std::int64_t cost,
                 bool hold) const;
  void acquire_async(std::string_view key, const std::optional<Deadline>& deadline, std::int64_t cost,
                     bool hold, std::function<void(Permit)> callback) const;
  void set_rate(const Rate& rate) const;
  void set_capacity(std::int64_t capacity) const;
  bool reset(std::string_view key) const;
  std::int64_t used(std::string_view key) const;
  std::size_t keys() const;

 private:
  std::shared_ptr<LimiterCore> core_;
};

/// A slot has to be given back, so `Concurrency` returns a permit.
template <Algorithm algorithm>
using Result = std::conditional_t<algorithm == Algorithm::concurrency, Permit, Decision>;

template <Algorithm algorithm>
Result<algorithm> try_acquire(const OneLimit& limit, std::string_view key, std::int64_t cost) {
  if constexpr (algorithm == Algorithm::concurrency) {
    return limit.acquire(key, std::nullopt, cost, false);
  } else {
    return limit.try_acquire(key, cost);
  }
}

}  // namespace detail

/// One allowance.
template <Algorithm kind>
class BasicLimiter {
 public:
  static constexpr Algorithm algorithm = kind;
  using Result = detail::Result<kind>;

  explicit BasicLimiter(const Options& options) : limit_(kind, options, false) {}

  /// Takes `cost` if it fits now. It never sleeps: a leaky bucket's `delay` is the caller's to wait out.
  Result try_acquire(std::int64_t cost = 1) { return detail::try_acquire<kind>(limit_, {}, cost); }
  /// Waits, in arrival order, until `cost` fits, then waits out any leaky bucket's delay. It refuses as soon
  /// as it knows that the cost will not fit by the deadline.
  Result acquire(const Deadline& deadline = Deadline::forever(), std::int64_t cost = 1) {
    return limit_.acquire({}, deadline, cost, false);
  }
  void acquire_async(std::function<void(Result)> callback, const Deadline& deadline = Deadline::forever(),
                     std::int64_t cost = 1) {
    limit_.acquire_async({}, deadline, cost, false, std::move(callback));
  }
  /// Takes a provisional `cost` for the permit to settle. It waits only if given a deadline.
  Permit hold(std::int64_t cost, const std::optional<Deadline>& deadline = {}) {
    return limit_.acquire({}, deadline, cost, true);
  }
  void hold_async(std::function<void(Permit)> callback, std::int64_t cost,
                  const std::optional<Deadline>& deadline = {}) {
    limit_.acquire_async({}, deadline, cost, true, std::move(callback));
  }
  /// Whether `cost` would pass. Nothing is taken.
  [[nodiscard]] Decision peek(std::int64_t cost = 1) const { return limit_.peek({}, cost); }
  /// The whole units in use: a leaky bucket's depth, or the requests in flight.
  [[nodiscard]] std::int64_t used() const { return limit_.used({}); }

  /// These two apply from now on, also to those who wait. What has been used stays used.
  void set_rate(const Rate& rate) { limit_.set_rate(rate); }
  void set_capacity(std::int64_t capacity) { limit_.set_capacity(capacity); }
  /// Forgets what has been used. False if a shared store could not be told.
  bool reset()
    requires(kind != Algorithm::concurrency)
  {
    return limit_.reset({});
  }

 private:
  detail::OneLimit limit_;
};

/// Allows bursts of up to `capacity`, and refills continuously.
using TokenBucket = BasicLimiter<Algorithm::token_bucket>;
/// Spaces requests evenly, and queues up to `capacity`.
using LeakyBucket = BasicLimiter<Algorithm::leaky_bucket>;
/// Admits at most the rate's amount in any span of one period.
using SlidingLog = BasicLimiter<Algorithm::sliding_log>;
/// Estimates a sliding log from two counts.
using SlidingCounter = BasicLimiter<Algorithm::sliding_counter>;
/// Admits the rate's amount in each aligned window.
using FixedWindow = BasicLimiter<Algorithm::fixed_window>;
/// Allows `capacity` permits at a time.
using Concurrency = BasicLimiter<Algorithm::concurrency>;

/// One allowance per key, as in `Keyed<SlidingLog>`. Its calls are those of `Limit`, with the key first.
/// A background thread frees idle keys.
template <class Limit>
class Keyed {
 public:
  using Result = typename Limit::Result;

  explicit Keyed(const Options& options) : limit_(Limit::algorithm, options, true) {}

  Result try_acquire(std::string_view key, std::int64_t cost = 1) {
    return detail::try_acquire<Limit::algorithm>(limit_, key, cost);
  }
  Result acquire(std::string_view key, const Deadline& deadline = Deadline::forever(),
                 std::int64_t cost = 1) {
    return limit_.acquire(key, deadline, cost, false);
  }
  void acquire_async(std::string_view key, std::function<void(Result)> callback,
                     const Deadline& deadline = Deadline::forever(), std::int64_t cost = 1) {
    limit_.acquire_async(key, deadline, cost, false, std::move(callback));
  }
  Permit hold(std::string_view key, std::int64_t cost, const std::optional<Deadline>& deadline = {}) {
    return limit_.acquire(key, deadline, cost, true);
  }
  void hold_async(std::string_view key, std::function<void(Permit)> callback, std::int64_t cost,
                  const std::optional<Deadline>& deadline = {}) {
    limit_.acquire_async(key, deadline, cost, true, std::move(callback));
  }
  [[nodiscard]] Decision peek(std::string_view key, std::int64_t cost = 1) const {
    return limit_.peek(key, cost);
  }
  [[nodiscard]] std::int64_t used(std::string_view key) const { return limit_.used(key); }

  /// For every key.
  void set_rate(const Rate& rate) { limit_.set_rate(rate); }
  void set_capacity(std::int64_t capacity) { limit_.set_capacity(capacity); }
  bool reset(std::string_view key)
    requires(Limit::algorithm != Algorithm::concurrency)
  {
    return limit_.reset(key);
  }

  /// The keys in this process's memory.
  [[nodiscard]] std::size_t size() const { return limit_.keys(); }

 private:
  detail::OneLimit limit_;
};

}  // namespace penstock
