#pragma once

#include <mutex>

#include "limits/engine/key_record.hpp"
#include "limits/engine/spin_lock.hpp"
#include "limits/engine/store.hpp"

namespace penstock::detail {

/// The store of a limiter with one limit and no keys: one record and nothing to look up.
class SingleKeyStore final : public engine::Store {
 public:
  SingleKeyStore() = default;
  SingleKeyStore(const SingleKeyStore&) = delete;
  SingleKeyStore& operator=(const SingleKeyStore&) = delete;

  /// Only for a limit that has never changed.
  void decide(const engine::Charge& charge, engine::Intent intent, core::Instant now,
              engine::Outcome& outcome) {
    const std::lock_guard lock{lock_};
    decide_locked(charge, intent, now, outcome);
  }

  [[gnu::flatten]] engine::Completion decide(engine::StoreRequest& request, core::Instant now) override {
    const engine::Charge& charge = request.charges.front();
    const std::lock_guard lock{lock_};
    if (request.intent == engine::Intent::reset) record_.reset();
    decide_locked(charge, request.intent, now, request.outcomes.front());
    rate_ = charge.limit->rule.rate;
    return engine::Completion::done;
  }

  [[gnu::flatten]] engine::Completion settle(engine::StoreRequest& request, core::Instant now) override {
    const engine::Charge& charge = request.charges.front();
    const std::lock_guard lock{lock_};
    latest_ = engine::latest_of(latest_, now);
    record_.settle(charge, request.outcomes.front(), request.final_costs.front(), rate_, latest_);
    return engine::Completion::done;
  }

 private:
  void decide_locked(const engine::Charge& charge, engine::Intent intent, core::Instant now,
                     engine::Outcome& outcome) {
    now = latest_ = engine::latest_of(latest_, now);
    core::advance(charge.limit->rule, record_.key_state, now);
    judge(charge, record_.key_state, now, outcome);
    record_.conclude(charge, intent == engine::Intent::charge, now, outcome);
  }

  alignas(64) engine::SpinLock lock_;
  core::Instant latest_{core::Micros::min()};
  engine::KeyRecord record_{{.log = &log_}};
  core::CostLog log_;
  core::Rate rate_;  ///< Of the last decision.
};

}  // namespace penstock::detail
