#include "upstream/adaptive/adaptive_limit.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace penstock::upstream {
namespace {

// Differences of level (see Round). Halving or doubling a limit moves the level by 0.7 if throughput stays as
// it was, and not at all if throughput follows the limit.
constexpr double target_excess = 0.5;  // 1.65 times the baseline's latency.
constexpr double alarm_excess = 0.9;   // 2.5 times.
constexpr double no_change = 0.1;
constexpr double telling_fall = 0.25;  // A probe has found a queue.
constexpr double telling_rise = 0.3;   // A raise has made one.
constexpr double full_fall = 0.55;     // There may be more of it.

/// Below this, a service's times vary too little for their spread to tell of a queue.
constexpr double telling_spread = 0.3;
/// A spread that has shrunk to this share tells of one.
constexpr double narrowed = 0.7;

/// So few requests are no overload, however slow they are.
constexpr int harmless_pending = 16;
constexpr int fewest_responses = 8;
constexpr int most_responses = 200;
/// A server at 70% load fills its slots now and then, but not for this many responses on end.
constexpr int responses_of_overload = 150;
constexpr core::Micros shortest_round = std::chrono::milliseconds{50};
constexpr core::Micros long_round = std::chrono::seconds{1};
constexpr core::Micros shortest_probe_period = std::chrono::seconds{8};
constexpr core::Micros pause_before_raise = std::chrono::seconds{3};
constexpr core::Micros lift_limit_after = std::chrono::seconds{10};

}  // namespace

void AdaptiveLimit::on_response(core::Micros now, core::Micros latency, Outcome outcome) {
  if (phase_ == Phase::steering && saturated_responses_ >= responses_of_overload && now >= next_probe_) {
    round_ = round_.next();
    begin_trial(now, Phase::probing);
  }
  if (unsettled_ == 0) {
    if (round_.responses++ == 0) round_.start = now;
    if (outcome != Outcome::refused) round_.add(latency);
    if (outcome != Outcome::served) ++round_.failures;
    if (!has_room()) ++round_.at_limit;
    if (round_is_over(now)) end_round(now);
  } else if (pending_ <= limit_) {
    --unsettled_;
  }
  --pending_;
  ++responding_;
}

bool AdaptiveLimit::round_is_over(core::Micros now) const {
  if (round_.responses < fewest_responses || now - round_.start < shortest_round) return false;
  if (core::in_seconds(now - round_.start) < baseline_seconds_) return false;
  if (round_.responses >= most_responses) return true;
  if (round_.responses >= 3 * fewest_responses && now - round_.start >= long_round) return true;
  // The first baseline is rough, since a flood would spoil it while it was being measured.
  if (baseline_ == 0) return round_.error() <= 0.3;
  if (phase_ == Phase::steering) return round_.error() <= 0.1 || alarming();
  // Requests that queue together are delayed alike, and a few can agree by chance.
  if (round_.responses < limit_) return false;
  return round_.error() <= (alarming() ? 0.2 : 0.15) * std::min(1.0, round_.responses / 24.0);
}

bool AdaptiveLimit::alarming() const {
  return round_.level() - 2.5 * round_.error() > baseline_ + alarm_excess;
}

bool AdaptiveLimit::looks_queued() const {
  return (baseline_spread_ >= telling_spread && round_.spread() <= narrowed * baseline_spread_) ||
         round_.failed_share() >= 0.25;
}

bool AdaptiveLimit::looks_slower() const {
  return round_.latency_level() > baseline_ + telling_fall && baseline_spread_ > telling_spread &&
         round_.spread() > 0.95 * baseline_spread_ && !looks_queued();
}

bool AdaptiveLimit::worth_limiting(core::Micros now) const {
  // A round that includes idle time understates the throughput.
  const double busy_seconds = core::in_seconds(long_round) + 2 * round_.responses * round_.mean_seconds();
  return core::in_seconds(now - round_.start) < busy_seconds &&
         pending_ >= std::min(limit_ / 2, harmless_pending);
}

void AdaptiveLimit::end_round(core::Micros now) {
  const int successes = round_.responses - round_.failures;
  const double throughput = successes / core::in_seconds(now - round_.start);
  const double noise = 2 / std::sqrt(successes + 1);
  const bool throughput_rose = throughput > best_throughput_ * (1.1 + noise);
  last_round_ = round_;
  if (round_.at_limit > 0) last_full_ = now;
  saturated_responses_ =
      round_.saturated() ? std::min(saturated_responses_ + round_.responses, responses_of_overload) : 0;

  if (phase_ == Phase::probing) {
    end_probe(now, throughput);
  } else if (phase_ == Phase::raising) {
    end_raise(now);
  } else if (phase_ == Phase::checking) {
    end_check(now);
  } else if (baseline_ == 0 || (limit_ == unlimited && throughput_rose)) {
    // The quickest responses to a surge come first, so latency seems to rise while the server keeps up.
    baseline_ = round_.latency_level() + round_.error();
    baseline_seconds_ = round_.mean_seconds();
    baseline_spread_ = round_.spread();
    best_throughput_ = throughput * (1 + 1.2 * noise);
  } else if (alarming() && worth_limiting(now)) {
    check(throughput);
  } else if (round_.saturated() && looks_slower() && now - trial_.ended > pause_before_raise) {
    begin_trial(now, Phase::raising);
  } else {
    steer(now);
  }
  round_ = round_.next();
}

void AdaptiveLimit::steer(core::Micros now) {
  if (now - last_full_ > lift_limit_after) set_limit(unlimited);
  if (saturated_responses_ < responses_of_overload) schedule_probe(now);
  if (round_.level() + 3 * round_.error() < baseline_) move_baseline(0.5);

  const double room = baseline_ + target_excess - round_.level();
  if (room > 0) {
    // Averaged, since a single round may hold none of the rare, dear requests that make up much of the mean.
    const double unqueued = round_.mean_seconds() * std::exp(std::min(baseline_ - round_.level(), 0.0));
    baseline_seconds_ += 0.1 * (unqueued - baseline_seconds_);
  }
  if (room > 0 && round_.at_limit > 0) {
    streak_ = std::clamp(streak_ + 1, 1, 10);
    set_limit(exact_limit_ * std::exp(room * std::min(0.15 * streak_, 0.6)));
  } else if (room < 0 && round_.saturated()) {
    // If four cuts have not helped, the server may have become slower. The next trial will tell.
    if (streak_ <= -4) return;
    streak_ = std::min(streak_, 0) - 1;
    set_limit(exact_limit_ * std::exp(std::max(room / 3, -0.1)));
  } else {
    streak_ = 0;
  }
}

void AdaptiveLimit::check(double throughput) {
  if (round_.latency_level() < baseline_ + alarm_excess && round_.failed_share() < 0.9) {
    // The server refuses its excess, so it takes about as many as it has now.
    set_limit(0.85 * std::min(limit_, pending_));
  } else {
    // By Little's law, this is what the throughput needs if the server is as quick as it was.
    const double needed = throughput * baseline_seconds_;
    const double least = round_.saturated() ? exact_limit_ / 4 : 0;
    set_limit(std::min(std::max(2 * needed + 1, least), exact_limit_));
  }
  enter(Phase::checking);
}

void AdaptiveLimit::end_check(core::Micros now) {
  if (round_.level() < baseline_ + alarm_excess) return enter(Phase::steering);
  // Either way finds the answer. Uneven times need many responses, which a higher limit brings sooner.
  begin_trial(now, round_.spread() > telling_spread && !looks_queued() ? Phase::raising : Phase::probing);
}

void AdaptiveLimit::begin_trial(core::Micros now, Phase phase) {
  trial_.began = now;
  trial_.first_limit = limit_;
  step(phase);
}

void AdaptiveLimit::step(Phase phase) {
  trial_.before = last_round_;
  trial_.limit_before = limit_;
  set_limit(limit_ * (phase == Phase::raising ? 2 : 0.5));
  enter(phase);
}

void AdaptiveLimit::end_raise(core::Micros now) {
  const Round& before = trial_.before;
  if (!trial_.baseline_found) {
    if (round_.level() - before.level() > telling_rise || round_.spread() < narrowed * before.spread())
      return undo_raise(now);
    // Throughput rose with the limit, so there was no queue before.
    trial_.baseline_found = true;
    baseline_ = before.level();
    baseline_seconds_ = before.mean_seconds();
  }
  const double excess = round_.level() - baseline_;
  if (excess < 2 * round_.error()) move_baseline(0.5);
  if (round_.saturated()) {
    if (excess < telling_rise && !looks_queued()) return step(Phase::raising);
    // Failures make the level leap, but half of this limit was no overload.
    set_limit(limit_ * std::max(std::exp(target_excess - excess), 0.5));
  }
  end_trial(now, false);
}

void AdaptiveLimit::undo_raise(core::Micros now) {
  last_round_ = trial_.before;
  set_limit(trial_.limit_before);
  if (last_round_.level() > baseline_ + alarm_excess) return step(Phase::probing);
  trial_ = {.ended = now};
  enter(Phase::steering);
}

void AdaptiveLimit::end_probe(core::Micros now, double throughput) {
  if (round_.failed_share() > 0.9) return limit_ > 1 ? step(Phase::probing) : end_trial(now, false);
  const double fall = std::max(trial_.before.level() - round_.level(),
                               trial_.before.latency_level() - round_.latency_level());
  const double excess = round_.level() - baseline_;
  // The server changed during the probe, so the comparison means nothing.
  if (excess > alarm_excess && fall < -telling_fall - 2 * round_.error()) return check(throughput);

  // While throughput holds there may be more of a queue, unless latency is where it should be without one.
  const bool queue_left = excess > target_excess || looks_queued()
                              ? fall > telling_fall + round_.latency_error()
                              : fall > full_fall && excess < -no_change - 2 * round_.error();
  if (limit_ > 1 && queue_left) return step(Phase::probing);
  apply_probe(now, fall, excess);
}

void AdaptiveLimit::apply_probe(core::Micros now, double fall, double excess) {
  const bool queued = looks_queued();
  const bool doubtful = queued && excess > telling_fall;
  if (!queued || excess < 0) {
    // A small rise may be noise, so it is only partly believed.
    move_baseline(excess > target_excess || excess < -2 * round_.error() ? 1 : 0.3);
  } else if (doubtful && std::abs(fall) < no_change) {
    // Either every request has gained the same delay, or the queue is other gateways'. An early probe will
    // tell.
    move_baseline(1);
  }

  const double on_target = trial_.limit_before * std::exp(std::clamp(target_excess - fall, -0.2, 0.5));
  if (fall < telling_fall && !queued && round_.usual_failures < 0.02) {
    // Throughput fell with the limit, so it may rise with it too.
    trial_.baseline_found = true;
    set_limit(on_target);
    return enter(Phase::raising);
  }
  set_limit(std::min<double>(on_target, trial_.first_limit));
  end_trial(now, doubtful);
}

void AdaptiveLimit::end_trial(core::Micros now, bool doubtful) {
  // Periods are powers of two, so that gateways with different ones still probe together.
  probe_period_ = shortest_probe_period / (doubtful ? 4 : 1);
  while (probe_period_ < (doubtful ? 3 : 7) * (now - trial_.began)) probe_period_ *= 2;
  schedule_probe(now);
  trial_ = {.ended = now};
  enter(Phase::steering);
}

void AdaptiveLimit::schedule_probe(core::Micros now) {
  if (probe_period_ > core::Micros{})
    next_probe_ = now + probe_period_ - (now + wall_offset_) % probe_period_;
}

void AdaptiveLimit::move_baseline(double weight) {
  const double change = weight * (round_.level() - baseline_);
  baseline_ += change;
  // A queue that was taken for the baseline must not soon become the usual spread too.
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
  unsettled_ = limit_;
}

}  // namespace penstock::upstream
