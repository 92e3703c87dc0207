#pragma once

#include <algorithm>

#include "limits/core/rule.hpp"

namespace penstock::redis {

/// No less than the time for which a cost can count against its key. That is two periods, as in a sliding
/// counter or a window that carries its excess, or the time that a slow bucket takes to refill. Under a
/// balance, or any other rate of zero, it is `core::never`.
inline core::Micros cost_lifetime(const core::Rule& rule) {
  return std::max(core::refill_time(rule), 2 * rule.rate.period);
}

}  // namespace penstock::redis
