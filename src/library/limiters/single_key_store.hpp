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

  void decide(const engine::Charge& charge, engine::Intent intent, core::Instant now,
              engine::Outcome& outcome) {
    const std::lock_guard lock{lock_};
    now = advance_clock(charge, now);
    judge(charge, record_.key_state, now, outcome);
    record_.conclude(charge, intent == engine::Intent::charge, now, outcome);
  }

  [[gnu::flatten]] engine::Completion decide(engine::StoreRequest& request, core::Instant now) override {
    if (request.intent == engine::Intent::reset) {
      const std::lock_guard lock{lock_};
      record_.reset();
    }
    decide(request.charges.front(), request.intent, now, request.outcomes.front());
    return engine::Completion::done;
  }

  [[gnu::flatten]] engine::Completion settle(engine::StoreRequest& request, core::Instant now) override {
    const engine::Charge& charge = request.charges.front();
    const std::lock_guard lock{lock_};
    record_.settle(charge, request.outcomes.front(), request.final_costs.front(), advance_clock(charge, now));
    return engine::Completion::done;
  }

 private:
  core::Instant advance_clock(const engine::Charge& charge, core::Instant now) {
    latest_ = engine::latest_of(latest_, now);
    core::advance(charge.limit->rule, record_.key_state, latest_);
    return latest_;
  }

  alignas(64) engine::SpinLock lock_;
  core::Instant latest_{core::Micros::min()};
  engine::KeyRecord record_{{.log = &log_}};
  core::CostLog log_;
};

}  // namespace penstock::detail
