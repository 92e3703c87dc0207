#include "library/limiters/async_request.hpp"

#include <algorithm>
#include <list>
#include <utility>

namespace penstock::detail {
namespace {

/// A settlement that owns all that it points to.
struct CopiedSettlement final : engine::StoreRequest {
  explicit CopiedSettlement(const engine::StoreRequest& original)
      : StoreRequest(original),
        own_charges(charges.begin(), charges.end()),
        own_outcomes(outcomes.begin(), outcomes.end()),
        own_costs(final_costs.begin(), final_costs.end()) {
    for (engine::Charge& charge : own_charges) {
      const auto& [limit, key] = limits_and_keys.emplace_back(*charge.limit, charge.key);
      charge.limit = &limit;
      charge.key = key;
    }
    charges = own_charges;
    outcomes = own_outcomes;
    final_costs = own_costs;
  }

  std::list<std::pair<engine::Limit, std::string>> limits_and_keys;
  std::vector<engine::Charge> own_charges;
  std::vector<engine::Outcome> own_outcomes;
  std::vector<core::Cost> own_costs;
};

}  // namespace

engine::Completion NonBlockingStore::decide(engine::StoreRequest& request, core::Instant now) {
  if (threaded_ == nullptr) return store_.decide(request, now);
  threaded_->start(request, &engine::Store::decide, [this, &request] {
    CallbackThread::get().post([this, &request] { on_store_done(request); });
  });
  return engine::Completion::pending;
}

engine::Completion NonBlockingStore::settle(engine::StoreRequest& request, core::Instant now) {
  if (threaded_ == nullptr) return store_.settle(request, now);
  const auto copy = std::make_shared<CopiedSettlement>(request);
  threaded_->start(*copy, &engine::Store::settle, [copy] {});
  return engine::Completion::done;
}

AsyncRequest::AsyncRequest(std::shared_ptr<const void> owner, engine::Store& store, const Shared& shared,
                           Ask ask)
    : NonBlockingStore(std::move(owner), store), OpenRequest(*this, shared), ask_(std::move(ask)) {
  for (engine::Charge& charge : ask_.charges) {
    if (charge.key.empty()) charge.key = ask_.key;
  }
}

void AsyncRequest::start() {
  CallbackThread::get().post([self = shared_from_this()] {
    self->self_ = self;
    self->open(self->ask_.charges, std::move(self->ask_.options), self->ask_.stop);
    if (self->is_pending())
      self->on_stop_.emplace(self->ask_.stop, [request = self.get()] { request->poll_soon(); });
    self->proceed();
  });
}

void AsyncRequest::poll_soon() {
  CallbackThread::get().post(poll_task());
}

std::function<void()> AsyncRequest::poll_task() {
  return [weak = weak_from_this()] {
    const auto self = weak.lock();
    if (!self || self->is_handed_over_) return;
    self->poll(self->ask_.stop);
    self->proceed();
  };
}

void AsyncRequest::on_store_done(engine::StoreRequest& request) {
  const auto self = self_;
  request.on_complete();
  if (is_pending()) poll(ask_.stop);
  proceed();
}

void AsyncRequest::proceed() {
  CallbackThread& thread = CallbackThread::get();
  if (timer_) thread.cancel(*std::exchange(timer_, std::nullopt));
  if (is_pending()) {
    // A program's own clock cannot wake this thread, so it is read often.
    const core::Micros longest = shared_.clock != nullptr ? core::Micros{1000} : std::chrono::hours{24};
    if (due_ != core::never) timer_ = thread.post(poll_task(), std::min(due_ - now().steady, longest));
    return;
  }
  is_handed_over_ = true;
  on_stop_.reset();
  std::exchange(ask_.on_decided, {})(*this);
}

void AsyncRequest::end() {
  const auto self = std::move(self_);
  close_permit();
}

}  // namespace penstock::detail
