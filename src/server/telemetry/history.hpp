#pragma once

#include <deque>
#include <numeric>
#include <set>

#include "server/telemetry/snapshot.hpp"

namespace penstock::telemetry {

/// How much a count grew in each recent second, oldest first. The seconds before it began are zeros.
class Growth {
 public:
  static constexpr std::size_t length = 120;

  /// Ends a second, given the count since the start.
  void add(std::int64_t total) {
    seconds_.push_back(total - total_);
    seconds_.pop_front();
    total_ = total;
  }

  const std::deque<std::int64_t>& seconds() const { return seconds_; }
  /// The mean of the last ten seconds.
  double per_second() const {
    constexpr int span = 10;
    return static_cast<double>(std::accumulate(seconds_.end() - span, seconds_.end(), std::int64_t{0})) /
           span;
  }

 private:
  std::int64_t total_ = 0;
  std::deque<std::int64_t> seconds_ = std::deque<std::int64_t>(length);
};

struct Series {
  /// A shadow limit's refusals count as refusals.
  void add(const Counts& total) {
    admitted.add(total.admitted);
    refused.add(total.refused + total.would_refuse + total.unavailable);
  }

  Growth admitted;
  Growth refused;
};

struct History {
  /// Call once a second.
  void add(const Snapshot& snapshot, const std::map<std::string, std::int64_t>& responses_by_cause) {
    requests.add(snapshot.requests);
    for (const auto& [name, counts] : snapshot.limits) limits[name].add(counts);
    for (const auto& [cause, count] : responses_by_cause) responses[cause].add(count);
  }

  Series requests;
  std::map<std::string, Series> limits;
  std::map<std::string, Growth> responses;  ///< By cause.
  std::set<std::string> configured_limits;  ///< Each that a config has named.
};

}  // namespace penstock::telemetry
