#pragma once

#include <memory>
#include <span>
#include <utility>

#include "limits/engine/verdict.hpp"

namespace penstock::engine {

class PermitState;

/// Is told of what happens to a pending permit. Calls come on the engine's thread, never from inside
/// `Engine::acquire` or `Permit::settle`, and may destroy the permit.
class PermitListener {
 public:
  virtual ~PermitListener() = default;
  /// The permit is no longer pending.
  virtual void on_decided() = 0;
  /// The store has completed a pending decision, and the permit now waits in line or for a delay.
  virtual void on_waiting() {}
  /// The store has recorded a settlement for which `Permit::settle` returned `pending`.
  virtual void on_settled() {}
};

/// One request's hold on its limits. Destroying it never blocks: a pending permit withdraws and costs
/// nothing, and an admitted one settles at its final costs. It stays on its engine's thread.
class Permit {
 public:
  Permit() = default;
  explicit Permit(PermitState& state) : state_(&state) {}
  Permit(Permit&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Permit& operator=(Permit&& other) noexcept;
  ~Permit();

  /// False when default-made or moved from.
  explicit operator bool() const { return state_ != nullptr; }
  /// Waiting for the store, in line or for a leaky bucket's delay.
  bool pending() const;
  /// Waiting in line or for a delay, not merely for the store.
  bool waiting() const;
  /// Valid from when the permit is no longer pending until it is destroyed.
  const Verdict& verdict() const;

  /// If the permit waits in line, it tries again under `limits`, one for each charge, which `pin` keeps
  /// alive. They have the ids of the present ones.
  void replace_limits(std::span<const Limit> limits, std::shared_ptr<const void> pin);

  /// What charge `index`, a hold, will settle at. The default is its cost; slots always go back.
  void set_final_cost(std::size_t index, Cost cost);
  /// Makes charge `index`, a hold, settle at `amount` less than its cost. If that is negative, the rest is
  /// taken off the key's earlier costs, as far as they still count.
  void refund(std::size_t index, Cost amount);
  /// Makes charge `index`, a hold, settle at nothing, and takes it out of the verdict's figures.
  void waive(std::size_t index);
  /// What the settlement will record. Only for a permit acquired with `AcquireOptions::usage`.
  Usage& usage();
  /// Settles now. If it returns `pending`, the listener's `on_settled` is called later. Repeats do nothing.
  Completion settle();
  /// Gives everything back, since the request was never served.
  void cancel();
  /// Ends an admitted permit without settling it. The result is the settlement that it would have made, which
  /// is now up to the caller. It is valid until the permit is destroyed.
  const StoreRequest& hand_over();

 private:
  PermitState* state_ = nullptr;
};

}  // namespace penstock::engine
