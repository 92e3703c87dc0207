#include "limits/engine/engine.hpp"

#include "limits/engine/permit_state.hpp"

namespace penstock::engine {

Engine::Engine(Store& store, WaitLines& lines, Driver& driver, Observer* observer)
    : pool_(std::make_unique<PermitPool>(store, lines, driver, observer)) {}

Engine::~Engine() = default;

Permit Engine::acquire(std::span<const Charge> charges, AcquireOptions options, PermitListener& listener) {
  check_charges(charges);
  PermitState& state = pool_->take();
  state.open(charges, std::move(options), listener);
  return Permit{state};
}

void Engine::poll() {
  pool_->poll();
}

void Engine::adopt_thread() {
  pool_->owner.adopt();
}

void Engine::set_watcher(SpendWatcher* watcher) {
  pool_->watcher = watcher;
}

Instant Engine::now() const {
  return pool_->driver.now();
}

bool Engine::idle() const {
  return pool_->idle();
}

}  // namespace penstock::engine
