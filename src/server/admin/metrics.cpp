#include "server/admin/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <chrono>
#include <limits>
#include <map>
#include <string>

#include "base/log/peer_problems.hpp"
#include "base/text/escape.hpp"

namespace penstock::admin {
namespace {

class Metrics {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  /// Begins a family: a counter if its name ends in `_total`, a histogram if in `duration_seconds`, else a
  /// gauge.
  Metrics& family(const std::string& name, std::string help) {
    using enum prometheus::MetricType;
    const auto plain = name.ends_with("_total") ? Counter : Gauge;
    families_.push_back(
        {"penstock_" + name, std::move(help), name.ends_with("duration_seconds") ? Histogram : plain, {}});
    return *this;
  }

  template <class Number>
  Metrics& add(Number value, Labels labels = {}) {
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    for (auto& label : labels) label.value = text::printable(label.value);
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    return *this;
  }

  Metrics& add(const telemetry::Histogram& durations, Labels labels) {
    add(0, std::move(labels));
    prometheus::ClientMetric::Histogram& histogram = families_.back().metric.back().histogram;
    histogram.sample_sum = std::chrono::duration<double>{durations.sum}.count();
    for (std::size_t i = 0; i < telemetry::Histogram::upper_bounds_ms.size(); ++i) {
      histogram.sample_count += durations.buckets.at(i);
      histogram.bucket.push_back(
          {histogram.sample_count, static_cast<double>(telemetry::Histogram::upper_bounds_ms.at(i)) / 1000});
    }
    histogram.sample_count += durations.buckets.back();  // The serializer adds the bucket that has no bound.
    return *this;
  }

  std::string text() const {
    return static_cast<const prometheus::Serializer&>(serializer_).Serialize(families_);
  }

 private:
  std::vector<prometheus::MetricFamily> families_;
  prometheus::TextSerializer serializer_;
};

void add_response_metrics(Metrics& metrics, const telemetry::ResponseTotals& totals) {
  metrics.family("responses_total", "Every HTTP response but the admin listener's, with what caused it.");
  std::map<std::pair<std::string, std::string>, telemetry::Histogram> by_cause;
  for (const auto& [kind, durations] : totals.responses) {
    const std::string cause{kind.cause};
    metrics.add(durations.count(),
                {{"route", kind.route}, {"status", std::to_string(kind.status)}, {"cause", cause}});
    by_cause[{kind.route, cause}] += durations;
  }
  metrics.family("request_duration_seconds", "From a request's head to the end of its response.");
  for (const auto& [names, durations] : by_cause)
    metrics.add(durations, {{"route", names.first}, {"cause", names.second}});
  metrics.family("upstream_duration_seconds",
                 "From sending a request to its response's head, or to its failure.");
  for (const auto& [name, durations] : totals.upstreams) metrics.add(durations, {{"upstream", name}});
}

void add_limit_metrics(Metrics& metrics, const std::map<std::string, telemetry::Counts>& limits) {
  metrics.family("limit_requests_total",
                 "Requests that a limit admitted, refused, or would refuse if it were live.");
  for (const auto& [name, counts] : limits) {
    metrics.add(counts.admitted, {{"limit", name}, {"result", "admitted"}})
        .add(counts.refused, {{"limit", name}, {"result", "refused"}})
        .add(counts.would_refuse, {{"limit", name}, {"result", "would_refuse"}});
  }
  metrics.family("limit_nearly_spent_total",
                 "Requests admitted with under a tenth of their key's allowance left.");
  for (const auto& [name, counts] : limits) metrics.add(counts.nearly_spent, {{"limit", name}});
  metrics.family("limit_waiting_requests", "Requests in a limit's queue.");
  for (const auto& [name, counts] : limits) metrics.add(counts.waiting, {{"limit", name}});
}

void add_upstream_metrics(Metrics& metrics, const std::map<std::string, UpstreamStatus>& upstreams) {
  metrics.family("upstream_waiting_requests", "Calls in an upstream's queue.");
  for (const auto& [name, upstream] : upstreams) metrics.add(upstream.waiting, {{"upstream", name}});
  metrics.family("upstream_shed_requests_total",
                 "Requests that got 503 because no server had a slot in time.");
  for (const auto& [name, upstream] : upstreams) metrics.add(upstream.shed, {{"upstream", name}});

  const auto add_servers = [&](auto figure_of) {
    for (const auto& [name, upstream] : upstreams) {
      for (const UpstreamStatus::Server& server : upstream.servers)
        metrics.add(figure_of(server), {{"upstream", name}, {"server", server.name}});
    }
  };
  metrics.family("upstream_server_healthy", "Whether a server of a pool is taken to be healthy.");
  add_servers([](const auto& server) { return server.healthy; });
  metrics.family("upstream_server_in_flight_requests", "This node's requests that hold a slot at a server.");
  add_servers([](const auto& server) { return server.in_flight; });
  metrics.family("upstream_server_concurrency_limit", "How many slots a server has now.");
  add_servers([](const auto& server) {
    return server.limit ? static_cast<double>(*server.limit) : std::numeric_limits<double>::infinity();
  });
}

void add_model_metrics(Metrics& metrics, const std::map<std::string, engine::Usage>& models) {
  metrics.family("llm_tokens_total",
                 "Tokens of settled calls. Cache reads and writes are parts of the input.");
  for (const auto& [model, usage] : models) {
    metrics.add(usage.input_tokens, {{"model", model}, {"kind", "input"}})
        .add(usage.cached_input_tokens, {{"model", model}, {"kind", "cached_input"}})
        .add(usage.cache_write_tokens, {{"model", model}, {"kind", "cache_write"}})
        .add(usage.output_tokens, {{"model", model}, {"kind", "output"}});
  }
  metrics.family("llm_spend_usd_total", "The cost of settled calls, in US dollars.");
  for (const auto& [model, usage] : models) metrics.add(core::in_dollars(usage.usd), {{"model", model}});
}

void add_alert_metrics(Metrics& metrics, const alerts::Counts& counts) {
  metrics.family("alerts_undelivered", "Alerts of all nodes that the webhook has not yet taken.")
      .add(counts.undelivered);
  metrics
      .family("alerts_total", "This node's posts of alerts, and alerts dropped because there were too many.")
      .add(counts.delivered, {{"result", "delivered"}})
      .add(counts.failed, {{"result", "failed"}})
      .add(counts.dropped, {{"result", "dropped"}});
}

void add_ban_metrics(Metrics& metrics, const bans::List::Counts& counts) {
  metrics.family("blocks", "Bans and blocks in force.")
      .add(counts.bans, {{"kind", "ban"}})
      .add(counts.blocks, {{"kind", "block"}});
  metrics.family("bans_total", "Bans that began on this node.").add(counts.bans_started);
  metrics.family("bans_not_stored_total", "Bans that hold on this node alone, because there were too many.")
      .add(counts.bans_not_stored);
  metrics.family("blocked_requests_total", "Requests refused by a ban or a block.")
      .add(counts.banned_requests, {{"kind", "ban"}})
      .add(counts.blocked_requests, {{"kind", "block"}});
  metrics
      .family("blocked_connections_total",
              "Connections of banned or blocked peers closed before a handshake.")
      .add(counts.closed_connections);
}

}  // namespace

Response metrics_response(const ProcessStatus& process_status, const telemetry::Snapshot& snapshot,
                          const telemetry::ResponseTotals& responses, const alerts::Counts& alert_counts,
                          const policy::Policy& policy) {
  Metrics metrics;
  metrics
      .family("requests_total", "Requests decided. An unavailable one was refused because the store failed.")
      .add(snapshot.requests.admitted, {{"result", "admitted"}})
      .add(snapshot.requests.refused, {{"result", "refused"}})
      .add(snapshot.requests.unavailable, {{"result", "unavailable"}});
  add_response_metrics(metrics, responses);
  add_limit_metrics(metrics, counts_by_limit(snapshot, policy));
  add_upstream_metrics(metrics, process_status.upstreams);
  add_ban_metrics(metrics, process_status.bans);
  add_alert_metrics(metrics, alert_counts);
  add_model_metrics(metrics, snapshot.models);
  metrics.family("store_up", "Whether the store works.")
      .add(process_status.health.problem.empty(), {{"store", process_status.health.store}});
  metrics.family("store_rollbacks_total", "Times that the shared store was found to have lost data.")
      .add(process_status.health.rollbacks);
  metrics.family("keys", "Keys in this process's memory.").add(process_status.memory.keys);
  metrics.family("key_evictions_total", "Keys dropped at max_keys before they had recovered.")
      .add(process_status.memory.evictions);
  metrics.family("key_overflows_total", "Requests from new keys that shared one allowance at max_keys.")
      .add(process_status.memory.overflows);
  metrics.family("config_last_reload_successful", "Whether the last reload succeeded.")
      .add(!process_status.last_reload_failed);
  metrics.family("internal_errors_total", "Bugs that Penstock caught in itself. The log describes them.")
      .add(process_status.internal_errors);
  metrics.family("peer_problems_total", "Peers turned away, or not counted rightly. The log has the cause.");
  for (std::size_t i = 0; i < log::peer_problem_names.size(); ++i) {
    metrics.add(log::total(static_cast<log::PeerProblem>(i)),
                {{"kind", std::string{log::peer_problem_names.at(i)}}});
  }
  metrics.family("build_info", "The version that is running.").add(1, {{"version", PENSTOCK_VERSION}});
  return {.type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics.text()};
}

}  // namespace penstock::admin
