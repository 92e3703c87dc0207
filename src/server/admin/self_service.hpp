#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "server/admin/allowance_reader.hpp"
#include "server/admin/reads_in_flight.hpp"
#include "server/admin/usage_api.hpp"

namespace penstock::admin {

inline constexpr std::array<std::string_view, 2> self_service_paths{usage_path, "/v1/allowance"};

/// What a tenant may read of itself at the gateway, for one thread: its usage, and what it has left.
class SelfService {
 public:
  SelfService(engine::Engine& engine, ledger::Ledger& ledger) : usage_(ledger), reader_(engine) {}

  /// Serves a request for one of `self_service_paths`, unless the routes give that path to a service that is
  /// not an LLM provider. Returns whether it took the exchange.
  bool intercept(http::Exchange& exchange, const policy::Request& request, policy::Evaluator& evaluator,
                 core::Instant now);

 private:
  void serve_allowances(const policy::Match& client, const std::shared_ptr<const policy::Policy>& policy,
                        const Respond& respond);

  UsageApi usage_;
  ReadsInFlight allowance_reads_{"allowances"};
  AllowanceReader reader_;
};

}  // namespace penstock::admin
