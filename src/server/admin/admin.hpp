#pragma once

#include "io/net/loop.hpp"
#include "policy/rules/token.hpp"
#include "server/admin/allowances.hpp"
#include "server/admin/status.hpp"
#include "server/admin/tenant_registry.hpp"
#include "server/admin/usage_api.hpp"
#include "server/alerts/counts.hpp"
#include "server/bans/records.hpp"
#include "server/telemetry/telemetry.hpp"

namespace penstock::admin {

/// What the admin listener needs of its process. All of it belongs to the listener's thread.
struct Services {
  net::Loop& loop;
  engine::Engine& engine;
  ledger::Ledger& ledger;
  TenantRegistry& registry;
  bans::Records& bans;
  telemetry::Telemetry& telemetry;
  std::function<ProcessStatus()> process_status;
  std::function<alerts::Counts()> alert_counts;
  /// Reads the config again, and returns the errors if it was rejected.
  std::function<std::optional<std::string>()> reload;
};

/// The admin listener: health, metrics, the dashboard and the admin API.
class Admin final : public http::Handler {
 public:
  Admin(Services services, std::shared_ptr<const policy::Policy> policy, policy::ListenerToken token);

  void use(std::shared_ptr<const policy::Policy> policy, policy::ListenerToken token);
  void handle(http::Exchange& exchange) override;

 private:
  void serve(http::Exchange& exchange, std::string_view body);
  /// The response to a request that needs no token.
  std::optional<Response> public_response(const ApiRequest& request) const;
  void serve_operator(const ApiRequest& request, const Respond& respond);
  Response reload() const;
  void sample();

  Services services_;
  std::optional<policy::Evaluator> evaluator_;
  policy::ListenerToken token_;
  UsageApi usage_{services_.ledger};
  std::shared_ptr<Allowances> allowances_;
  telemetry::History history_;
  unsigned seconds_ = 0;
  net::Timer sampler_{services_.loop, [this] { sample(); }};
};

}  // namespace penstock::admin
