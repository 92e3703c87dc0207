#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <penstock/limiter.hpp>
#include <vector>

#include "limits/engine/charge.hpp"
#include "limits/engine/spin_lock.hpp"

namespace penstock::detail {

/// A limiter's limits at one time.
struct LimitSet {
  /// Throws std::invalid_argument for bad options.
  explicit LimitSet(std::vector<LimitOptions> given);
  LimitSet(const LimitSet&) = delete;
  LimitSet& operator=(const LimitSet&) = delete;

  /// Throws std::invalid_argument for an unknown name.
  std::size_t index_of(std::string_view name) const;

  std::vector<LimitOptions> options;
  std::vector<engine::Limit> limits;
  std::vector<engine::Charge> plain_charges;  ///< One per limit, at cost 1. A global limit's has its key.
};

/// The limits that are in force. Safe across threads. The first set is never freed, so a limiter that is
/// never changed pays nothing for the chance.
class CurrentLimits {
 public:
  explicit CurrentLimits(std::vector<LimitOptions> options) : first_(std::move(options)) {}

  /// Names and ids are the same in every later set.
  const LimitSet& first() const { return first_; }
  /// Null while `first` is in force.
  std::shared_ptr<const LimitSet> changed() const {
    if (!has_changed_.load(std::memory_order_acquire)) return nullptr;
    const std::lock_guard lock{lock_};
    return changed_;
  }
  void replace(std::shared_ptr<const LimitSet> limits) {
    const std::lock_guard lock{lock_};
    changed_.swap(limits);
    has_changed_.store(true, std::memory_order_release);
  }

 private:
  LimitSet first_;
  std::atomic<bool> has_changed_{false};
  mutable engine::SpinLock lock_;
  std::shared_ptr<const LimitSet> changed_;
};

}  // namespace penstock::detail
