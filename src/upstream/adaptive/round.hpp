#pragma once

#include <algorithm>
#include <cmath>

#include "limits/core/time.hpp"

namespace penstock::upstream {

/// What a server's responses showed during a short time at one limit.
///
/// It averages the logarithms of the latencies, so that a few slow requests do not hide a queue that delays
/// all the quick ones. A mean that is higher by 0.7 stands for twice the latency.
struct Round {
  /// Added to each latency, so that jitter in a very fast service, or in our own busy loop, is not taken for
  /// a queue.
  static constexpr double jitter_us = 5000;
  /// A failure in twelve counts as much as the queue that the limit aims at.
  static constexpr double failure_weight = 6;

  /// The share that failed lately. It keeps a few lucky responses from looking like a sure improvement.
  double usual_failures = 0;
  core::Micros start{};
  int responses = 0;
  int failures = 0;
  int at_limit = 0;  ///< Responses that came while every slot was taken.
  int timed = 0;     ///< Responses whose latency was added.
  double sum_us = 0;
  double log_sum = 0;
  double log_square_sum = 0;

  void add(core::Micros latency) {
    const double padded = std::max(static_cast<double>(latency.count()), 0.0) + jitter_us;
    const double logarithm = std::log(padded);
    ++timed;
    sum_us += padded;
    log_sum += logarithm;
    log_square_sum += logarithm * logarithm;
  }

  Round next() const { return {.usual_failures = (usual_failures + failed_share()) / 2}; }

  double mean_seconds() const { return (timed == 0 ? jitter_us : sum_us / timed) / 1e6; }
  double failed_share() const { return static_cast<double>(failures) / std::max(responses, 1); }
  bool saturated() const { return at_limit >= 0.9 * responses; }

  double log_latency() const { return timed == 0 ? std::log(jitter_us) : log_sum / timed; }
  /// `log_latency` plus a penalty for failures, since a server that rejects its excess load shows no queue.
  double congestion() const { return log_latency() + failure_weight * failed_share(); }

  /// The standard deviation of the logarithms. A queue narrows it, since it delays all requests alike.
  double spread() const {
    const double mean = log_latency();
    return timed == 0 ? 0 : std::sqrt(std::max(log_square_sum / timed - mean * mean, 0.0));
  }
  /// The standard error of `log_latency`.
  double latency_standard_error() const { return spread() / std::sqrt(std::max(timed, 1)); }
  /// The standard error of `congestion`.
  double standard_error() const {
    const double share = std::max(failed_share(), std::min(usual_failures, 0.1));
    const double of_latency = latency_standard_error();
    return std::sqrt(of_latency * of_latency +
                     failure_weight * failure_weight * share * (1 - share) / responses);
  }
};

}  // namespace penstock::upstream
