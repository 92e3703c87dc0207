#pragma once

#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "base/check/invariant.hpp"
#include "limits/engine/engine.hpp"
#include "policy/rules/evaluator.hpp"
#include "policy/rules/token.hpp"
#include "server/bans/list.hpp"
#include "server/telemetry/refusal_log.hpp"

namespace penstock::service {

/// What a reload can change.
struct Settings {
  std::shared_ptr<const policy::Policy> policy;
  policy::ListenerToken token;
};

/// A permit, at an address that the engine can call back.
struct PendingCheck final : engine::PermitListener {
  void on_decided() override {
    if (check::invariant(then != nullptr, "a pending check has a callback, which runs once"))
      std::exchange(then, {})();
  }
  void on_settled() override { on_decided(); }

  engine::Permit permit;
  std::function<void()> then;  ///< For a permit that is pending or settling. It may destroy this object.
};

/// The policy, the token and the engine that one listener uses on one worker.
class ServiceContext {
 public:
  ServiceContext(engine::Engine& engine, bans::List& bans, Settings settings) : engine_(engine), bans_(bans) {
    use(std::move(settings));
  }

  /// Checks in flight keep the settings that they began with.
  void use(Settings settings) {
    settings_ = std::make_shared<const Settings>(std::move(settings));
    evaluator_ = std::make_shared<policy::Evaluator>(settings_->policy);
  }

  const policy::Policy& policy() const { return *settings_->policy; }
  const policy::ListenerToken& token() const { return settings_->token; }
  /// Keeps the policy's limits alive. Its reference count is this worker's own, so copying it is cheap.
  std::shared_ptr<const void> pin() const { return settings_; }
  policy::Evaluator& evaluator() { return *evaluator_; }
  /// For a request that keeps its evaluator across a reload.
  const std::shared_ptr<policy::Evaluator>& shared_evaluator() const { return evaluator_; }
  engine::Engine& engine() { return engine_; }
  bans::List& bans() { return bans_; }
  /// Null if no one could ask.
  telemetry::RefusalLog* refusals() const { return refusals_; }
  void note_refusals_in(telemetry::RefusalLog* log) { refusals_ = log; }
  core::Instant now() const { return engine_.now(); }

  /// Throws std::invalid_argument as `Engine::acquire` does.
  std::unique_ptr<PendingCheck> acquire(std::span<const engine::Charge> charges,
                                        engine::AcquireOptions terms) {
    if (!spare_) spare_ = std::make_unique<PendingCheck>();
    spare_->permit = engine_.acquire(charges, std::move(terms), *spare_);
    return std::move(spare_);
  }

  /// Ends the check's permit, and keeps the object for the next check.
  void finish(std::unique_ptr<PendingCheck> pending) {
    pending->permit = {};
    spare_ = std::move(pending);
  }

 private:
  engine::Engine& engine_;
  bans::List& bans_;
  telemetry::RefusalLog* refusals_ = nullptr;
  std::shared_ptr<const Settings> settings_;
  std::shared_ptr<policy::Evaluator> evaluator_;
  std::unique_ptr<PendingCheck> spare_;
};

/// The object to fill in for the next check: `slot`'s own, or a new one if a permit still refers to that.
template <class Pinned>
Pinned& reuse_or_make(std::shared_ptr<Pinned>& slot) {
  if (slot.use_count() != 1) slot = std::make_shared<Pinned>();
  return *slot;
}

}  // namespace penstock::service
