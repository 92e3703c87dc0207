#include <penstock/algorithms.hpp>

#include "library/limiters/limiter_core.hpp"

namespace penstock::detail {

OneLimit::OneLimit(Algorithm algorithm, const Options& options, bool keyed)
    : core_(LimiterCore::make(
          Limiter::Options{{{options.name, algorithm, options.rate, options.capacity, options.calendar}},
                           options.clock,
                           options.max_keys,
                           options.store},
          keyed ? LimiterCore::Shape::keyed : LimiterCore::Shape::single_key)) {}

// Everything is inlined here, so that the compiler drops the figures that a `Decision` does not carry.
[[gnu::flatten]] Decision OneLimit::try_acquire(std::string_view key, std::int64_t cost) const {
  return core_->decide_one(key, checked_cost(cost), engine::Intent::charge, decision_of);
}

Decision OneLimit::peek(std::string_view key, std::int64_t cost) const {
  return core_->decide_one(key, checked_cost(cost), engine::Intent::peek, decision_of);
}

Permit OneLimit::acquire(std::string_view key, const std::optional<Deadline>& deadline, std::int64_t cost,
                         bool hold) const {
  const NamedCost named{core_->first_name(), cost};
  return core_->decide(
      {.key = key, .costs = {&named, 1}, .deadline = deadline ? &*deadline : nullptr, .hold = hold});
}

void OneLimit::acquire_async(std::string_view key, const std::optional<Deadline>& deadline, std::int64_t cost,
                             bool hold, std::function<void(Permit)> callback) const {
  const NamedCost named{core_->first_name(), cost};
  core_->decide_async(
      {.key = key, .costs = {&named, 1}, .deadline = deadline ? &*deadline : nullptr, .hold = hold},
      std::move(callback));
}

void OneLimit::set_rate(const Rate& rate) const {
  core_->change(core_->first_name(), [&](LimitOptions& options) { options.rate = rate; });
}

void OneLimit::set_capacity(std::int64_t capacity) const {
  core_->change(core_->first_name(), [&](LimitOptions& options) { options.capacity = capacity; });
}

bool OneLimit::reset(std::string_view key) const {
  return core_->reset(key);
}

std::int64_t OneLimit::used(std::string_view key) const {
  return core_->decide_one(key, {}, engine::Intent::peek,
                           [](const engine::Outcome& outcome) { return outcome.used.count(); });
}

std::size_t OneLimit::keys() const {
  return core_->keys();
}

}  // namespace penstock::detail
