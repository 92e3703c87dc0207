#include <penstock/limiter.hpp>

#include "library/limiters/limiter_core.hpp"

namespace penstock {

Limiter::Limiter(const Options& options)
    : core_(detail::LimiterCore::make(options, detail::LimiterCore::Shape::several)) {}

Permit Limiter::try_acquire(std::string_view key, const Costs& costs) {
  return core_->decide({.key = key, .costs = costs});
}

Permit Limiter::acquire(std::string_view key, const Deadline& deadline, const Costs& costs) {
  return core_->decide({.key = key, .costs = costs, .deadline = &deadline});
}

void Limiter::acquire_async(std::string_view key, std::function<void(Permit)> callback,
                            const Deadline& deadline, const Costs& costs) {
  core_->decide_async({.key = key, .costs = costs, .deadline = &deadline}, std::move(callback));
}

Permit Limiter::hold(std::string_view key, const Costs& costs, const std::optional<Deadline>& deadline) {
  return core_->decide(
      {.key = key, .costs = costs, .deadline = deadline ? &*deadline : nullptr, .hold = true});
}

void Limiter::hold_async(std::string_view key, std::function<void(Permit)> callback, const Costs& costs,
                         const std::optional<Deadline>& deadline) {
  core_->decide_async({.key = key, .costs = costs, .deadline = deadline ? &*deadline : nullptr, .hold = true},
                      std::move(callback));
}

Peek Limiter::peek(std::string_view key, const Costs& costs) const {
  return {core_->decide({.key = key, .costs = costs, .intent = engine::Intent::peek})};
}

void Limiter::set_rate(std::string_view limit, const Rate& rate) {
  core_->change(limit, [&](LimitOptions& options) { options.rate = rate; });
}

void Limiter::set_capacity(std::string_view limit, std::int64_t capacity) {
  core_->change(limit, [&](LimitOptions& options) { options.capacity = capacity; });
}

bool Limiter::reset(std::string_view key) {
  return core_->reset(key);
}

}  // namespace penstock
