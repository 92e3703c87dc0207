#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "policy/rules/limit.hpp"
#include "policy/rules/live_index.hpp"

// A store counts only what a key has spent. What it was granted, and where its months start, reach the store
// as a part of the limit that its charges name.
namespace penstock::policy {

/// What one key has been granted under one limit.
struct Credit {
  struct Part {
    core::Micros until = core::never;  ///< Wall time.
    core::Cost amount;
  };

  engine::AllowanceId allowance{};
  std::string key;             ///< As a charge has it.
  std::vector<Part> parts{};   ///< The one that lasts longest comes first.
  core::WindowGrant lapsed{};  ///< The last to have lapsed, if any has.
};

constexpr bool takes_grants(core::Algorithm algorithm) {
  return algorithm == core::Algorithm::balance || algorithm == core::Algorithm::fixed_window;
}

/// Every key's credit under one policy. One thread changes it, and the others each use a `Reader`.
class Credits {
  /// A limit, with billing days or a grant that lasts until some time, the limit that then follows it, and
  /// the grant that lapsed before.
  using Variant = std::tuple<const Limit*, const core::BillingDays*, core::Cost, core::Micros, const Limit*,
                             core::WindowGrant>;
  using BillingPointer = std::shared_ptr<const core::BillingDays>;

 public:
  class Reader {
   public:
    explicit Reader(const Credits& credits) : credits_(credits), index_(credits.index_) {}

    /// `limit` as it is for this key, which belongs to a tenant with these billing days, if any. It lasts as
    /// long as the policy.
    const Limit& limit_for(const Limit& limit, std::string_view key, const BillingPointer& billing);

   private:
    const Limit& variant(const Variant& wanted, const BillingPointer& billing = {});

    const Credits& credits_;
    LiveIndex<Credit>::Reader index_;
    std::map<Variant, const Limit*> known_;
  };

  /// Replaces the key's credit. An empty one removes it.
  void put(Credit credit);
  /// For a policy that is not yet in use: takes every credit that `other` has.
  void copy_from(const Credits& other);

 private:
  LiveIndex<Credit> index_;
  std::atomic<bool> has_any_{false};
  mutable std::mutex variants_mutex_;
  mutable std::map<Variant, Limit> variants_;
};

/// Null if that makes plain calendar months.
std::shared_ptr<const core::BillingDays> make_billing_days(core::BillingDays days);

}  // namespace penstock::policy
