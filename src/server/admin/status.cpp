#include "server/admin/status.hpp"

#include "server/admin/allowance_view.hpp"
#include "server/admin/fleet_view.hpp"
#include "server/telemetry/masked.hpp"
#include "server/telemetry/telemetry.hpp"

namespace penstock::admin {
namespace {

/// This many for live limits, and as many for shadow limits.
constexpr std::size_t max_shown_keys = 20;

json::array json_limits(const telemetry::Snapshot& snapshot, const telemetry::History& history,
                        const policy::Policy& policy) {
  json::array limits;
  const telemetry::Series no_series;
  for (const auto& [name, counts] : counts_by_limit(snapshot, policy)) {
    if (is_removed(name, history, policy)) continue;
    const auto series = history.limits.find(name);
    json::object shown =
        with_each_second(json_counts(counts), series != history.limits.end() ? series->second : no_series);
    if (const policy::Limit* limit = policy.find_limit(name)) {
      const json::object settings = json_limit(*limit);
      shown.insert(settings.begin(), settings.end());
    }
    shown["limit"] = json_text(name);
    limits.push_back(std::move(shown));
  }
  return limits;
}

json::array json_most_limited(const telemetry::Refusals& refusals, bool shadow) {
  json::array keys;
  for (const telemetry::Refusal& row : refusals.rows) {
    if (row.cause != telemetry::cause::limit || row.shadow != shadow || keys.size() == max_shown_keys)
      continue;
    keys.push_back({{"limit", json_text(row.name)},
                    {"key", json_text(telemetry::shown_key(row.key, row.is_account))},
                    {"refusals", row.count}});
  }
  return keys;
}

}  // namespace

std::map<std::string, telemetry::Counts> counts_by_limit(const telemetry::Snapshot& snapshot,
                                                         const policy::Policy& policy) {
  std::map<std::string, telemetry::Counts> counts = snapshot.limits;
  for (const policy::Limit& limit : policy.limits) {
    if (counts.size() < telemetry::max_limits) counts.try_emplace(limit.name);
  }
  return counts;
}

bool is_removed(const std::string& limit, const telemetry::History& history, const policy::Policy& policy) {
  return history.configured_limits.contains(limit) && policy.find_limit(limit) == nullptr;
}

Response status_response(const ProcessStatus& process_status, const telemetry::Snapshot& snapshot,
                         const telemetry::History& history, const telemetry::Refusals& refusals,
                         const policy::Policy& policy, bool can_change) {
  return json_response({{"version", PENSTOCK_VERSION},
                        {"can_change", can_change},
                        {"draining", process_status.draining},
                        {"last_reload_failed", process_status.last_reload_failed},
                        {"store",
                         {{"kind", process_status.health.store},
                          {"problem", json_text(process_status.health.problem)},
                          {"rollbacks", process_status.health.rollbacks},
                          {"warnings", json::value_from(process_status.health.warnings)},
                          {"keys_in_memory", process_status.memory.keys},
                          {"evictions", process_status.memory.evictions}}},
                        {"requests", with_each_second(json_counts(snapshot.requests), history.requests)},
                        {"limits", json_limits(snapshot, history, policy)},
                        {"upstreams", json_upstreams(process_status)},
                        {"most_limited", json_most_limited(refusals, false)},
                        {"most_limited_in_shadow", json_most_limited(refusals, true)}});
}

}  // namespace penstock::admin
