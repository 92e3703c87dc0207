#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <penstock/limiter.hpp>

#include "library/limiters/blocking_request.hpp"
#include "library/limiters/single_key_store.hpp"
#include "library/limiters/sweeper.hpp"
#include "limits/engine/memory_store.hpp"
#include "limits/engine/wait_lines.hpp"

namespace penstock::detail {

// These write in place. Returning an optional is slower: the processor stalls when it copies a value that was
// just written in smaller pieces.
inline void copy_out(core::Micros wait, std::optional<core::Micros>& out) {
  out = wait;
  if (wait == core::never) out.reset();
}

inline void copy_out(const engine::Outcome& outcome, Decision& decision) {
  decision.allowed = outcome.allowed;
  decision.remaining = outcome.remaining.count();
  copy_out(outcome.retry_after, decision.retry_after);
  copy_out(outcome.reset_after, decision.reset_after);
  decision.delay = outcome.delay;
}

inline constexpr auto decision_of = [](const engine::Outcome& outcome) {
  Decision decision;
  copy_out(outcome, decision);
  return decision;
};

/// Throws std::invalid_argument if `amount` is negative.
core::Cost checked_cost(std::int64_t amount);

/// The implementation of every public limiter: its limits, its store, its waiting requests and its clock.
class LimiterCore : public std::enable_shared_from_this<LimiterCore> {
 public:
  enum class Shape { single_key, keyed, several };

  struct Request {
    std::string_view key;
    std::span<const NamedCost> costs;
    engine::Intent intent = engine::Intent::charge;
    const Deadline* deadline = nullptr;  ///< Without one the call never waits.
    bool hold = false;
  };

  /// The pointer that a public limiter keeps. Dropping it waits for a callback that is running, which would
  /// otherwise be left to close the store while the program exits.
  static std::shared_ptr<LimiterCore> make(const Limiter::Options& options, Shape shape);
  LimiterCore(const Limiter::Options& options, Shape shape);

  Permit decide(const Request& request);
  void decide_async(const Request& request, std::function<void(Permit)> callback);
  /// Puts the named limit in force as `edit` leaves its options. Throws std::invalid_argument for bad ones.
  void change(std::string_view limit, const std::function<void(LimitOptions&)>& edit);
  bool reset(std::string_view key);

  /// The fast path for one limit with nothing to wait for or settle: it goes straight to the store. Returns
  /// `report(outcome)`.
  template <class Report>
  auto decide_one(std::string_view key, core::Cost cost, engine::Intent intent, Report report) {
    const engine::Limit* const limit = lone_limit_.load(std::memory_order_relaxed);
    if (limit == nullptr) return report(ask_store(key, cost, intent));
    if (memory_) {
      const auto figures = memory_->decide_now(*limit, key, cost, intent);
      return report(engine::Outcome{.allowed = figures.retry_after == core::Micros{},
                                    .remaining = figures.remaining,
                                    .used = figures.used,
                                    .retry_after = figures.retry_after,
                                    .reset_after = figures.reset_after,
                                    .delay = figures.delay});
    }
    engine::Outcome outcome;
    single_key_.decide({limit, {}, cost}, intent, read_clock(clock_), outcome);
    return report(outcome);
  }

  /// Throws std::invalid_argument for an unknown name.
  std::size_t index_of(std::string_view name) const { return limits_.first().index_of(name); }
  const std::string& first_name() const { return limits_.first().limits.front().name; }
  std::size_t keys() const { return memory_ ? memory_->counts().keys : 0; }

 private:
  engine::Outcome ask_store(std::string_view key, core::Cost cost, engine::Intent intent);
  /// Returns whether the request must be settled.
  static bool write_charges(const LimitSet& limits, const Request& request,
                            std::span<engine::Charge> charges);
  /// Takes over a request that is decided, and keeps it in the permit if it must be settled.
  void hand_over(OpenRequest& request, bool must_settle, Permit& permit) const;
  OpenRequest::Shared shared_by_requests() { return {limits_, lines_, clock_}; }
  void report(const engine::Verdict& verdict, Permit& permit) const;

  SingleKeyStore single_key_;
  /// Set while `decide_one` may go straight to `single_key_`, or to `memory_` by the system's clock.
  std::atomic<const engine::Limit*> lone_limit_{nullptr};
  CurrentLimits limits_;
  std::mutex changing_;
  std::atomic<bool> has_had_callbacks_{false};
  Shape shape_;
  Clock* clock_;
  SharedStore shared_;
  std::optional<engine::MemoryStore> memory_;
  engine::Store* store_ = &single_key_;
  engine::WaitLines lines_;
  BlockingRequest::Spares spares_;
  std::optional<Sweeper> sweeper_;
};

}  // namespace penstock::detail
