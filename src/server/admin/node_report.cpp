#include <utility>

#include "server/admin/fleet_view.hpp"
#include "server/admin/refusal_view.hpp"

namespace penstock::admin {
namespace {

/// More than are shown, since a key that is third on every node may be first in all.
constexpr std::size_t published_refusals = 50;

json::object with_rates(json::object counts, const telemetry::Series& series) {
  counts["admitted_per_second"] = series.admitted.per_second();
  counts["refused_per_second"] = series.refused.per_second();
  return counts;
}

json::object report_responses(const OwnFigures& own) {
  json::object responses;
  const telemetry::Growth none;
  for (const auto& [cause, count] : own.responses_by_cause()) {
    const auto found = own.history().responses.find(cause);
    const telemetry::Growth& growth = found != own.history().responses.end() ? found->second : none;
    responses[cause] = {{"count", count},
                        {"per_second", growth.per_second()},
                        {"each_second", json::value_from(growth.seconds())}};
  }
  return responses;
}

json::object report_limits(const OwnFigures& own, const telemetry::Snapshot& snapshot) {
  json::object limits;
  const telemetry::Series none;
  for (const auto& [name, counts] : snapshot.limits) {
    if (is_removed(name, own.history(), own.policy())) continue;
    const auto found = own.history().limits.find(name);
    limits[text::printable(name)] =
        with_rates(json_counts(counts), found != own.history().limits.end() ? found->second : none);
  }
  return limits;
}

}  // namespace

json::object json_counts(const telemetry::Counts& counts) {
  return {{"admitted", counts.admitted},
          {"refused", counts.refused},
          {"would_refuse", counts.would_refuse},
          {"unavailable", counts.unavailable},
          {"waiting", counts.waiting}};
}

json::object with_each_second(json::object counts, const telemetry::Series& series) {
  counts["admitted_each_second"] = json::value_from(series.admitted.seconds());
  counts["refused_each_second"] = json::value_from(series.refused.seconds());
  return counts;
}

json::array json_upstreams(const ProcessStatus& process_status) {
  json::array upstreams;
  for (const auto& [name, upstream] : process_status.upstreams) {
    json::array servers;
    for (const UpstreamStatus::Server& server : upstream.servers) {
      servers.push_back(
          {{"server", json_text(server.name)},
           {"healthy", server.healthy},
           {"in_flight", server.in_flight},
           {"limit", server.limit ? json::value(*server.limit) : json::value()},
           {"latency_ms", server.latency ? json::value(static_cast<double>(server.latency->count()) / 1000)
                                         : json::value()}});
    }
    upstreams.push_back({{"upstream", json_text(name)},
                         {"waiting", upstream.waiting},
                         {"shed", upstream.shed},
                         {"servers", std::move(servers)}});
  }
  return upstreams;
}

json::object node_report(const OwnFigures& own) {
  const ProcessStatus status = own.process_status();
  const telemetry::Snapshot snapshot = own.snapshot();
  const telemetry::Series& series = own.history().requests;
  json::object node{{"name", json_text(own.name())},
                    {"version", PENSTOCK_VERSION},
                    {"started", calendar::time_text(own.started())},
                    {"draining", status.draining},
                    {"last_reload_failed", status.last_reload_failed},
                    {"store_problem", json_text(status.health.problem)}};
  return {{"node", std::move(node)},
          {"store", status.health.store},
          {"sampled_at", own.sampled_at().count()},
          {"requests", with_each_second(with_rates(json_counts(snapshot.requests), series), series)},
          {"responses", report_responses(own)},
          {"limits", report_limits(own, snapshot)},
          {"upstreams", json_upstreams(status)},
          {"refusals", pack_refusals(own.refusals({.most = published_refusals}))}};
}

}  // namespace penstock::admin
