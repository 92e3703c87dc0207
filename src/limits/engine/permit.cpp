#include "limits/engine/permit.hpp"

#include "base/check/invariant.hpp"
#include "limits/engine/permit_state.hpp"

namespace penstock::engine {

Permit& Permit::operator=(Permit&& other) noexcept {
  Permit replaced{std::move(other)};
  std::swap(state_, replaced.state_);
  return *this;
}

Permit::~Permit() {
  if (state_ != nullptr) state_->close();
}

bool Permit::pending() const {
  return state_->is_pending();
}

bool Permit::waiting() const {
  return state_->is_waiting();
}

const Verdict& Permit::verdict() const {
  check::invariant(!pending(), "a verdict is read only once the permit is decided");
  return state_->verdict();
}

void Permit::replace_limits(std::span<const Limit> limits, std::shared_ptr<const void> pin) {
  state_->replace_limits(limits, std::move(pin));
}

void Permit::set_final_cost(std::size_t index, Cost cost) {
  state_->set_final_cost(index, std::max(cost, Cost{}));
}

void Permit::refund(std::size_t index, Cost amount) {
  state_->set_final_cost(index, verdict().charges[index].cost - amount);
}

void Permit::waive(std::size_t index) {
  state_->waive(index);
}

Usage& Permit::usage() {
  return state_->final_usage();
}

Completion Permit::settle() {
  return state_->settle();
}

void Permit::cancel() {
  state_->cancel();
}

const StoreRequest& Permit::hand_over() {
  return state_->hand_over();
}

}  // namespace penstock::engine
