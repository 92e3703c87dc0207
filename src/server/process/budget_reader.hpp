#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "limits/engine/engine.hpp"
#include "limits/ledger/ledger.hpp"
#include "server/admin/allowance_reader.hpp"
#include "server/admin/grant_registry.hpp"

namespace penstock::process {

/// Looks, in turn, at the durable allowances in a shared store. If the store loses its data, a node puts back
/// only the spending that it has seen. Without this, a budget that had been idle since the node started could
/// be spent again.
///
/// One round reads those that the policy can name, each at its own size: balances with grants, and those of
/// `global`, teams, tenants and their keys. Another walks the store for the rest, such as addresses.
class BudgetReader {
 public:
  /// Is told of each named allowance, in the first round alone.
  using OnFirstReading = std::function<void(const admin::Reading&)>;

  BudgetReader(engine::Engine& engine, ledger::Ledger& ledger, const admin::GrantRegistry& grants,
               OnFirstReading on_first_reading)
      : engine_(engine), ledger_(ledger), grants_(grants), on_first_reading_(std::move(on_first_reading)) {}

  /// Call it a few times a second.
  void read_some();
  bool is_in_first_round() const { return !with_other_rates_; }

 private:
  /// How far a round has come. It goes by names, so it outlasts reloads and changes to tenants.
  struct Place {
    admin::GrantRegistry::Holder holder{};
    std::size_t limits = 0;
    std::string team{};
    std::string tenant{};
    std::size_t keys = 0;                              ///< Of the tenant that follows `tenant`.
    std::set<engine::AllowanceId> with_other_rates{};  ///< Limits whose keys do not all recover alike.
  };

  void read_named();
  void read_unnamed();
  /// Adds the allowances of whatever follows `place`, and moves past it. False at the end of a round.
  bool add_next(Place& place, policy::Allowances& found) const;
  bool store_is_failing() const { return !ledger_.health().problem.empty(); }

  engine::Engine& engine_;
  ledger::Ledger& ledger_;
  const admin::GrantRegistry& grants_;
  OnFirstReading on_first_reading_;
  admin::AllowanceReader reader_{engine_};
  Place read_to_;
  core::Micros next_round_{};
  bool is_reading_ = false;
  /// As of the last whole round of names. The walk of the store waits for the first.
  std::optional<std::set<engine::AllowanceId>> with_other_rates_;
  core::Micros next_walk_{};
  bool is_walking_ = false;
};

}  // namespace penstock::process
