#include <fmt/format.h>

#include <algorithm>

#include "policy/config/request_rules.hpp"
#include "policy/config/sections.hpp"
#include "policy/rules/path.hpp"

namespace penstock::config {
namespace {

std::string parse_route_path(std::string_view written) {
  std::string path = policy::parse_path(written);
  // People write `/api/*` for what a prefix means already.
  if (path.ends_with("/*") || path.ends_with("/**")) path.erase(path.rfind('/'));
  for (auto star = path.find('*'); star != std::string::npos; star = path.find('*', star + 1)) {
    if (path[star - 1] != '/' || (star + 1 < path.size() && path[star + 1] != '/')) {
      throw std::invalid_argument(
          "in a route's path * is a whole segment; for a part of one use when: {path: PATTERN}");
    }
  }
  if (path.find("/:") != std::string::npos || path.find("/{") != std::string::npos) {
    throw std::invalid_argument("a path has no named parameters; write * for any one segment");
  }
  return path;
}

std::size_t read_stripped_segments(const Node& node, const std::string& path) {
  const auto stripped = node.parse([&](std::string_view written) {
    if (const auto whole = to_flag(written)) return *whole ? path : std::string{};
    std::string prefix = policy::parse_path(written);
    if (!policy::has_path_prefix(path, prefix)) {
      throw std::invalid_argument(
          "the route's path does not begin with this; give a part of it, or true for all");
    }
    return prefix;
  });
  return stripped ? static_cast<std::size_t>(std::ranges::count(*stripped, '/')) : 0;
}

class RouteReader {
 public:
  RouteReader(const policy::Policy& policy, bool need_upstreams)
      : policy_(policy), need_upstreams_(need_upstreams), plans_(names_of(policy.plans)) {
    for (const auto& upstream : policy.upstreams) upstreams_.emplace(upstream.name, upstreams_.size());
    for (const auto& limit : policy.limits) {
      const bool is_balance = limit.rule.algorithm == core::Algorithm::balance;
      largest_.push_back(is_balance ? core::Cost{core::max_amount} : limit.rule.capacity);
    }
    for (const auto& plan : policy.plans) note_sizes(plan.limits);
    for (const policy::Team& team : policy.tenants.teams()) note_sizes(team.limits);
    for (const policy::Tenant& tenant : policy.tenants.all()) {
      note_sizes(tenant.limits);
      for (const policy::ApiKey& key : tenant.keys) note_sizes(key.limits);
    }
  }

  policy::Route read(const Node& node) const {
    Fields fields{node};
    policy::Route route{.line = node.line()};
    route.path = fields["path"].parse(parse_route_path).value_or("");
    route.label = fields["name"].text().value_or(fields["path"].text().value_or("/"));
    route.conditions = read_when_and_unless(fields, plans_);
    add_condition(fields["methods"], policy::Fact::Kind::method, route.conditions);
    add_condition(fields["host"], policy::Fact::Kind::host, route.conditions);
    route.auth = fields["auth"].flag().value_or(false);
    route.deny = fields["deny"].flag().value_or(false);
    route.upstream = read_upstream_name(fields["upstream"]);
    if (need_upstreams_ && !route.deny) fields.required("upstream");
    const bool lacks_upstream = fields["upstream"] && !route.upstream;  // That has been reported.
    if (const Node model = fields["model"]; !lacks_upstream)
      route.model = read_model_name(model, route.upstream ? &policy_.upstreams[*route.upstream] : nullptr);
    route.limits = read_route_limits(fields["limits"], route);
    route.wait = fields["wait"].duration().value_or(core::Micros{});
    if (fields["wait"]) route.wait_for_holds = {};
    route.priority = fields["priority"].choice<core::Priority>(core::priority_names);
    route.strip_segments = read_stripped_segments(fields["strip_prefix"], route.path);
    read_relay_settings(fields, route);
    return route;
  }

 private:
  void note_sizes(const std::vector<policy::AssignedLimit>& assigned) {
    for (const auto& [index, resized] : assigned) {
      if (resized) largest_[index] = std::max(largest_[index], resized->rule.capacity);
    }
  }

  static void add_condition(const Node& node, policy::Fact::Kind kind, policy::Conditions& conditions) {
    auto condition = node ? read_condition({kind}, node) : std::nullopt;
    if (condition) conditions.when.insert(conditions.when.begin(), std::move(*condition));
  }

  std::optional<std::size_t> read_upstream_name(const Node& node) const {
    const auto name = node.text();
    if (!name) return std::nullopt;
    if (const auto found = upstreams_.find(*name); found != upstreams_.end()) return found->second;
    node.fail_unknown("upstream", *name, names_of(policy_.upstreams));
    return std::nullopt;
  }

  std::vector<policy::RouteLimit> read_route_limits(const Node& node, const policy::Route& route) const {
    const bool is_unmetered = route.upstream && !policy_.upstreams[*route.upstream].is_provider();
    std::vector<policy::RouteLimit> limits;
    for (const auto& [limit, settings] : read_limit_list(node, policy_)) {
      limits.push_back({limit->index, settings ? read_cost(*settings, *limit) : std::nullopt});
      if (is_unmetered && !settings && limit->unit != engine::Unit::requests) {
        node.fail(fmt::format("nothing on this route measures {} for the limit {}", name_of(limit->unit),
                              limit->name),
                  "give the upstream an api, or the limit a cost");
      }
    }
    return limits;
  }

  std::optional<core::Cost> read_cost(const Node& settings, const policy::Limit& limit) const {
    Fields fields{settings};
    return fields.required("cost").parse([&](std::string_view written) {
      const auto scale = engine::scale_of(limit.unit);
      const auto cost = core::parse_amount(written, scale);
      if (cost > largest_[limit.index] && !limit.overdraws) {
        throw std::invalid_argument(fmt::format(
            "a cost of {} can never fit, since {} holds at most {}; lower the cost or raise the limit",
            written, limit.name, core::format_amount(largest_[limit.index], scale)));
      }
      return cost;
    });
  }

  const policy::Policy& policy_;
  bool need_upstreams_;
  std::vector<std::string_view> plans_;
  policy::NameMap<std::size_t> upstreams_;
  std::vector<core::Cost> largest_;  ///< Each limit's capacity at its largest size.
};

}  // namespace

void read_routes(const Node& node, bool need_upstreams, policy::Policy& policy) {
  const RouteReader reader{policy, need_upstreams};
  for (const Node& item : node.items()) {
    if (!item) item.fail("the route is empty", "remove it");
    policy.routes.add(reader.read(item));
  }
}

}  // namespace penstock::config
