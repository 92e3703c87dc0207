#include <penstock/decision.hpp>
#include <stdexcept>

#include "library/limiters/limiter_core.hpp"

namespace penstock {

Permit::Permit() = default;
Permit::Permit(Permit&&) noexcept = default;

Permit::~Permit() {
  request_.reset();  // Before its limiter.
}

Permit& Permit::operator=(Permit&&) noexcept = default;

void Permit::settle(std::int64_t cost) {
  if (!request_) return;
  if (limits.size() > 1)
    throw std::invalid_argument("name the limits to settle, as in settle({{\"tokens\", 120}})");
  request_->permit().set_final_cost(0, detail::checked_cost(cost));
  request_.reset();
}

void Permit::settle(const std::vector<NamedCost>& costs) {
  if (!request_) return;
  for (const NamedCost& cost : costs) {
    request_->permit().set_final_cost(core_->index_of(cost.limit), detail::checked_cost(cost.amount));
  }
  request_.reset();
}

void Permit::refund() {
  if (!request_) return;
  request_->refund_at_end();
  request_.reset();
}

}  // namespace penstock
