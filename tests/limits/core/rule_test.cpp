#include "limits/core/rule.hpp"

#include <gmock/gmock.h>

#include "limits/core/spelling.hpp"

namespace penstock::core {
namespace {

using namespace std::chrono;

Micros utc(year_month_day date, Micros time = {}) {
  return sys_days{date}.time_since_epoch() + time;
}

Micros end_of(const char* rate, Micros wall, std::shared_ptr<const Calendar> calendar = {}) {
  return window_end(make_rule(Algorithm::fixed_window, parse_rate(rate), {}, std::move(calendar)), wall);
}

class NineHoursEast : public Calendar {
  local_days date_at(WallTime time) const override {
    return local_days{floor<days>(time + 9h).time_since_epoch()};
  }
  WallTime start_of(local_days date) const override { return WallTime{date.time_since_epoch() - 9h}; }
};

TEST(Window, FollowsTheCalendarForDaysWeeksAndMonths) {
  const Micros leap_day = utc(2028y / 2 / 29, 13h);
  EXPECT_EQ(end_of("1/day", leap_day), utc(2028y / 3 / 1));
  EXPECT_EQ(end_of("1/week", leap_day), utc(2028y / 3 / 6));
  EXPECT_EQ(end_of("1/week", utc(2028y / 3 / 5, 23h)), utc(2028y / 3 / 6));
  EXPECT_EQ(end_of("1/week", utc(2028y / 3 / 6)), utc(2028y / 3 / 13));
  EXPECT_EQ(end_of("1/month", utc(2028y / 2 / 1)), utc(2028y / 3 / 1));
  EXPECT_EQ(end_of("1/month", utc(2028y / 12 / 31)), utc(2029y / 1 / 1));
}

TEST(Window, AMonthEndsOnTheNextBillingDayOrTheLastDayOfAShorterMonth) {
  Rule rule = make_rule(Algorithm::fixed_window, parse_rate("1/month"), {}, {});
  for (unsigned billing_day = 1; billing_day <= last_billing_day; ++billing_day) {
    rule.billing = std::make_shared<BillingDays>(BillingDays{billing_day});
    const auto starts_window = [&](sys_days date) {
      const day of_month = year_month_day{date}.day();
      const bool is_last = year_month_day{date + days{1}}.day() == 1d;
      return of_month == day{billing_day} || (is_last && of_month < day{billing_day});
    };
    for (sys_days date{2027y / 1 / 1}; date < sys_days{2028y / 4 / 1}; date += days{1}) {
      sys_days end = date + days{1};
      while (!starts_window(end)) end += days{1};
      ASSERT_EQ(window_end(rule, utc(date, 13h)), utc(end)) << billing_day;
    }
  }
}

TEST(Window, AlignsOtherPeriodsToTheEpoch) {
  EXPECT_EQ(end_of("1/7s", 20s), 21s);
  EXPECT_EQ(end_of("1/7s", 21s), 28s);
  EXPECT_EQ(end_of("1/7s", -1s), 0s);
  EXPECT_EQ(end_of("1/7d", utc(2028y / 2 / 29)), utc(2028y / 3 / 2));
}

TEST(Window, EndsAtLocalMidnight) {
  const auto zone = std::make_shared<NineHoursEast>();
  EXPECT_EQ(end_of("1/day", utc(2026y / 5 / 1, 15h - 1s), zone), utc(2026y / 5 / 1, 15h));
  EXPECT_EQ(end_of("1/day", utc(2026y / 5 / 1, 15h), zone), utc(2026y / 5 / 2, 15h));
}

TEST(Rule, RefusesSettingsThatMeanNothing) {
  const auto fails_with = [](const char* cause) {
    return testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(cause));
  };
  const Rate rate = parse_rate("5/s");
  EXPECT_THAT([] { make_rule(Algorithm::token_bucket, {}); }, fails_with("needs a rate"));
  EXPECT_THAT([] { make_rule(Algorithm::concurrency, {}); }, fails_with("needs a capacity"));
  EXPECT_THAT([&] { make_rule(Algorithm::concurrency, rate, Cost{1}); }, fails_with("takes no rate"));
  EXPECT_THAT([&] { make_rule(Algorithm::sliding_log, rate, Cost{9}); }, fails_with("takes no capacity"));
  EXPECT_THAT([&] { make_rule(Algorithm::token_bucket, rate, Cost{-1}); }, fails_with("from 0 to 2^52"));
  EXPECT_THAT([] { make_rule(Algorithm::leaky_bucket, Rate{}, Cost{2}); }, fails_with("for ever"));
  EXPECT_THAT([&] { make_rule(Algorithm::fixed_window, rate, {}, std::make_shared<NineHoursEast>()); },
              fails_with("per day, week or month"));
}

}  // namespace
}  // namespace penstock::core
