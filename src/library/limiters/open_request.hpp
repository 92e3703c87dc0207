#pragma once

#include <penstock/clock.hpp>
#include <span>
#include <stop_token>

#include "library/limiters/limit_set.hpp"
#include "limits/engine/engine.hpp"
#include "limits/engine/system_clock.hpp"

namespace penstock::detail {

/// Null is the system's clock.
inline core::Instant read_clock(Clock* clock) {
  if (clock == nullptr) return engine::system_now();
  const Clock::Reading reading = clock->now();
  return {reading.steady, reading.wall.time_since_epoch()};
}

/// A library request that may wait or must be settled. It has an engine of its own, so that it can move
/// between threads with its permit. A subclass decides which thread drives that engine.
class OpenRequest : protected engine::Driver, protected engine::PermitListener {
 public:
  /// What the requests of one limiter share.
  struct Shared {
    const CurrentLimits& limits;
    engine::WaitLines& lines;
    Clock* clock;
  };

  ~OpenRequest() override { engine_.adopt_thread(); }

  /// For whichever thread now has the request. Once it is decided, empty means that it was cancelled.
  engine::Permit& permit() {
    engine_.adopt_thread();
    return permit_;
  }
  /// Makes `end` give everything back.
  void refund_at_end() { refunds_ = true; }
  /// Settles the permit, and disposes of this object.
  virtual void end() = 0;

 protected:
  OpenRequest(engine::Store& store, Shared shared) : shared_(shared), engine_(store, shared.lines, *this) {}

  /// Asks for the permit, unless told to stop. `options.pin` is what `CurrentLimits::changed` gave.
  void open(std::span<const engine::Charge> charges, engine::AcquireOptions options,
            const std::stop_token& stop);
  /// Retries under the limits that are now in force, if that is due, or withdraws if told to stop.
  void poll(const std::stop_token& stop);
  bool is_pending() const { return permit_ && permit_.pending(); }
  void close_permit();

  core::Instant now() final { return read_clock(shared_.clock); }
  void poll_at(core::Micros steady) final { due_ = steady; }
  void on_decided() final {}

  Shared shared_;
  core::Micros due_ = core::never;  ///< When the engine next wants a poll.
  engine::Engine engine_;
  engine::Permit permit_;

 private:
  void follow_change();

  std::shared_ptr<const void> asked_under_;  ///< The limits of the latest try, while it is pending.
  bool refunds_ = false;
};

}  // namespace penstock::detail
