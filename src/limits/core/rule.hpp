#pragma once

#include <memory>
#include <optional>
#include <penstock/calendar.hpp>
#include <penstock/kinds.hpp>
#include <vector>

#include "limits/core/quantity.hpp"
#include "limits/core/time.hpp"

namespace penstock::core {

using penstock::Algorithm;
using penstock::algorithm_names;
using penstock::name_of;

constexpr bool is_bucket(Algorithm algorithm) {
  return algorithm == Algorithm::token_bucket || algorithm == Algorithm::leaky_bucket;
}

constexpr bool has_rate(Algorithm algorithm) {
  return algorithm != Algorithm::concurrency && algorithm != Algorithm::balance;
}

inline constexpr Micros max_period = std::chrono::days{366};

/// The periods that a fixed window takes from the calendar.
enum class CalendarSpan { none, day, week, month };

/// `amount` units per `period`. A month's period is 30 days.
struct Rate {
  Cost amount;
  Micros period = std::chrono::seconds{1};
  CalendarSpan span = CalendarSpan::none;

  bool operator==(const Rate&) const = default;
};

inline constexpr unsigned last_billing_day = 31;

/// The day of the month on which monthly windows start. In a shorter month they start on its last day.
struct BillingDays {
  /// A day that was replaced at a wall time. It stayed in force until the window of that time ended.
  struct Earlier {
    unsigned day = 1;
    Micros changed_at{};
  };

  unsigned day = 1;
  std::vector<Earlier> earlier{};  ///< Oldest first.
};

/// What was added to the capacity of one fixed window.
struct WindowGrant {
  Cost amount;
  Micros until{};  ///< The wall time at which that window ends.

  auto operator<=>(const WindowGrant&) const = default;
};

/// The settings of one algorithm. Make one with `make_rule`.
struct Rule {
  Algorithm algorithm = Algorithm::token_bucket;
  Rate rate;      ///< Zero for `concurrency` and `balance`.
  Cost capacity;  ///< The most that can be in use: `rate.amount` for windows and logs.
  std::shared_ptr<const Calendar> calendar;  ///< Null is UTC.
  /// For a fixed window: what charges take beyond the capacity, up to one capacity, counts in the next
  /// window. The other algorithms keep a debt by their nature.
  bool carries_excess = false;
  std::shared_ptr<const BillingDays> billing{};  ///< Null starts each month on its first day.
  WindowGrant lapsed_grant{};  ///< Of an earlier window. What it covered there is not an excess.
};

/// Fills in defaults and checks ranges. Throws std::invalid_argument, with the cause and the remedy.
Rule make_rule(Algorithm algorithm, std::optional<Rate> rate, std::optional<Cost> capacity = {},
               std::shared_ptr<const Calendar> calendar = {});

/// The wall time at which the aligned window that holds `wall` ends.
Micros window_end(const Rule& rule, Micros wall);

/// How long the rate takes to give the whole capacity, rounded up; `never` for a rate of zero.
Micros refill_time(const Rule& rule);

}  // namespace penstock::core
