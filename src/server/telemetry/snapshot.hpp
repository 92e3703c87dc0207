#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "limits/engine/usage.hpp"

namespace penstock::telemetry {

/// Requests since the start.
struct Counts {
  std::int64_t admitted = 0;
  std::int64_t refused = 0;
  std::int64_t would_refuse = 0;  ///< By a shadow limit.
  std::int64_t unavailable = 0;   ///< Refused because the store failed.
  std::int64_t nearly_spent = 0;  ///< Admitted with under a tenth of the key's allowance left.
  std::int64_t waiting = 0;       ///< In a queue now.

  Counts& operator+=(const Counts& more) {
    admitted += more.admitted;
    refused += more.refused;
    would_refuse += more.would_refuse;
    unavailable += more.unavailable;
    nearly_spent += more.nearly_spent;
    waiting += more.waiting;
    return *this;
  }
};

/// What every worker has seen.
struct Snapshot {
  Counts requests;  ///< Each request once, whatever its limits.
  std::map<std::string, Counts> limits;
  std::map<std::string, engine::Usage> models;
};

}  // namespace penstock::telemetry
