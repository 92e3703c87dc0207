#pragma once

#include "limits/engine/engine.hpp"
#include "server/admin/grant_registry.hpp"

namespace penstock::process {

/// Looks at every balance in a shared store, in turn. If the store loses its data, a node puts back every
/// grant, but only the spending that it has seen. Without this, a key that had been idle since the node
/// started would get all its credit again.
class BalanceReader final : public engine::PermitListener {
 public:
  BalanceReader(engine::Engine& engine, const admin::GrantRegistry& grants)
      : engine_(engine), grants_(grants) {}

  /// Call it a few times a second.
  void read_some();

 private:
  void on_decided() override;

  engine::Engine& engine_;
  const admin::GrantRegistry& grants_;
  admin::GrantRegistry::Holder read_to_;
  admin::GrantRegistry::Holder asked_to_;
  core::Micros next_round_{};
  bool is_reading_ = false;
  engine::Permit permit_;
};

}  // namespace penstock::process
