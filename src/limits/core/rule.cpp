#include "limits/core/rule.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "limits/core/exact.hpp"

namespace penstock::core {
namespace {

using std::chrono::local_days;

void require(bool holds, const std::string& cause) {
  if (!holds) throw std::invalid_argument(cause);
}

bool in_range(Cost amount) {
  return amount >= Cost{} && amount <= Cost{max_amount};
}

std::chrono::days length_of(std::chrono::year_month month) {
  return std::chrono::days{static_cast<unsigned>((month / std::chrono::last).day())};
}

local_days first_day_of_next(CalendarSpan span, local_days date, unsigned billing_day) {
  using namespace std::chrono;
  if (span == CalendarSpan::day) return date + days{1};
  if (span == CalendarSpan::week) return date - (weekday{date} - Monday) + weeks{1};
  const year_month_day civil{date};
  const year_month this_month = civil.year() / civil.month();
  // Counted from the end of the last month, since each conversion of a date takes several divisions.
  const local_days last_end = date - days{static_cast<unsigned>(civil.day())};
  const days length = length_of(this_month);
  const local_days start = last_end + std::min(days{billing_day}, length);
  if (start > date) return start;
  return last_end + length + std::min(days{billing_day}, length_of(this_month + months{1}));
}

Micros calendar_window_end(const Rule& rule, Micros wall, unsigned billing_day) {
  if (!rule.calendar) {
    const local_days today{std::chrono::floor<std::chrono::days>(wall)};
    return first_day_of_next(rule.rate.span, today, billing_day).time_since_epoch();
  }
  // Where clocks go back across midnight, a date comes round again after the next one has begun.
  local_days date = rule.calendar->date_at(WallTime{wall});
  Micros end{};
  do {
    date = first_day_of_next(rule.rate.span, date, billing_day);
    end = rule.calendar->start_of(date).time_since_epoch();
  } while (end <= wall);
  return end;
}

/// The day that is in force at `wall`. A change that is replaced before its window ends never takes effect.
unsigned billing_day_at(const Rule& rule, Micros wall) {
  if (!rule.billing) return 1;
  const std::vector<BillingDays::Earlier>& earlier = rule.billing->earlier;
  unsigned in_force = 1;
  Micros next_from = Micros::min();
  for (const BillingDays::Earlier& change : earlier) {
    if (change.changed_at >= next_from) {
      if (wall < next_from) return in_force;
      in_force = change.day;
    }
    next_from = calendar_window_end(rule, change.changed_at, in_force);
  }
  return wall < next_from ? in_force : rule.billing->day;
}

}  // namespace

Rule make_rule(Algorithm algorithm, std::optional<Rate> rate, std::optional<Cost> capacity,
               std::shared_ptr<const Calendar> calendar) {
  const std::string name{name_of(algorithm)};
  if (algorithm == Algorithm::concurrency) {
    require(!rate, "concurrency takes no rate: give only a capacity, the number of requests in flight");
    require(capacity.has_value(), "concurrency needs a capacity, the number of requests in flight");
  } else if (algorithm == Algorithm::balance) {
    require(!rate && !capacity, "a balance takes no rate or capacity: it starts empty, and grants add to it");
  } else {
    require(rate.has_value(), name + " needs a rate, such as 10/s");
  }
  Rule rule{algorithm, rate.value_or(Rate{}), {}, std::move(calendar)};
  rule.capacity = capacity.value_or(rule.rate.amount);

  require(in_range(rule.rate.amount) && in_range(rule.capacity), "an amount must be from 0 to 2^52 units");
  require(rule.rate.period > Micros{} && rule.rate.period <= max_period,
          "a period must be from one microsecond to 366 days");
  const bool has_capacity = is_bucket(algorithm) || algorithm == Algorithm::concurrency;
  require(has_capacity || rule.capacity == rule.rate.amount,
          name + " takes no capacity: its rate says how much a period admits");
  require(algorithm != Algorithm::leaky_bucket || rule.rate.amount > Cost{} || rule.capacity <= Cost{1},
          "a leaky_bucket of rate zero would hold requests for ever: use a token_bucket");
  if (algorithm != Algorithm::fixed_window) rule.rate.span = CalendarSpan::none;
  require(!rule.calendar || rule.rate.span != CalendarSpan::none,
          "a time zone applies only to a fixed_window per day, week or month");
  return rule;
}

Micros window_end(const Rule& rule, Micros wall) {
  if (rule.rate.span != CalendarSpan::none)
    return calendar_window_end(rule, wall, billing_day_at(rule, wall));
  const Micros into = wall % rule.rate.period;
  return wall - into + (into < Micros{} ? Micros{} : rule.rate.period);
}

Micros refill_time(const Rule& rule) {
  if (rule.rate.amount == Cost{}) return never;
  return Micros{
      divide_up(product(rule.capacity.count(), rule.rate.period.count()), rule.rate.amount.count())};
}

}  // namespace penstock::core
