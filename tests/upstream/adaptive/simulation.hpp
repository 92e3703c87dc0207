// A discrete-event simulation of clients, gateways and one service. Only the gateways use Penstock's code.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <numbers>
#include <queue>
#include <random>
#include <vector>

#include "days.hpp"
#include "upstream/adaptive/adaptive_limit.hpp"
#include "upstream/adaptive/queue_timeout.hpp"

namespace penstock::test {

/// The worst figures among the second halves of a day's stages.
struct Score {
  double used = 1;          ///< Successes, as a share of the capacity or, if it is less, of the load.
  double quiet_served = 1;  ///< Of the one request in fifty that goes to the front of the queue.
  double p99 = 0;
  int shed = 0;  ///< During the whole day.

  void include(const Score& other) {
    used = std::min(used, other.used);
    quiet_served = std::min(quiet_served, other.quiet_served);
    p99 = std::max(p99, other.p99);
    shed = std::max(shed, other.shed);
  }
};

/// `Limit` has the interface of AdaptiveLimit.
template <class Limit>
class Simulation {
 public:
  Simulation(const Day& day, unsigned seed) : day_{day}, random_{seed}, tallies_(day.stages.size()) {
    const core::Micros wall = micros(1000 * uniform());
    for (int i = 0; i < day.gateways; ++i) {
      const core::Micros clock_skew = micros(0.02 * uniform());
      gateways_.push_back({.limit = Limit{wall + clock_skew}});
    }
  }

  /// Calls `watch(time, limit)` with the first gateway's limit at each arrival.
  template <class Watch>
  Score run(Watch watch) {
    for (const Stage& stage : day_.stages) {
      stage_ = &stage;
      const double end = now_ + stage.seconds;
      scored_from_ = now_ + stage.seconds / 2;
      tally_ = &tallies_[static_cast<std::size_t>(&stage - day_.stages.data())];
      for (double time = now_; time < end; time += exponential() / stage.arrivals) {
        advance_to(time);
        arrive();
        watch(time, gateways_[0].limit.limit());
      }
      advance_to(end);
    }
    return score();
  }

  int shed() const { return shed_; }

  /// After `run`.
  Score stage_score(std::size_t stage) {
    Tally& tally = tallies_[stage];
    double p99 = day_.patience;
    if (!tally.latencies.empty()) {
      const auto nth = tally.latencies.begin() + std::ssize(tally.latencies) * 99 / 100;
      std::ranges::nth_element(tally.latencies, nth);
      p99 = *nth;
    }
    const double quiet = tally.quiet_served + tally.quiet_lost;
    return {used(day_.stages[stage], tally), quiet > 0 ? tally.quiet_served / quiet : 1, p99};
  }

  Score run() {
    return run([](double, int) {});
  }

 private:
  using Outcome = upstream::AdaptiveLimit::Outcome;

  struct Gateway {
    Limit limit;
    upstream::QueueTimeout queue_timeout;
    std::array<std::deque<double>, 2> queues;  ///< Arrival times: the quiet tenants', then the others'.
  };
  struct Request {
    Gateway* gateway;
    bool quiet;
    double arrived;
    double sent;
    bool answered = false;
  };
  enum class Kind { refusal, timeout, response, end };
  struct Event {
    double time;
    Kind kind;
    Request* request;
    bool operator<(const Event& other) const {
      return time != other.time ? time > other.time : kind > other.kind;
    }
  };
  struct Tally {
    int quiet_served = 0;
    int quiet_lost = 0;
    double idle = 0;  ///< Worker-seconds.
    int wasted = 0;   ///< Responses that came too late.
    std::vector<double> latencies;
  };

  static core::Micros micros(double seconds) {
    return core::Micros{static_cast<std::int64_t>(seconds * 1e6)};
  }
  double uniform() { return (static_cast<double>(random_()) + 0.5) / 4294967296.0; }
  double exponential() { return -std::log(uniform()); }
  bool scored() const { return now_ >= scored_from_; }

  void advance_to(double time) {
    while (!events_.empty() && events_.top().time <= time) {
      const Event event = events_.top();
      events_.pop();
      set_clock(event.time);
      handle(event.kind, *event.request);
    }
    set_clock(time);
  }

  void set_clock(double time) {
    if (scored()) tally_->idle += (time - now_) * std::max(stage_->workers - busy_, 0);
    now_ = time;
  }

  void handle(Kind kind, Request& request) {
    if (kind == Kind::refusal) return answer(request, Outcome::refused);
    if (kind == Kind::timeout) return answer(request, Outcome::timed_out);
    if (kind == Kind::response) {
      if (request.answered && scored()) ++tally_->wasted;
      answer(request, Outcome::served);
      if (day_.stream_time > 0) return;
    }
    --busy_;
    start_workers();
    if (kind == Kind::end) release(request);
  }

  // The gateways.

  void arrive() {
    const std::size_t open = gateways_.size() - (now_ < day_.late_start ? 1 : 0);
    Gateway& gateway = gateways_[random_() % open];
    gateway.queues[random_() % 50 == 0 ? 0 : 1].push_back(now_);
    dispatch(gateway);
  }

  void dispatch(Gateway& gateway) {
    for (const bool quiet : {true, false}) {
      std::deque<double>& queue = gateway.queues[quiet ? 0 : 1];
      while (!queue.empty()) {
        if (has_waited_too_long(gateway, queue.front())) {
          gateway.queue_timeout.on_shed(micros(now_));
          ++shed_;
          if (quiet && scored()) ++tally_->quiet_lost;
        } else if (gateway.limit.has_room()) {
          gateway.limit.on_acquire();
          send(requests_.emplace_back(Request{&gateway, quiet, queue.front(), now_}));
        } else {
          break;
        }
        queue.pop_front();
      }
    }
  }

  bool has_waited_too_long(const Gateway& gateway, double arrived) const {
    constexpr double llm_queue_wait = 10;
    if (arrived == now_) return false;
    if (day_.stream_time > 0) return now_ - arrived > llm_queue_wait;
    return micros(now_ - arrived) > gateway.queue_timeout.timeout(micros(now_), gateway.limit.limit());
  }

  void answer(Request& request, Outcome outcome) {
    if (request.answered) return;
    request.answered = true;
    request.gateway->limit.on_response(micros(now_), micros(now_ - request.sent), outcome);
    if (scored()) count(request, outcome);
    if (day_.stream_time == 0 || outcome != Outcome::served)
      release(request);
    else
      dispatch(*request.gateway);
  }

  void release(const Request& request) {
    const core::Micros held = micros(now_ - request.sent);
    request.gateway->limit.on_release(true);
    request.gateway->queue_timeout.on_release(micros(now_), held);
    dispatch(*request.gateway);
  }

  // The service.

  void send(Request& request) {
    constexpr double refusal_time = 0.001;
    if (day_.random_errors > 0 && uniform() < day_.random_errors) {
      request.quiet = false;  // No gateway could have saved it.
      events_.push({now_ + refusal_time, Kind::refusal, &request});
    } else if (static_cast<int>(backlog_.size()) >= day_.backlog) {
      events_.push({now_ + refusal_time, Kind::refusal, &request});
    } else {
      if (day_.timeout < day_.patience) events_.push({now_ + day_.timeout, Kind::timeout, &request});
      backlog_.push_back(&request);
      start_workers();
    }
  }

  void start_workers() {
    while (!backlog_.empty() && (busy_ < stage_->workers || day_.thrashes)) {
      ++busy_;
      const double crowding = day_.thrashes ? static_cast<double>(busy_) / stage_->workers : 0;
      const double response =
          now_ + stage_->delay + stage_->service_time * spread() * (1 + crowding * crowding);
      events_.push({response, Kind::response, backlog_.front()});
      if (day_.stream_time > 0)
        events_.push({response + day_.stream_time * exponential(), Kind::end, backlog_.front()});
      backlog_.pop_front();
    }
  }

  /// A factor whose mean is 1.
  double spread() {
    if (day_.spread == Spread::none) return 0.98 + 0.04 * uniform();
    if (day_.spread == Spread::exponential) return exponential();
    if (day_.spread == Spread::three_steps) return -std::log(uniform() * uniform() * uniform()) / 3;
    if (day_.spread == Spread::mixed) return (random_() % 101 == 0 ? 100 : 1) * 101.0 / 200;
    if (day_.spread == Spread::cache_misses) return random_() % 5 == 0 ? 3 : 0.5;
    constexpr double sigma = 1.2;
    const double radius = std::sqrt(2 * exponential());
    const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
    return std::exp(sigma * normal - sigma * sigma / 2);
  }

  // The score.

  void count(const Request& request, Outcome outcome) {
    const double latency = now_ - request.arrived;
    const bool success = outcome == Outcome::served && latency <= day_.patience;
    if (success) tally_->latencies.push_back(latency);
    if (!success && outcome == Outcome::served) ++tally_->wasted;
    if (request.quiet) ++(success ? tally_->quiet_served : tally_->quiet_lost);
  }

  /// Under overload it goes by the workers' time, which the luck of the service times does not blur.
  double used(const Stage& stage, const Tally& tally) const {
    const auto successes = static_cast<double>(tally.latencies.size());
    const double worker_seconds = stage.workers * stage.seconds / 2;
    if (day_.healthy) return 1 - static_cast<double>(shed_) / static_cast<double>(requests_.size() + shed_);
    if (day_.thrashes) return successes / (worker_seconds / (2 * stage.service_time));
    return (1 - tally.idle / worker_seconds) * successes / std::max(successes + tally.wasted, 1.0);
  }

  Score score() {
    Score worst{.shed = shed_};
    for (std::size_t i = 0; i < tallies_.size(); ++i) worst.include(stage_score(i));
    return worst;
  }

  const Day& day_;
  std::mt19937 random_;
  std::vector<Tally> tallies_;
  std::vector<Gateway> gateways_;
  std::deque<Request> requests_;
  std::priority_queue<Event> events_;
  std::deque<Request*> backlog_;
  const Stage* stage_ = nullptr;
  Tally* tally_ = nullptr;
  double now_ = 0;
  double scored_from_ = 0;
  int busy_ = 0;
  int shed_ = 0;
};

}  // namespace penstock::test
