#include "server/process/alert_monitor.hpp"

#include <algorithm>

#include "server/telemetry/masked.hpp"

namespace penstock::process {
namespace {

alerts::Monitor::Granted sum_of_grants(const std::set<const admin::Grant*>& grants) {
  constexpr core::Cost most{core::max_amount};
  alerts::Monitor::Granted granted;
  core::Micros latest_at{};
  for (const admin::Grant* grant : grants) {
    granted.total = std::clamp(granted.total + grant->amount, core::Cost{} - most, most);
    if (grant->amount <= core::Cost{} || grant->granted_at < latest_at) continue;
    latest_at = grant->granted_at;
    granted.latest = grant->amount;
  }
  granted.total = std::max(granted.total, core::Cost{});
  return granted;
}

}  // namespace

std::unique_ptr<alerts::Monitor> make_alert_monitor(net::Loop& loop, engine::Engine& engine,
                                                    ledger::RecordMirror& records,
                                                    const admin::GrantRegistry& grants) {
  const auto granted_to = [&grants](engine::AllowanceId balance, const std::string& key) {
    const auto held = grants.by_holder().find({key, balance});
    return held != grants.by_holder().end() ? sum_of_grants(held->second) : alerts::Monitor::Granted{};
  };
  return std::make_unique<alerts::Monitor>(
      alerts::Monitor::Parts{loop, engine, records, telemetry::masked, granted_to});
}

}  // namespace penstock::process
