#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/rules/policy.hpp"

namespace penstock::ledger {
class RecordMirror;
}

namespace penstock::gateway {

/// Encrypts the ids of stored responses. The secrets are run-time records, so all the nodes of a store have
/// them, and they outlast a restart. There is one, unless several nodes started without having read any.
class IdSecrets {
 public:
  IdSecrets();

  // For the mirror's thread.
  void follow(ledger::RecordMirror& records);
  /// Stores this node's own secret if it has been used, or if `policy` needs one and the store has none. Call
  /// it again later, in case that fails.
  void store_own(ledger::RecordMirror& records, const policy::Policy& policy);

  // For any thread.
  /// The same arguments give the same bytes. `owner` is needed to decrypt them.
  std::string encrypt(std::string_view id, std::string_view owner);
  /// None unless `encrypt` made these bytes for this owner.
  std::optional<std::string> decrypt(std::string_view bytes, std::string_view owner) const;

 private:
  using Secrets = std::vector<std::string>;

  std::shared_ptr<const Secrets> stored() const;

  const std::string own_;  ///< Encrypts while no stored secret is known.
  std::atomic<bool> own_is_used_{false};
  bool own_is_written_ = false;  ///< Or is being.
  mutable std::mutex mutex_;
  std::shared_ptr<const Secrets> stored_ = std::make_shared<const Secrets>();  ///< In order.
};

}  // namespace penstock::gateway
