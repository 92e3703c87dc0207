#include "server/admin/fleet_view.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <tuple>
#include <utility>

#include "server/admin/refusal_view.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t shown_refusals = 20;
/// The summed series end where those of all nodes that are at most this many seconds behind do.
constexpr std::int64_t usual_lag = 3;

void add_figure(json::value& sum, const json::value& more) {
  if (more.is_int64() && (sum.is_null() || sum.is_int64())) {
    sum = (sum.is_null() ? 0 : sum.get_int64()) + more.get_int64();
  } else if (more.is_number()) {
    sum = (sum.is_number() ? sum.to_number<double>() : 0) + more.to_number<double>();
  }
}

/// Adds each member of `more`. Of a series, element `i + shift` goes to element `i`.
void add_figures(json::object& sum, const json::object& more, std::int64_t shift = 0) {
  for (const auto& member : more) {
    json::value& total = sum[member.key()];
    const json::array* series = member.value().if_array();
    if (series == nullptr) {
      add_figure(total, member.value());
      continue;
    }
    if (!total.is_array()) total = json::array(telemetry::Growth::length, json::value(0));
    for (std::size_t i = 0; i < telemetry::Growth::length; ++i) {
      const std::int64_t from = static_cast<std::int64_t>(i) + shift;
      if (from >= 0 && from < std::ssize(*series))
        add_figure(total.get_array()[i], (*series)[static_cast<std::size_t>(from)]);
    }
  }
}

/// One server, as all nodes see it.
struct ServerSum {
  void add(const json::value& server, const json::value& node) {
    add_figure(in_flight, server.at("in_flight"));
    add_figure(limit, server.at("limit"));
    is_unlimited = is_unlimited || server.at("limit").is_null();
    if (server.at("healthy") == false) unhealthy_on.push_back(node);
    if (const json::value& latency = server.at("latency_ms"); latency.is_number()) {
      latencies += latency.to_number<double>();
      ++timed_by;
    }
  }

  json::value in_flight;
  json::value limit;
  bool is_unlimited = false;
  json::array unhealthy_on;
  double latencies = 0;
  int timed_by = 0;
};

json::object json_server(const std::string& name, const ServerSum& sum, const policy::Upstream* upstream) {
  json::value limit = sum.is_unlimited ? json::value{} : sum.limit;
  // A number in the config is for the whole fleet, but each node finds its own share.
  if (upstream != nullptr && upstream->pool && upstream->pool->concurrency > 0)
    limit = upstream->pool->concurrency;
  return {{"server", name},
          {"healthy", sum.unhealthy_on.empty()},
          {"unhealthy_on", sum.unhealthy_on},
          {"in_flight", sum.in_flight},
          {"limit", limit},
          {"latency_ms", sum.timed_by > 0 ? json::value(sum.latencies / sum.timed_by) : json::value{}}};
}

}  // namespace

FleetView::FleetView(const OwnFigures& own) : own_(own) {
  add_node(node_report(own), own.now(), false);
}

void FleetView::add(std::string_view report, core::Micros heard_at, bool is_silent) {
  try {
    add_node(json::parse(report).as_object(), heard_at, is_silent);
  } catch (const std::exception&) {
    return;  // It is of another release.
  }
}

void FleetView::add_node(const json::object& report, core::Micros heard_at, bool is_silent) {
  json::object node = report.at("node").as_object();
  node["is_self"] = nodes_.empty();
  node["last_contact"] = calendar::time_text(heard_at);
  node["silent"] = is_silent;
  for (const char* rate : {"admitted_per_second", "refused_per_second"})
    node[rate] = report.at("requests").at(rate);
  json::value& responses = node["responses_per_second"] = 0;
  for (const auto& cause : report.at("responses").as_object())
    add_figure(responses, cause.value().at("per_second"));
  if (!is_silent) {
    refusals_.append(unpack_refusals(report.at("refusals"), std::string{node.at("name").as_string()}));
    reports_.push_back(report);
  }
  nodes_.push_back(std::move(node));
}

std::int64_t FleetView::lag_of(const json::object& report) const {
  const core::Micros behind = own_.sampled_at() - core::Micros{report.at("sampled_at").as_int64()};
  return std::max<std::int64_t>(std::chrono::round<std::chrono::seconds>(behind).count(), 0);
}

json::array FleetView::sum_limits() const {
  std::map<std::string, json::object> sums;
  for (const policy::Limit& limit : own_.policy().limits) sums[limit.name] = json_limit(limit);
  for (const json::object& report : reports_) {
    for (const auto& limit : report.at("limits").as_object())
      add_figures(sums[std::string{limit.key()}], limit.value().as_object());
  }
  std::vector<std::tuple<double, double, std::string>> ranks;
  for (auto& [name, sum] : sums) {
    sum["limit"] = name;
    for (const char* figure :
         {"admitted", "refused", "would_refuse", "waiting", "admitted_per_second", "refused_per_second"})
      sum.emplace(figure, 0);
    ranks.emplace_back(-sum.at("refused_per_second").to_number<double>(),
                       -sum.at("admitted_per_second").to_number<double>(), name);
  }
  std::ranges::sort(ranks);
  json::array limits;
  for (const auto& [refused, admitted, name] : ranks) limits.push_back(std::move(sums.at(name)));
  return limits;
}

json::array FleetView::sum_upstreams() const {
  std::map<std::string, std::pair<json::object, std::map<std::string, ServerSum>>> sums;
  for (const json::object& report : reports_) {
    for (const json::value& upstream : report.at("upstreams").as_array()) {
      auto& [sum, servers] = sums[std::string{upstream.at("upstream").as_string()}];
      for (const char* figure : {"waiting", "shed"}) add_figure(sum[figure], upstream.at(figure));
      for (const json::value& server : upstream.at("servers").as_array())
        servers[std::string{server.at("server").as_string()}].add(server, report.at("node").at("name"));
    }
  }
  json::array upstreams;
  for (auto& [name, entry] : sums) {
    auto& [sum, servers] = entry;
    const auto& configured = own_.policy().upstreams;
    const auto upstream = std::ranges::find(configured, name, &policy::Upstream::name);
    json::array listed;
    for (const auto& [server, figures] : servers)
      listed.push_back(json_server(server, figures, upstream != configured.end() ? &*upstream : nullptr));
    sum["upstream"] = name;
    sum["servers"] = std::move(listed);
    upstreams.push_back(std::move(sum));
  }
  return upstreams;
}

json::object FleetView::sum() const {
  std::int64_t lag = 0;
  for (const json::object& report : reports_) {
    if (lag_of(report) <= usual_lag) lag = std::max(lag, lag_of(report));
  }
  json::object requests;
  std::map<std::string, json::object> by_cause;
  for (const json::object& report : reports_) {
    const std::int64_t shift = lag_of(report) - lag;
    add_figures(requests, report.at("requests").as_object(), shift);
    for (const auto& cause : report.at("responses").as_object())
      add_figures(by_cause[std::string{cause.key()}], cause.value().as_object(), shift);
  }
  json::array responses;
  for (auto& [cause, figures] : by_cause) {
    figures["cause"] = cause;
    responses.push_back(std::move(figures));
  }
  telemetry::Refusals refusals = refusals_;
  refusals.merge(shown_refusals);
  const json::object& own = reports_.front();
  return {{"time", calendar::time_text(own_.now())},
          {"store", {{"kind", own.at("store")}, {"problem", own.at("node").at("store_problem")}}},
          {"nodes", nodes_},
          {"requests", std::move(requests)},
          {"responses", std::move(responses)},
          {"limits", sum_limits()},
          {"upstreams", sum_upstreams()},
          {"refusals", json_refusals(refusals.rows)},
          {"refusals_total", refusals.total}};
}

}  // namespace penstock::admin
