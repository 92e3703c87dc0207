#pragma once

#include <span>
#include <vector>

#include "policy/rules/check_facts.hpp"
#include "policy/rules/key_writer.hpp"

namespace penstock::policy {

/// Builds one request's charges, and their keys, in storage that is used again for the next.
class ChargeList {
 public:
  explicit ChargeList(const Policy& policy) : credits_(policy.credits) {}

  void clear();
  /// False if a part of the key is missing and there is no address to stand in for it.
  bool add(const Limit& limit, core::Cost cost, Facts& facts);
  /// The same for a check that has a key, which stands in for whatever the check does not state.
  void add_with_key(const Limit& limit, core::Cost cost, CheckFacts& facts, const Check& check);

  /// Gives each charge its key, and its limit as that key has it: with its grants and its tenant's billing
  /// day.
  std::span<engine::Charge> finish(const Caller& caller);

 private:
  void add_tenant_of_user(const Limit& limit, const Caller& caller);
  bool add_part(const Fact& fact, IpPrefix prefix, Facts& facts);
  void add_key_as_part(const Fact& fact, IpPrefix prefix, CheckFacts& facts);
  /// Reuses the previous charge's key if its limit is keyed by the same facts. Otherwise returns false.
  bool add_with_last_key(const Limit& limit, core::Cost cost);
  void push(const Limit& limit, core::Cost cost, KeyWriter::Range key, bool is_tenant_key);

  void use_own_limit(engine::Charge& charge, const Tenant* tenant);

  Credits::Reader credits_;
  KeyWriter keys_;
  std::vector<engine::Charge> charges_;
  std::vector<KeyWriter::Range> key_ranges_;
};

}  // namespace penstock::policy
