#pragma once

#include <compare>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "limits/engine/spin_lock.hpp"
#include "server/telemetry/histogram.hpp"

namespace penstock::telemetry {

/// The responses of every worker since the start.
struct ResponseTotals {
  struct Kind {
    std::string route;
    std::string_view cause;
    int status = 0;

    auto operator<=>(const Kind&) const = default;
  };

  std::map<Kind, Histogram> responses;  ///< From the request's head to the response's end.
  std::map<std::string, Histogram>
      upstreams;  ///< From sending a request to its response's head or its failure.
};

/// Counts one listener's responses on one worker. Only a reader ever contends for its lock.
class ResponseCounts {
 public:
  /// Past so many routes or upstreams, which reloads can add without end, the rest are counted together.
  static constexpr std::size_t max_names = 1000;

  struct Response {
    std::string_view route;
    int status = 0;
    std::string_view cause;  ///< Static text. If empty, it follows from the status.
    Histogram::Millis duration{};
    std::string_view upstream;  ///< Empty if none was called.
    Histogram::Millis upstream_time{};
  };

  void count(const Response& response);
  /// From any thread.
  void add_to(ResponseTotals& totals);

 private:
  struct Series {
    int status = 0;
    std::string_view cause;
    Histogram durations;
  };

  /// A map that remembers its last lookup, since requests come in runs for one route.
  template <class Value>
  struct ByName {
    Value& operator[](std::string_view name);

    std::map<std::string, Value, std::less<>> values;
    std::pair<const std::string, Value>* last = nullptr;
  };

  engine::SpinLock lock_;
  ByName<std::vector<Series>> routes_;
  ByName<Histogram> upstreams_;
};

}  // namespace penstock::telemetry
