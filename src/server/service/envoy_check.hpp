#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "policy/rules/descriptors.hpp"
#include "server/service/context.hpp"

namespace penstock::service {

namespace wire {
class RateLimitRequest;
class RateLimitRequest_Descriptor;
class RateLimitResponse;
class RateLimitResponse_Status;
}  // namespace wire

/// One request to Envoy's rate limit service: its descriptors as charges, and the verdict as their
/// statuses. Its charges point into it, so it is their `AcquireOptions::pin`. It can be reused.
class EnvoyCheck {
 public:
  static constexpr int max_descriptors = 256;
  static constexpr int max_entries = 64;

  /// Throws std::invalid_argument.
  std::span<const engine::Charge> read(const wire::RateLimitRequest& request, ServiceContext& context);
  /// The addresses that the descriptors of Penstock's own domain name.
  std::span<const ip::Address> clients() const { return clients_; }
  /// Fills in an empty response, and gives the charges back if the request's quotas refuse it.
  /// Otherwise the permit ends with the refunds that the request asked for.
  void write_response(engine::Permit& permit, core::Instant now, wire::RateLimitResponse& response) const;

 private:
  using Descriptor = wire::RateLimitRequest_Descriptor;

  /// What one descriptor asks of one limit.
  struct LimitHit {
    std::size_t descriptor = 0;
    const engine::Limit* limit = nullptr;          ///< Null if unlimited.
    const policy::DescriptorRule* rule = nullptr;  ///< Null unless a file's rule matched.
    std::string_view name;                         ///< What its status calls the limit.
    policy::KeyWriter::Range key;
    core::Cost cost;  ///< Or what to give back, if it is a refund.
    bool tenant = false;
    bool refund = false;
    /// The cost may have been incurred already, so it is counted even if it does not fit.
    bool may_be_late = false;
    std::size_t charge = 0;  ///< Descriptors that name one allowance share a charge.

    bool is_quota() const { return rule != nullptr && rule->quota; }
  };

  void read_entries(const Descriptor& descriptor);
  void add_named_hits(LimitHit hit, ServiceContext& context);
  void add_tree_hit(LimitHit hit, const policy::DescriptorTree& tree);
  void add_override_hit(LimitHit hit, const Descriptor& descriptor, const std::string& domain);
  /// With the key that was last written.
  void add_hit(LimitHit hit, const engine::Limit* limit);
  void drop_replaced();
  void make_charges();

  /// A charge's outcome once its request has been cancelled, or has had its refund.
  engine::Outcome final_outcome(const engine::Verdict& verdict, std::size_t charge, bool refused,
                                bool cancelled) const;
  /// Whether a late cost has taken a limit past its capacity.
  bool has_overdrawn(const engine::Verdict& verdict) const;
  bool refuses(const LimitHit& hit, const engine::Outcome& outcome) const;
  /// Whether a request that the engine admitted is over by its quotas, or by a descriptor with no hits.
  bool is_refused_anyway(const engine::Verdict& verdict) const;
  void describe(wire::RateLimitResponse_Status& status, const LimitHit& hit, const engine::Outcome& outcome,
                core::Instant now) const;

  std::shared_ptr<const void> policy_pin_;
  const policy::Policy* policy_ = nullptr;
  std::size_t descriptor_count_ = 0;
  std::vector<LimitHit> hits_;
  std::vector<ip::Address> clients_;
  std::vector<engine::Charge> charges_;
  std::vector<core::Cost> refunds_;  ///< One per charge.
  std::deque<engine::Limit> overrides_;
  policy::KeyWriter keys_;
  std::string scratch_;
  std::vector<policy::Field> entries_;
  std::vector<std::string_view> names_;
};

}  // namespace penstock::service
