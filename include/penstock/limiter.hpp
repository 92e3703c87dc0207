#pragma once

#include <functional>
#include <penstock/decision.hpp>
#include <penstock/options.hpp>

namespace penstock {

struct LimitOptions {
  std::string name{};
  Algorithm algorithm = Algorithm::token_bucket;
  Rate rate{};
  std::optional<std::int64_t> capacity{};
  std::shared_ptr<const Calendar> calendar{};
  bool global = false;  ///< One allowance for all keys.
  bool shadow = false;  ///< Counts and reports, but never refuses or delays.
  OnFailure on_failure = OnFailure::local;
  std::chrono::microseconds lease{};  ///< With a store: how long quota taken ahead may be spent locally.
};

/// Several limits per key. A request is charged to all of them or to none. Safe across threads.
class Limiter {
 public:
  struct Options {
    std::vector<LimitOptions> limits{};
    Clock* clock = nullptr;  ///< By default the system's. It must outlive the limiter and its permits.
    std::size_t max_keys = 10'000'000;
    SharedStore store{};  ///< Shares the counts with other processes, under the limits' names.
  };
  /// A limit that is not named costs 1. An unknown name or a negative cost throws std::invalid_argument.
  using Costs = std::vector<NamedCost>;

  /// Throws std::invalid_argument for bad options.
  explicit Limiter(const Options& options);
  Limiter(Limiter&&) noexcept = default;
  Limiter& operator=(Limiter&&) noexcept = default;

  /// Takes the costs if all fit now. It never sleeps. Keep the permit while the request is in flight.
  Permit try_acquire(std::string_view key, const Costs& costs = {});
  /// Waits, in arrival order, until the costs fit or the deadline comes, then waits out any leaky bucket's
  /// delay.
  Permit acquire(std::string_view key, const Deadline& deadline = Deadline::forever(),
                 const Costs& costs = {});
  /// Returns at once. The callback runs once, on a thread that all limiters share, so it must not block.
  void acquire_async(std::string_view key, std::function<void(Permit)> callback,
                     const Deadline& deadline = Deadline::forever(), const Costs& costs = {});
  /// Takes provisional costs for the permit to settle. It waits only if given a deadline.
  Permit hold(std::string_view key, const Costs& costs, const std::optional<Deadline>& deadline = {});
  void hold_async(std::string_view key, std::function<void(Permit)> callback, const Costs& costs,
                  const std::optional<Deadline>& deadline = {});
  /// Whether the costs would pass. Nothing is taken.
  Peek peek(std::string_view key, const Costs& costs = {}) const;

  /// These two apply from now on, also to those who wait. What has been used stays used.
  void set_rate(std::string_view limit, const Rate& rate);
  void set_capacity(std::string_view limit, std::int64_t capacity);
  /// Forgets what the key has used, except of global limits and of slots. False if a shared store could not
  /// be told.
  bool reset(std::string_view key);

 private:
  std::shared_ptr<detail::LimiterCore> core_;
};

}  // namespace penstock
