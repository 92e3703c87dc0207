#pragma once

#include "io/net/loop.hpp"
#include "policy/rules/token.hpp"
#include "server/admin/allowances.hpp"
#include "server/admin/audit.hpp"
#include "server/admin/fleet.hpp"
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
  ledger::RecordMirror& records;
  Fleet& fleet;
  telemetry::Telemetry& telemetry;
  std::function<alerts::Counts()> alert_counts;
  AllowanceReader::OnReset on_reset;
  /// Reads the config again, and later gives the errors if it was rejected.
  std::function<void(std::function<void(const std::optional<std::string>& errors)>)> reload;
};

struct Tokens {
  policy::ListenerToken full;
  policy::ListenerToken read_only{};  ///< It admits no one unless it is `required`.
};

/// The admin listener: health, metrics, the console and the admin API.
class Admin final : public http::Handler {
 public:
  Admin(Services services, std::shared_ptr<const policy::Policy> policy, Tokens tokens);

  void use(std::shared_ptr<const policy::Policy> policy, Tokens tokens);
  void handle(http::Exchange& exchange) override;

 private:
  void serve(http::Exchange& exchange, std::string_view body);
  /// The response to a request that needs no token.
  std::optional<Response> public_response(const ApiRequest& request) const;
  /// The calls that show figures and allowances. False if the request is for another.
  bool serve_figures(const ApiRequest& request, bool can_change, const Respond& respond);
  void serve_operator(const ApiRequest& request, const Respond& respond, const DraftEntry& draft);
  void retry_audit();

  Services services_;
  std::optional<policy::Evaluator> evaluator_;
  Tokens tokens_;
  UsageApi usage_{services_.ledger};
  std::shared_ptr<AllowanceReader> allowances_ =
      std::make_shared<AllowanceReader>(services_.engine, services_.on_reset);
  std::shared_ptr<AuditList> audit_;
  net::Timer audit_timer_{services_.loop, [this] { retry_audit(); }};
};

}  // namespace penstock::admin
