#include <fmt/format.h>

#include <random>

#include "limits/engine/memory_store.hpp"
#include "stores.hpp"
#include "support/effort.hpp"

namespace penstock::test {
namespace {

using core::Cost;
using core::Micros;

/// Nine hours ahead of UTC on even days and ten on odd ones, so that days differ in length.
class RestlessCalendar final : public Calendar {
 public:
  std::chrono::local_days date_at(WallTime time) const override {
    const std::chrono::local_days latest{
        std::chrono::floor<std::chrono::days>(time.time_since_epoch() + 10h)};
    return start_of(latest) <= time ? latest : latest - std::chrono::days{1};
  }
  WallTime start_of(std::chrono::local_days date) const override {
    return WallTime{date.time_since_epoch() - (date.time_since_epoch().count() % 2 == 0 ? 9h : 10h)};
  }
};

std::string figures_of(const engine::Outcome& outcome) {
  return fmt::format("allowed {} taken {} remaining {} used {} held {} retry {} reset {} refill {} delay {}",
                     outcome.allowed, outcome.taken, outcome.remaining.count(), outcome.used.count(),
                     outcome.held.count(), outcome.retry_after.count(), outcome.reset_after.count(),
                     outcome.refill_after.count(), outcome.delay.count());
}

/// Puts the same random requests to memory and to the script, a few to a script call. Holds never lapse,
/// since in memory they cannot.
class Comparison {
 public:
  explicit Comparison(std::uint64_t seed)
      : random_(seed), script_(options_for(Server::shared()), std::chrono::years{100}) {
    for (int i = 0; i < 4; ++i)
      limits_.push_back(any_limit(std::to_string(i), static_cast<Algorithm>(between(0, 6))));
  }

  /// Returns how many steps it made.
  int run_one_call() {
    advance();
    if (between(0, 24) == 0) resize(pick_limit());
    script_.time = now_.wall;
    std::vector<std::unique_ptr<Request>> batch(static_cast<std::size_t>(between(1, 8)));
    for (auto& request : batch) request = !open_.empty() && between(0, 2) == 0 ? settle_one() : decide_one();
    if (awaited_ > 0) script_.loop.run();
    for (auto& request : batch) {
      if (request->finals.empty()) compare(std::move(request));
    }
    return static_cast<int>(batch.size());
  }

  int admitted = 0;
  int refused = 0;

 private:
  struct Side final : engine::StoreRequest {
    void on_complete() override {
      if (--owner->awaited_ == 0) owner->script_.loop.stop();
    }

    Comparison* owner = nullptr;
    std::vector<engine::Outcome> figures;
  };
  struct Request {
    std::vector<engine::Limit> limits;  ///< As they were when it was decided.
    std::vector<engine::Charge> charges;
    std::vector<Cost> finals;
    Side memory;
    Side script;
  };

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return std::uniform_int_distribution{least, most}(random_);
  }
  /// As likely to have few digits as many, and often the very largest.
  std::int64_t any_size(std::int64_t most) {
    if (between(0, 15) == 0) return std::max<std::int64_t>(most - between(0, 1), 0);
    const auto bits = between(0, static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(most))));
    return between(0, std::min(most, std::int64_t{1} << bits));
  }

  std::shared_ptr<const core::BillingDays> any_billing_days() {
    const auto any_day = [this] { return static_cast<unsigned>(between(1, 31)); };
    return std::make_shared<const core::BillingDays>(core::BillingDays{any_day(), {{any_day(), now_.wall}}});
  }

  engine::Limit any_limit(const std::string& name, Algorithm algorithm) {
    engine::Limit limit{.name = name, .id = engine::allowance_id(name, algorithm, engine::Unit::requests)};
    core::Rule& rule = limit.rule = {algorithm};
    rule.rate = {Cost{any_size(core::max_amount)}, Micros{1 + any_size(core::max_period.count() - 1)}};
    rule.capacity =
        algorithm <= Algorithm::leaky_bucket ? Cost{any_size(core::max_amount)} : rule.rate.amount;
    if (algorithm == Algorithm::concurrency) rule = core::make_rule(algorithm, {}, Cost{between(0, 6)});
    if (algorithm == Algorithm::balance) rule.rate = {};
    if (algorithm == Algorithm::fixed_window && between(0, 1) == 0) {
      static constexpr std::array rates{"1/day", "1/week", "1/month"};
      rule.rate = core::parse_rate(rates.at(static_cast<std::size_t>(between(0, 2))));
      rule.rate.amount = rule.capacity;
      if (between(0, 1) == 0) rule.calendar = std::make_shared<RestlessCalendar>();
      if (between(0, 1) == 0) rule.billing = any_billing_days();
    }
    limit.shadow = between(0, 7) == 0;
    limit.overdraws = algorithm != Algorithm::concurrency && between(0, 5) == 0;
    rule.carries_excess = algorithm == Algorithm::fixed_window && between(0, 2) != 0;
    if (rule.carries_excess && between(0, 1) == 0)
      rule.lapsed_grant = {Cost{any_size(rule.capacity.count())}, core::window_end(rule, now_.wall)};
    return limit;
  }

  /// As a reload does.
  void resize(engine::Limit& limit) { limit.rule = any_limit(limit.name, limit.rule.algorithm).rule; }

  engine::Limit& pick_limit() { return limits_[static_cast<std::size_t>(between(0, 3))]; }

  /// Often to the very moment that the last refusal named, or just short of it.
  void advance() {
    constexpr Micros longest = std::chrono::days{400};
    Micros wait{any_size(pick_limit().rule.rate.period.count()) / between(1, 8)};
    if (between(0, 3) == 0 && last_wait_ > 0us && last_wait_ < longest)
      wait = last_wait_ - Micros{between(0, 1)};
    if (now_.wall > a_monday.wall + std::chrono::years{90}) wait %= 1h;
    now_ = now_ + wait;
  }

  std::unique_ptr<Request> decide_one() {
    auto request = std::make_unique<Request>();
    request->limits = limits_;
    for (const engine::Limit& limit : request->limits) {
      if (between(0, 2) != 0 && (&limit != &request->limits.back() || !request->charges.empty())) continue;
      const bool has_slots = limit.rule.algorithm == Algorithm::concurrency;
      const Cost cost{has_slots ? 1 : any_size(limit.rule.capacity.count() + 1)};
      request->charges.push_back(
          {&limit, between(0, 3) == 0 ? "a" : "b", cost, !has_slots && between(0, 2) == 0});
      if (request->charges.back().hold && !limit.overdraws && between(0, 1) == 0)
        request->charges.back().overdraft = Cost{between(0, cost.count())};
    }
    const std::int64_t kind = between(0, 59);
    for (Side* side : {&request->memory, &request->script}) {
      side->owner = this;
      side->figures.resize(request->charges.size());
      side->intent = kind == 0  ? engine::Intent::reset
                     : kind < 6 ? engine::Intent::peek
                                : engine::Intent::charge;
      side->charges = request->charges;
      side->outcomes = side->figures;
    }
    memory_.decide(request->memory, now_);
    if (script_.lua_store.decide(request->script, now_) == engine::Completion::pending) ++awaited_;
    return request;
  }

  std::unique_ptr<Request> settle_one() {
    std::swap(open_[static_cast<std::size_t>(between(0, std::ssize(open_) - 1))], open_.back());
    auto request = std::move(open_.back());
    open_.pop_back();
    for (const engine::Charge& charge : request->charges) {
      const std::int64_t most = std::min(charge.limit->rule.capacity.count() * 2, core::max_amount);
      request->finals.emplace_back(charge.hold ? any_size(most) : 0);
    }
    request->memory.final_costs = request->script.final_costs = request->finals;
    memory_.settle(request->memory, now_);
    if (script_.lua_store.settle(request->script, now_) == engine::Completion::pending) ++awaited_;
    return request;
  }

  void compare(std::unique_ptr<Request> request) {
    ASSERT_FALSE(request->script.unavailable) << script_.link.node().problem();
    for (std::size_t i = 0; i < request->charges.size(); ++i) {
      const core::Rule& rule = request->charges[i].limit->rule;
      ASSERT_EQ(figures_of(request->script.figures[i]), figures_of(request->memory.figures[i]))
          << name_of(rule.algorithm) << " " << rule.rate.amount << "/" << rule.rate.period.count()
          << "us, capacity " << rule.capacity << ", cost " << request->charges[i].cost;
    }
    const engine::Verdict verdict = verdict_of(request->memory);
    ++(verdict.allowed ? admitted : refused);
    last_wait_ = verdict.retry_after;
    const bool will_settle =
        std::ranges::any_of(request->charges, &engine::Charge::must_settle) || between(0, 7) == 0;
    if (verdict.allowed && request->memory.intent == engine::Intent::charge && will_settle)
      open_.push_back(std::move(request));
  }

  std::mt19937_64 random_;
  std::vector<engine::Limit> limits_;
  engine::MemoryStore memory_{1000};
  ScriptStore script_;
  core::Instant now_ = a_monday;
  Micros last_wait_{};
  std::vector<std::unique_ptr<Request>> open_;
  int awaited_ = 0;
};

TEST(Script, DecidesExactlyAsMemoryDoes) {
  int admitted = 0;
  int refused = 0;
  for (int seed = 0, steps = 0; steps < rounds(30'000, 1'000'000) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Comparison comparison{static_cast<std::uint64_t>(seed)};
    for (int call = 0; call < 100 && !HasFailure(); ++call) steps += comparison.run_one_call();
    admitted += comparison.admitted;
    refused += comparison.refused;
  }
  EXPECT_GT(admitted, refused / 4);
  EXPECT_GT(refused, admitted / 4);
}

}  // namespace
}  // namespace penstock::test
