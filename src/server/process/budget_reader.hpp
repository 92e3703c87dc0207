#pragma once

#include <cstddef>
#include <string>

#include "limits/engine/engine.hpp"
#include "limits/ledger/ledger.hpp"
#include "server/admin/allowance_reader.hpp"
#include "server/admin/grant_registry.hpp"

namespace penstock::process {

/// Looks, in turn, at every durable allowance in a shared store that the policy can name: balances with
/// grants, and those of `global`, teams, tenants and their keys. If the store loses its data, a node puts
/// back only the spending that it has seen. Without this, a budget that had been idle since the node started
/// could be spent again.
class BudgetReader {
 public:
  BudgetReader(engine::Engine& engine, ledger::Ledger& ledger, const admin::GrantRegistry& grants)
      : engine_(engine), ledger_(ledger), grants_(grants) {}

  /// Call it a few times a second.
  void read_some();

 private:
  /// How far a round has come. It goes by names, so it outlasts reloads and changes to tenants.
  struct Place {
    admin::GrantRegistry::Holder holder{};
    std::size_t limits = 0;
    std::string team{};
    std::string tenant{};
    std::size_t keys = 0;  ///< Of the tenant that follows `tenant`.
  };

  /// Adds the allowances of whatever follows `place`, and moves past it. False at the end of a round.
  bool add_next(Place& place, policy::Allowances& found) const;
  bool store_is_failing() const { return !ledger_.health().problem.empty(); }

  engine::Engine& engine_;
  ledger::Ledger& ledger_;
  const admin::GrantRegistry& grants_;
  admin::AllowanceReader reader_{engine_};
  Place read_to_;
  core::Micros next_round_{};
  bool is_reading_ = false;
};

}  // namespace penstock::process
