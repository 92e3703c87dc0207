#pragma once

#include <string>
#include <vector>

#include "limits/engine/permit_pool.hpp"

namespace penstock::engine {

/// One request's state, from its decision to its settlement. A `Permit` is its handle. It outlives the permit
/// while a store request is pending.
class PermitState final : private StoreRequest, public WaitLines::Waiter {
 public:
  explicit PermitState(PermitPool& pool) : Waiter(pool.inbox), pool_(pool) {}
  ~PermitState() override;

  void open(std::span<const Charge> asked, AcquireOptions options, PermitListener& listener);
  /// Its timer is due, or it has been woken as the first in its line.
  void wake();
  /// The permit is gone.
  void close();

  bool is_pending() const { return stage_ < Stage::admitted; }
  bool is_waiting() const { return stage_ == Stage::waiting || stage_ == Stage::delayed; }
  const Verdict& verdict() const { return verdict_; }
  void replace_limits(std::span<const Limit> limits, std::shared_ptr<const void> pin);
  void set_final_cost(std::size_t index, Cost cost);
  void waive(std::size_t index);
  Usage& final_usage() { return usage_; }
  Completion settle();
  void cancel();
  const StoreRequest& hand_over();

 private:
  enum class Stage { deciding, waiting, delayed, admitted, settling, done };

  void on_complete() override;
  void copy_charges(std::span<const Charge> asked);
  void decide_or_queue();
  void ask_store(Intent to_do, Instant now);
  void on_decision();
  bool queue_for_retry();
  bool waits_only_for_holds() const { return options_.max_wait == Micros{}; }
  void enter(Stage stage, Micros due = core::never, const Limit* queue = nullptr);
  void end_settlement();
  void release();

  PermitPool& pool_;
  Stage stage_ = Stage::done;
  PermitListener* listener_ = nullptr;  // Null once the permit is gone.
  AcquireOptions options_;
  Micros asked_at_{};
  std::optional<Micros> deadline_;  // None if it may not wait.
  std::optional<PermitPool::Timers::iterator> timer_;
  std::optional<std::size_t> behind_on_;  // The charge in whose line others are ahead.
  const Limit* queue_ = nullptr;          // The limit that it is waiting for.
  bool must_settle_ = false;
  Verdict verdict_;

  std::string keys_;
  std::vector<Charge> charges_;
  std::vector<Outcome> outcomes_;
  std::vector<Cost> final_costs_;
  Usage usage_;
};

}  // namespace penstock::engine
