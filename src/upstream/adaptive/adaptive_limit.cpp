#include "upstream/adaptive/adaptive_limit.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace penstock::upstream {
namespace {

// These are differences in `Round::congestion`, a logarithm: 0.7 is a factor of two. Halving or doubling the
// limit moves it by 0.7 if requests are queueing, and not at all if they are not.
constexpr double target_excess = 0.5;    // 1.65 times the baseline's latency.
constexpr double overload_excess = 0.9;  // 2.5 times.
constexpr double negligible_change = 0.1;
constexpr double significant_fall = 0.25;   // After halving the limit: there was a queue.
constexpr double significant_rise = 0.3;    // After doubling it: there is one now.
constexpr double proportional_fall = 0.55;  // Latency nearly halved too, so some queue may be left.

/// If a service's latencies vary less than this, a queue cannot be detected from their spread.
constexpr double min_useful_spread = 0.3;
/// A spread that has shrunk to this share of its earlier value is a sign of a queue.
constexpr double queued_spread_ratio = 0.7;

/// Fewer pending requests than this are not an overload, however slow they are.
constexpr int min_overload_pending = 16;
constexpr int min_round_responses = 8;
constexpr int max_round_responses = 200;
/// A server at 70% load fills its slots now and then, but not for this many responses in a row.
constexpr int sustained_overload_responses = 150;
constexpr core::Micros shortest_round = std::chrono::milliseconds{50};
constexpr core::Micros long_round = std::chrono::seconds{1};
constexpr core::Micros shortest_probe_period = std::chrono::seconds{8};
constexpr core::Micros pause_before_probing_up = std::chrono::seconds{3};
constexpr core::Micros lift_limit_after = std::chrono::seconds{10};

}  // namespace

void AdaptiveLimit::on_response(core::Micros now, core::Micros latency, Outcome outcome) {
  if (phase_ == Phase::adjusting && saturated_responses_ >= sustained_overload_responses &&
      now >= next_probe_) {
    round_ = round_.next();
    begin_probe(now, Phase::probing_down);
  }
  if (stale_responses_ == 0) {
    if (round_.responses++ == 0) round_.start = now;
    if (outcome != Outcome::refused) round_.add(latency);
    if (outcome != Outcome::served) ++round_.failures;
    if (!has_room()) ++round_.at_limit;
    if (round_is_over(now)) end_round(now);
  } else if (pending_ <= limit_) {
    --stale_responses_;
  }
  --pending_;
  ++responding_;
}

bool AdaptiveLimit::round_is_over(core::Micros now) const {
  if (round_.responses < min_round_responses || now - round_.start < shortest_round) return false;
  if (core::in_seconds(now - round_.start) < baseline_seconds_) return false;
  if (round_.responses >= max_round_responses) return true;
  if (round_.responses >= 3 * min_round_responses && now - round_.start >= long_round) return true;
  // Measure the first baseline quickly, even if roughly, before a flood can build a queue and inflate it.
  if (baseline_ == 0) return round_.standard_error() <= 0.3;
  if (phase_ == Phase::adjusting) return round_.standard_error() <= 0.1 || looks_overloaded();
  // Requests that queue together have similar latencies, so a small sample looks more precise than it is.
  if (round_.responses < limit_) return false;
  return round_.standard_error() <=
         (looks_overloaded() ? 0.2 : 0.15) * std::min(1.0, round_.responses / 24.0);
}

bool AdaptiveLimit::looks_overloaded() const {
  return round_.congestion() - 2.5 * round_.standard_error() > baseline_ + overload_excess;
}

bool AdaptiveLimit::looks_queued() const {
  return (baseline_spread_ >= min_useful_spread &&
          round_.spread() <= queued_spread_ratio * baseline_spread_) ||
         round_.failed_share() >= 0.25;
}

bool AdaptiveLimit::looks_slower() const {
  return round_.log_latency() > baseline_ + significant_fall && baseline_spread_ > min_useful_spread &&
         round_.spread() > 0.95 * baseline_spread_ && !looks_queued();
}

bool AdaptiveLimit::worth_limiting(core::Micros now) const {
  // A round that includes idle time understates the throughput.
  const double busy_seconds = core::in_seconds(long_round) + 2 * round_.responses * round_.mean_seconds();
  return core::in_seconds(now - round_.start) < busy_seconds &&
         pending_ >= std::min(limit_ / 2, min_overload_pending);
}

void AdaptiveLimit::end_round(core::Micros now) {
  const int successes = round_.responses - round_.failures;
  const double throughput = successes / core::in_seconds(now - round_.start);
  const double noise = 2 / std::sqrt(successes + 1);
  const bool throughput_rose = throughput > best_throughput_ * (1.1 + noise);
  last_round_ = round_;
  if (round_.at_limit > 0) last_full_ = now;
  saturated_responses_ = round_.saturated()
                             ? std::min(saturated_responses_ + round_.responses, sustained_overload_responses)
                             : 0;

  if (phase_ == Phase::probing_down) {
    end_step_down(now, throughput);
  } else if (phase_ == Phase::probing_up) {
    end_step_up(now);
  } else if (phase_ == Phase::backing_off) {
    end_back_off(now);
  } else if (baseline_ == 0 || (limit_ == unlimited && throughput_rose)) {
    // In a surge the quickest responses arrive first, so latency seems to rise although the server keeps up.
    // While throughput is still rising, the latency is therefore taken as the baseline.
    baseline_ = round_.log_latency() + round_.standard_error();
    baseline_seconds_ = round_.mean_seconds();
    baseline_spread_ = round_.spread();
    best_throughput_ = throughput * (1 + 1.2 * noise);
  } else if (looks_overloaded() && worth_limiting(now)) {
    back_off(throughput);
  } else if (round_.saturated() && looks_slower() && now - probe_.ended > pause_before_probing_up) {
    begin_probe(now, Phase::probing_up);
  } else {
    adjust(now);
  }
  round_ = round_.next();
}

void AdaptiveLimit::adjust(core::Micros now) {
  if (now - last_full_ > lift_limit_after) set_limit(unlimited);
  if (saturated_responses_ < sustained_overload_responses) schedule_probe(now);
  if (round_.congestion() + 3 * round_.standard_error() < baseline_) move_baseline(0.5);

  const double headroom = baseline_ + target_excess - round_.congestion();
  if (headroom > 0) {
    // A moving average, since one round may have none of the rare, slow requests that dominate the mean.
    const double unqueued = round_.mean_seconds() * std::exp(std::min(baseline_ - round_.congestion(), 0.0));
    baseline_seconds_ += 0.1 * (unqueued - baseline_seconds_);
  }
  if (headroom > 0 && round_.at_limit > 0) {
    streak_ = std::clamp(streak_ + 1, 1, 10);
    set_limit(exact_limit_ * std::exp(headroom * std::min(0.15 * streak_, 0.6)));
  } else if (headroom < 0 && round_.saturated()) {
    // If four decreases have not helped, the server may have become slower. The next probe finds out.
    if (streak_ <= -4) return;
    streak_ = std::min(streak_, 0) - 1;
    set_limit(exact_limit_ * std::exp(std::max(headroom / 3, -0.1)));
  } else {
    streak_ = 0;
  }
}

void AdaptiveLimit::back_off(double throughput) {
  if (round_.log_latency() < baseline_ + overload_excess && round_.failed_share() < 0.9) {
    // The server rejects what it cannot handle and queues nothing, so its capacity is near what is pending.
    set_limit(0.85 * std::min(limit_, pending_));
  } else {
    // By Little's law, this concurrency gives the present throughput at the baseline's latency.
    const double needed = throughput * baseline_seconds_;
    const double least = round_.saturated() ? exact_limit_ / 4 : 0;
    set_limit(std::min(std::max(2 * needed + 1, least), exact_limit_));
  }
  enter(Phase::backing_off);
}

void AdaptiveLimit::end_back_off(core::Micros now) {
  if (round_.congestion() < baseline_ + overload_excess) return enter(Phase::adjusting);
  // A probe in either direction finds the baseline. Latencies that vary widely need a large sample, which a
  // higher limit collects sooner.
  begin_probe(
      now, round_.spread() > min_useful_spread && !looks_queued() ? Phase::probing_up : Phase::probing_down);
}

void AdaptiveLimit::begin_probe(core::Micros now, Phase phase) {
  probe_.began = now;
  probe_.first_limit = limit_;
  step(phase);
}

void AdaptiveLimit::step(Phase phase) {
  probe_.before = last_round_;
  probe_.limit_before = limit_;
  set_limit(limit_ * (phase == Phase::probing_up ? 2 : 0.5));
  enter(phase);
}

void AdaptiveLimit::end_step_up(core::Micros now) {
  const Round& before = probe_.before;
  if (!probe_.baseline_found) {
    if (round_.congestion() - before.congestion() > significant_rise ||
        round_.spread() < queued_spread_ratio * before.spread())
      return undo_step_up(now);
    // Throughput rose with the limit, so there was no queue before.
    probe_.baseline_found = true;
    baseline_ = before.congestion();
    baseline_seconds_ = before.mean_seconds();
  }
  const double excess = round_.congestion() - baseline_;
  if (excess < 2 * round_.standard_error()) move_baseline(0.5);
  if (round_.saturated()) {
    if (excess < significant_rise && !looks_queued()) return step(Phase::probing_up);
    // Failures can make the excess very large. Half of this limit caused no overload, so go no lower.
    set_limit(limit_ * std::max(std::exp(target_excess - excess), 0.5));
  }
  end_probe(now, false);
}

void AdaptiveLimit::undo_step_up(core::Micros now) {
  last_round_ = probe_.before;
  set_limit(probe_.limit_before);
  if (last_round_.congestion() > baseline_ + overload_excess) return step(Phase::probing_down);
  probe_ = {.ended = now};
  enter(Phase::adjusting);
}

void AdaptiveLimit::end_step_down(core::Micros now, double throughput) {
  if (round_.failed_share() > 0.9) return limit_ > 1 ? step(Phase::probing_down) : end_probe(now, false);
  const double fall = std::max(probe_.before.congestion() - round_.congestion(),
                               probe_.before.log_latency() - round_.log_latency());
  const double excess = round_.congestion() - baseline_;
  // The server changed during the probe, so the comparison means nothing.
  if (excess > overload_excess && fall < -significant_fall - 2 * round_.standard_error())
    return back_off(throughput);

  // If latency fell with the limit, some queue may be left, unless latency is now back at the baseline.
  const bool queue_left =
      excess > target_excess || looks_queued()
          ? fall > significant_fall + round_.latency_standard_error()
          : fall > proportional_fall && excess < -negligible_change - 2 * round_.standard_error();
  if (limit_ > 1 && queue_left) return step(Phase::probing_down);
  finish_probing_down(now, fall, excess);
}

void AdaptiveLimit::finish_probing_down(core::Micros now, double fall, double excess) {
  const bool queued = looks_queued();
  const bool inconclusive = queued && excess > significant_fall;
  if (!queued || excess < 0) {
    // A small change may be noise, so the baseline moves only part of the way.
    move_baseline(excess > target_excess || excess < -2 * round_.standard_error() ? 1 : 0.3);
  } else if (inconclusive && std::abs(fall) < negligible_change) {
    // Either every request has gained the same delay, or other gateways' requests are queueing. Assume the
    // first, and probe again soon.
    move_baseline(1);
  }

  const double on_target = probe_.limit_before * std::exp(std::clamp(target_excess - fall, -0.2, 0.5));
  if (fall < significant_fall && !queued && round_.usual_failures < 0.02) {
    // Throughput fell with the limit, so there was no queue, and a higher limit may bring more.
    probe_.baseline_found = true;
    set_limit(on_target);
    return enter(Phase::probing_up);
  }
  set_limit(std::min<double>(on_target, probe_.first_limit));
  end_probe(now, inconclusive);
}

void AdaptiveLimit::end_probe(core::Micros now, bool inconclusive) {
  // Periods are powers of two, so that gateways with different ones still probe together.
  probe_period_ = shortest_probe_period / (inconclusive ? 4 : 1);
  while (probe_period_ < (inconclusive ? 3 : 7) * (now - probe_.began)) probe_period_ *= 2;
  schedule_probe(now);
  probe_ = {.ended = now};
  enter(Phase::adjusting);
}

void AdaptiveLimit::schedule_probe(core::Micros now) {
  if (probe_period_ > core::Micros{})
    next_probe_ = now + probe_period_ - (now + wall_offset_) % probe_period_;
}

void AdaptiveLimit::move_baseline(double weight) {
  const double change = weight * (round_.congestion() - baseline_);
  baseline_ += change;
  // The spread narrows only slowly, so that a queue that was mistaken for the baseline can still be detected.
  const double widening = round_.spread() - baseline_spread_;
  baseline_spread_ += std::min(weight, widening > 0 ? 0.5 : 0.1) * widening;
  baseline_seconds_ =
      std::abs(change) > target_excess ? round_.mean_seconds() : baseline_seconds_ * std::exp(change);
}

void AdaptiveLimit::set_limit(double limit) {
  exact_limit_ = std::clamp<double>(limit, 1, unlimited);
  limit_ = static_cast<int>(std::ceil(exact_limit_));
}

void AdaptiveLimit::enter(Phase phase) {
  phase_ = phase;
  streak_ = 0;
  stale_responses_ = limit_;
}

}  // namespace penstock::upstream
