#pragma once

#include <functional>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "limits/engine/engine.hpp"
#include "policy/rules/allowances.hpp"

namespace penstock::admin {

/// An allowance, and what the store says of it.
struct Reading {
  policy::Allowance allowance;
  engine::Outcome outcome{};
};

struct Readings {
  std::vector<Reading> known;
  /// Any allowance for which the store failed is among these.
  std::vector<policy::UnknownAllowance> unknown;
  bool store_failed = false;
  core::Micros wall{};                           ///< When they were read.
  std::shared_ptr<const policy::Policy> policy;  ///< Keeps the limits alive.
};

/// Reads and resets allowances, on an engine's thread. No callback comes once it is destroyed.
class AllowanceReader {
 public:
  using Done = std::function<void(const Readings&)>;
  /// Is told of each allowance that the store has reset.
  using OnReset = std::function<void(const engine::Charge&)>;

  explicit AllowanceReader(engine::Engine& engine, OnReset on_reset = {})
      : engine_(engine), on_reset_(std::move(on_reset)) {}

  /// `done` may be called before this returns.
  void read(std::shared_ptr<const policy::Policy> policy, policy::Allowances allowances, Done done) {
    start(std::move(policy), std::move(allowances), engine::Intent::peek, std::move(done));
  }
  /// Forgets what has been used of each.
  void reset(std::shared_ptr<const policy::Policy> policy, policy::Allowances allowances, Done done) {
    start(std::move(policy), std::move(allowances), engine::Intent::reset, std::move(done));
  }

 private:
  /// Each allowance has a permit of its own, since they need not be ones that a request could take together.
  struct Job final : engine::PermitListener {
    void on_decided() override;

    policy::Allowances asked;
    std::vector<engine::Permit> permits;
    std::size_t due = 1;
    std::function<void()> finish;
  };

  void start(std::shared_ptr<const policy::Policy> policy, policy::Allowances allowances,
             engine::Intent intent, Done done);
  Readings readings_of(Job& job) const;

  engine::Engine& engine_;
  OnReset on_reset_;
  std::list<Job> jobs_;
};

}  // namespace penstock::admin
