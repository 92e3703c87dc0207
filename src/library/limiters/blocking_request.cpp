#include "library/limiters/blocking_request.hpp"

#include <thread>

namespace penstock::detail {

void sleep_for(Clock* clock, core::Micros span) {
  if (clock == nullptr) return std::this_thread::sleep_for(span);
  clock->sleep_until(clock->now().steady + span);
}

BlockingRequest* BlockingRequest::Spares::take(engine::Store& store, const Shared& shared) {
  const std::lock_guard lock{lock_};
  auto spare = requests_.take();
  return spare ? spare.release() : new BlockingRequest{store, shared, *this};
}

void BlockingRequest::acquire(std::span<const engine::Charge> charges, engine::AcquireOptions options,
                              const std::stop_token& stop) {
  open(charges, std::move(options), stop);
  if (!is_pending()) return;
  const std::stop_callback wake{stop, [this] { poll_soon(); }};
  while (is_pending()) {
    sleep();
    poll(stop);
  }
}

void BlockingRequest::end() {
  constexpr std::size_t max_spares = 64;
  std::unique_ptr<BlockingRequest> self{this};
  close_permit();
  const std::lock_guard lock{spares_.lock_};
  if (spares_.requests_.size() < max_spares) spares_.requests_.put(std::move(self));
}

void BlockingRequest::poll_soon() {
  const std::lock_guard lock{mutex_};
  is_woken_ = true;
  woken_.notify_one();
}

void BlockingRequest::sleep() {
  constexpr core::Micros longest_wait = std::chrono::hours{24};  // Longer ones overflow the system's clock.
  std::unique_lock lock{mutex_};
  if (shared_.clock != nullptr && due_ != core::never && !is_woken_) {
    lock.unlock();
    return shared_.clock->sleep_until(due_);
  }
  const core::Micros wait = due_ == core::never ? longest_wait : std::min(due_ - now().steady, longest_wait);
  woken_.wait_for(lock, wait, [this] { return is_woken_; });
  is_woken_ = false;
}

}  // namespace penstock::detail
