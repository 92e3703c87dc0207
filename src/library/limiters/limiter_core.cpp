#include "library/limiters/limiter_core.hpp"

#include <stdexcept>

namespace penstock::detail {
namespace {

constexpr std::string_view global_key = "*";

/// A thread's charges and outcomes, kept between calls. They only grow, since limiters differ in size.
struct Scratch {
  std::span<engine::Charge> make_room(std::size_t count) {
    if (charges.size() < count) {
      outcomes.resize(count);
      charges.resize(count);
    }
    return std::span{charges}.first(count);
  }

  std::vector<engine::Charge> charges;
  std::vector<engine::Outcome> outcomes;
};

core::Rule rule_of(const LimitOptions& options) {
  if (options.algorithm == Algorithm::balance)
    throw std::invalid_argument(
        "a balance needs grants, which only the server has: use a token_bucket of rate 0/s");
  std::optional<core::Rate> rate;
  if (!options.rate.text().empty()) rate = core::parse_rate(options.rate.text());
  std::optional<core::Cost> capacity;
  if (options.capacity) capacity = core::Cost{*options.capacity};
  return core::make_rule(options.algorithm, rate, capacity, options.calendar);
}

engine::Limit limit_of(const LimitOptions& options) {
  try {
    engine::Limit limit{.name = options.name,
                        .id = engine::allowance_id(options.name, options.algorithm, engine::Unit::requests,
                                                   options.global ? "global" : ""),
                        .rule = rule_of(options),
                        .shadow = options.shadow,
                        .on_failure = options.on_failure,
                        .lease = options.lease};
    if (limit.lease != core::Micros{} && (!engine::supports_leases(limit) || limit.lease < core::Micros{})) {
      throw std::invalid_argument("a lease must be positive, and a leaky_bucket or concurrency takes none");
    }
    return limit;
  } catch (const std::invalid_argument& error) {
    if (options.name.empty()) throw;
    throw std::invalid_argument("limit '" + options.name + "': " + error.what());
  }
}

}  // namespace

core::Cost checked_cost(std::int64_t amount) {
  if (amount < 0) throw std::invalid_argument("a cost must not be negative");
  return core::Cost{amount};
}

LimiterCore::LimiterCore(const Limiter::Options& options, Shape shape)
    : shape_(shape), clock_(options.clock), shared_(options.store) {
  if (options.limits.empty()) throw std::invalid_argument("a Limiter needs at least one limit");
  limits_.reserve(options.limits.size());
  for (const LimitOptions& limit : options.limits) {
    if (limit.name.empty() && (shape == Shape::several || shared_)) {
      throw std::invalid_argument("each limit needs a name, under which its counts are kept");
    }
    plain_charges_.push_back({&limits_.emplace_back(limit_of(limit)), limit.global ? global_key : ""});
    if (index_of(limit.name) != limits_.size() - 1)
      throw std::invalid_argument("two limits are named '" + limit.name + "'");
  }
  engine::check_charges(plain_charges_);

  if (shared_) {
    store_ = shared_.get();
  } else if (shape != Shape::single_key) {
    store_ = &memory_.emplace(options.max_keys);
    sweeper_.emplace([this] { memory_->sweep(read_clock(clock_)); });
  }
}

[[gnu::noinline]] std::size_t LimiterCore::index_of(std::string_view name) const {
  const auto found = std::ranges::find(limits_, name, &engine::Limit::name);
  if (found == limits_.end())
    throw std::invalid_argument("there is no limit named '" + std::string{name} + "'");
  return static_cast<std::size_t>(found - limits_.begin());
}

[[gnu::noinline]] engine::Outcome LimiterCore::ask_store(const engine::Charge& charge,
                                                         engine::Intent intent) {
  engine::Outcome outcome;
  engine::StoreRequest store_request;
  store_request.intent = intent;
  store_request.charges = {&charge, 1};
  store_request.outcomes = {&outcome, 1};
  store_->decide(store_request, read_clock(clock_));
  if (store_request.unavailable)
    outcome = {.allowed = false, .retry_after = verdict_of(store_request).retry_after};
  return outcome;
}

[[gnu::flatten]] Permit LimiterCore::decide(const Request& request) {
  thread_local Scratch scratch;
  const std::span<engine::Charge> charges = scratch.make_room(limits_.size());
  bool must_settle = false;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    const engine::Charge& plain = plain_charges_[i];
    charges[i] = plain;
    if (plain.key.empty()) charges[i].key = request.key;
    charges[i].hold = request.hold;
    must_settle = must_settle || (request.intent == engine::Intent::charge && charges[i].must_settle());
  }
  for (const NamedCost& cost : request.costs) charges[index_of(cost.limit)].cost = checked_cost(cost.amount);

  Permit permit;
  if (shape_ == Shape::several || must_settle) permit.core_ = shared_from_this();
  if (!must_settle && lines_.is_empty()) {
    // Most calls pass at once, and need no engine.
    engine::StoreRequest store_request;
    store_request.intent = request.intent;
    store_request.charges = charges;
    store_request.outcomes = std::span{scratch.outcomes}.first(charges.size());
    store_->decide(store_request, read_clock(clock_));
    const engine::Verdict verdict = verdict_of(store_request);
    if (verdict.allowed || !request.deadline) {
      report(verdict, permit);
      if (request.deadline && verdict.delay > core::Micros{}) sleep_for(clock_, verdict.delay);
      return permit;
    }
  }

  std::unique_ptr<BlockingRequest> blocking = take_request();
  blocking->acquire(charges, {.intent = request.intent,
                              .max_wait = request.deadline ? request.deadline->wait() : core::Micros{},
                              .serve_delay = request.deadline.has_value()});
  report(blocking->permit().verdict(), permit);
  if (must_settle && permit.allowed) {
    permit.request_ = std::move(blocking);
  } else {
    retire(std::move(blocking));
  }
  return permit;
}

std::unique_ptr<BlockingRequest> LimiterCore::take_request() {
  const std::lock_guard lock{spare_lock_};
  if (auto spare = spare_requests_.take()) return spare;
  return std::make_unique<BlockingRequest>(*store_, lines_, clock_);
}

void LimiterCore::retire(std::unique_ptr<BlockingRequest> blocking) {
  constexpr std::size_t max_spare_requests = 64;
  blocking->permit() = {};
  const std::lock_guard lock{spare_lock_};
  if (spare_requests_.size() < max_spare_requests) spare_requests_.put(std::move(blocking));
}

void LimiterCore::report(const engine::Verdict& verdict, Permit& permit) const {
  static constexpr engine::Outcome none;
  copy_out(verdict.deciding ? verdict.outcomes[*verdict.deciding] : none, permit);
  permit.allowed = verdict.allowed;
  copy_out(verdict.retry_after, permit.retry_after);
  permit.delay = verdict.delay;
  permit.unavailable = verdict.unavailable;
  if (shape_ != Shape::several || verdict.unavailable) return;

  if (verdict.deciding) permit.limit = limits_[*verdict.deciding].name;
  permit.limits.reserve(limits_.size());
  for (std::size_t i = 0; i < limits_.size(); ++i) {
    LimitDecision& each = permit.limits.emplace_back();
    copy_out(verdict.outcomes[i], each);
    each.name = limits_[i].name;
  }
}

}  // namespace penstock::detail
