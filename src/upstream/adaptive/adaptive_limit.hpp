#pragma once

#include "limits/core/time.hpp"
#include "upstream/adaptive/round.hpp"

namespace penstock::upstream {

/// Finds how many requests one server should have in flight: `concurrency: auto`.
///
/// There is no limit until latency rises and throughput does not. Then the limit is adjusted to keep latency
/// at 1.65 times the baseline, which is the latency with no queue in the server. A probe measures the
/// baseline: it halves the limit for as long as throughput holds, and doubles it for as long as throughput
/// rises. docs/adaptive-concurrency.md has the reasons.
///
/// It reads no clock, allocates nothing and is not thread-safe.
class AdaptiveLimit {
 public:
  /// The limit of a server that shows no overload. Those of 2,000 servers add up within an `int`.
  static constexpr int unlimited = 1'000'000;

  enum class Outcome {
    served,     ///< Any response that is not a sign of overload, 404 and 500 included.
    refused,    ///< 502, 503, 504, or a connection that failed.
    timed_out,  ///< No response in time.
  };

  /// `wall_offset` is the wall clock less the clock of `now`. Gateways that share a server probe it at the
  /// same wall times, since none of them can empty its queue alone.
  explicit AdaptiveLimit(core::Micros wall_offset = {}) : wall_offset_{wall_offset} {}

  /// At least 1. It may be below `in_flight`.
  int limit() const { return limit_ == unlimited ? unlimited : limit_ + responding_; }
  int in_flight() const { return pending_ + responding_; }
  bool has_room() const { return pending_ < limit_; }

  /// A request takes a slot.
  void on_acquire() { ++pending_; }
  /// At most once for a request, while it has its slot. `latency` runs from sending the request to the
  /// response's head, or to a stream's first token.
  void on_response(core::Micros now, core::Micros latency, Outcome outcome);
  /// Once for each `on_acquire`. `responded` tells whether `on_response` was called for the request.
  void on_release(bool responded) { --(responded ? responding_ : pending_); }

 private:
  enum class Phase {
    adjusting,     ///< Small changes keep latency at its target.
    backing_off,   ///< Latency was far too high, and the limit was cut to what should cure that.
    probing_up,    ///< A probe has doubled the limit.
    probing_down,  ///< A probe has halved it.
  };

  struct Probe {
    core::Micros began{};
    core::Micros ended{};  ///< Between probes, when the last one ended.
    int first_limit = 0;
    int limit_before = 0;  ///< This and `before` are of the round before the latest step.
    Round before{};
    bool baseline_found = false;
  };

  bool round_is_over(core::Micros now) const;
  bool looks_overloaded() const;
  /// A queue delays all requests alike, which narrows their spread, or it makes them fail.
  bool looks_queued() const;
  /// Latency is up but varies as widely as before, as when the service itself has become slower.
  bool looks_slower() const;
  bool worth_limiting(core::Micros now) const;
  void end_round(core::Micros now);
  void adjust(core::Micros now);
  void back_off(double throughput);
  void end_back_off(core::Micros now);
  void begin_probe(core::Micros now, Phase phase);
  /// Halves the limit for `probing_down`, and doubles it for `probing_up`.
  void step(Phase phase);
  void end_step_up(core::Micros now);
  void undo_step_up(core::Micros now);
  void end_step_down(core::Micros now, double throughput);
  void finish_probing_down(core::Micros now, double fall, double excess);
  void end_probe(core::Micros now, bool inconclusive);
  void schedule_probe(core::Micros now);
  void move_baseline(double weight);
  void set_limit(double limit);
  void enter(Phase phase);

  core::Micros wall_offset_;
  // Only requests that await their response can be queueing in the server, so `limit_` bounds those.
  int pending_ = 0;
  int responding_ = 0;
  int limit_ = unlimited;
  double exact_limit_ = unlimited;
  Phase phase_ = Phase::adjusting;
  Probe probe_;

  Round round_;
  int stale_responses_ = 0;  ///< Responses to ignore, since their requests were sent under an earlier limit.
  Round last_round_;
  int streak_ = 0;               ///< Rounds in a row that raised the limit or, if negative, lowered it.
  int saturated_responses_ = 0;  ///< Since the last round that had slots to spare.
  core::Micros last_full_{};     ///< When every slot was last taken.

  double baseline_ = 0;          ///< The congestion with no queue in the server; 0 until it is known.
  double baseline_seconds_ = 0;  ///< The plain mean of latency with no queue.
  double baseline_spread_ = 0;   ///< The spread with no queue.
  double best_throughput_ = 0;   ///< With no limit.

  core::Micros next_probe_{};
  core::Micros probe_period_{};  ///< 0 until the first probe has ended.
};

}  // namespace penstock::upstream
