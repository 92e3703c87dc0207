#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/log/log.hpp"
#include "base/text/table.hpp"
#include "io/http/message.hpp"
#include "io/http/url.hpp"
#include "limits/engine/memory_store.hpp"
#include "limits/engine/system_clock.hpp"
#include "limits/engine/wait_lines.hpp"
#include "policy/config/config.hpp"
#include "policy/rules/client_address.hpp"
#include "policy/rules/evaluator.hpp"
#include "server/admission/admission.hpp"
#include "server/gateway/provider_request.hpp"
#include "server/process/jwks_fetcher.hpp"
#include "server/process/run_time_changes.hpp"
#include "tools/cli/commands.hpp"

namespace penstock::cli {
namespace {

std::string condition_text(const policy::Condition& condition) {
  if (condition.fact.secret) return "one of its listed values";
  std::vector<std::string> values{condition.values.begin(), condition.values.end()};
  values.insert(values.end(), condition.patterns.begin(), condition.patterns.end());
  for (const ip::Cidr& network : condition.networks) values.push_back(network.to_string());
  return fmt::format("{}", fmt::join(values, " or "));
}

/// Why routes and limits did not apply.
class Reasons final : public policy::Explanation {
 public:
  void skipped_route(const policy::Route& route, const policy::Condition* failed) override {
    routes[&route] = reason(route.conditions, failed);
  }
  void skipped_limit(const policy::Limit& limit, const policy::Condition* failed) override {
    limits[limit.index] = reason(limit.conditions, failed);
  }

  std::map<const policy::Route*, std::string> routes;
  std::map<policy::LimitIndex, std::string> limits;

 private:
  static std::string reason(const policy::Conditions& conditions, const policy::Condition* failed) {
    if (failed != nullptr)
      return fmt::format("{} is not {}", failed->fact.to_string(), condition_text(*failed));
    std::vector<std::string> held;
    held.reserve(conditions.unless.size());
    for (const auto& condition : conditions.unless) {
      held.push_back(fmt::format("{} is {}", condition.fact.to_string(), condition_text(condition)));
    }
    return fmt::format("exempt, since {}", fmt::join(held, " and "));
  }
};

/// A heading and its indented rows, each a name and what there is to say of it.
class Section {
 public:
  explicit Section(std::string_view heading) : heading_(heading) {}

  void add(std::string_view name, std::string_view detail) {
    rows_.push_back({"", std::string{name}, std::string{detail}});
  }

  void print() const {
    if (!rows_.empty()) fmt::print("{}\n{}", heading_, text::format_table(rows_, 3));
  }

 private:
  std::string_view heading_;
  std::vector<std::vector<std::string>> rows_;
};

std::string route_title(const policy::Route& route) {
  return fmt::format("{} (line {})", route.label, route.line);
}

std::string result_of(const policy::Match& match) {
  if (match.status != policy::Status::ok)
    return fmt::format("{} {}", static_cast<int>(match.status), match.problem);
  if (match.upstream == nullptr) return "allowed, if its limits admit it";
  return fmt::format("sent to {} as {}{}{}, if its limits admit it", match.upstream->name,
                     match.upstream->base_path, match.target.starts_with('/') ? "" : "/",
                     match.target.substr(0, match.target.find('?')));
}

/// Runs the gateway's admission as far as its bans and blocks, on a store of its own that is empty.
class BanCheck final : engine::Driver, admission::Admission::Listener {
 public:
  explicit BanCheck(bans::List& bans) : admission_(engine_, bans, *this) {}

  /// What a banned or blocked client is told. Empty for any other.
  std::string result(const std::shared_ptr<const policy::Policy>& policy, const policy::Request& request) {
    const auto evaluator = std::make_shared<policy::Evaluator>(policy);
    admission::Action action = admission_.start(evaluator, request, admission::Body::unreadable, now());
    if (action == admission::Action::route && admission_.stage() == admission::Stage::lock_out)
      action = admission_.on_routed(evaluator->evaluate(admission_.request(), now()));
    if (action != admission::Action::reject || admission_.unrouted_sender() == nullptr) return {};
    return fmt::format("{} {}", admission_.rejection().status, admission_.rejection().detail);
  }

 private:
  core::Instant now() override { return engine::system_now(); }
  void poll_at(core::Micros /*steady*/) override {}
  void poll_soon() override {}
  void on_action(admission::Action /*action*/) override {}

  engine::MemoryStore store_;
  engine::WaitLines lines_;
  engine::Engine engine_{store_, lines_, *this};
  admission::Admission admission_;
};

void print_outcome(const policy::Match& match, const std::optional<gateway::ParsedCall>& call,
                   const std::string& ban, const std::string& unread) {
  Section section{"Request"};
  section.add("client", match.client.to_string() +
                            (match.untrusted_forwarding
                                 ? " (X-Forwarded-For is ignored: this is not one of trusted_proxies)"
                                 : ""));
  section.add("tenant", match.tenant.empty() ? "none" : match.tenant);
  if (match.plan != nullptr) section.add("plan", match.plan->name);
  if (!match.team.empty()) section.add("team", match.team);
  section.add("route", match.route != nullptr ? route_title(*match.route) : "none");
  if (call && call->reachable) {
    for (const auto& choice : call->reachable->choices()) {
      section.add(choice.position == 0 ? "model" : "fallback",
                  fmt::format("{} at {}", choice.model, choice.upstream->name));
    }
  }
  section.add("result", ban.empty() ? result_of(match) : ban);
  if (!unread.empty())
    section.add("warning", "tenants, keys and blocks made at run time are not known: " + unread);
  section.print();
}

std::string charge_text(const engine::Charge& charge) {
  const policy::Limit& limit = policy::limit_of(charge);
  const auto scale = engine::scale_of(limit.unit);
  const bool is_metered = limit.unit != engine::Unit::requests && charge.cost == core::Cost{};
  std::string line = fmt::format("key {}, cost {}; {}", charge.key,
                                 is_metered ? "as metered" : core::format_amount(charge.cost, scale),
                                 core::name_of(limit.rule.algorithm));
  if (core::has_rate(limit.rule.algorithm)) line += ' ' + core::format_rate(limit.rule.rate, scale);
  if (limit.stated_capacity || limit.rule.capacity != limit.rule.rate.amount ||
      !core::has_rate(limit.rule.algorithm))
    line += ", capacity " + core::format_amount(limit.rule.capacity, scale);
  if (limit.unit != engine::Unit::requests) line += fmt::format(", in {}", engine::name_of(limit.unit));
  if (!limit.counted_statuses.empty())
    line += fmt::format(", counted only on {}", fmt::join(limit.counted_statuses, ", "));
  if (!limit.ban.empty()) line += fmt::format(", then a ban of {}s", core::format_seconds(limit.ban.front()));
  return limit.shadow ? line + ", in shadow" : line;
}

void print_limits(const policy::Policy& policy, const policy::Match& match, Reasons& reasons) {
  Section applied{"Limits"};
  std::vector<bool> charged(policy.limits.size());
  for (const engine::Charge& charge : match.charges) {
    applied.add(charge.limit->name, charge_text(charge));
    charged[policy::limit_of(charge).index] = true;
  }
  applied.print();
  if (match.status != policy::Status::ok) return;

  const std::string unnamed = match.route->auth ? "not named by the route, the plan or the tenant"
                                                : "not named by the route, and without auth no plan applies";
  Section others{"Limits that do not apply"};
  for (const policy::Limit& limit : policy.limits) {
    if (!charged[limit.index])
      others.add(limit.name, reasons.limits.try_emplace(limit.index, unnamed).first->second);
  }
  others.print();
}

void print_passed_routes(const policy::Policy& policy, const policy::Match& match, Reasons& reasons) {
  if (match.route == nullptr && match.status != policy::Status::not_found) return;
  Section section{"Routes passed over"};
  for (const policy::Route& route : policy.routes.all()) {
    if (&route == match.route) break;
    section.add(route_title(route),
                reasons.routes.try_emplace(&route, "for another path or host").first->second);
  }
  section.print();
}

http::RequestHead explained_head(const Arguments& arguments) {
  http::RequestHead head{
      .method = arguments.find("--method").value_or(arguments.has("--body") ? "POST" : "GET"),
      .target = arguments.at("URL")};
  if (!head.target.starts_with('/')) {
    const auto url = http::Url::parse(head.target);
    if (!url)
      throw std::invalid_argument{"the URL must be like https://api.example.com/search?q=1, or a path"};
    head.target = url->target;
    head.authority = url->authority();
  }
  for (const std::string& line : arguments.all("--header")) {
    if (line.find(':') == std::string::npos)
      throw std::invalid_argument{"--header: write it like 'X-Team: blue'"};
    std::string_view value = line;
    const auto name = text::trim(text::take_until(value, ':'));
    if (text::equal_ignoring_case(name, "host")) head.authority = text::trim(value);
    head.headers.add(name, text::trim(value));
  }
  return head;
}

/// Before a provider, the gateway's own routing decides, since it knows aliases and models in a path.
const policy::Match& explained_match(policy::Evaluator& evaluator, const http::RequestHead& head,
                                     policy::Request request, std::optional<gateway::ParsedCall>& call,
                                     Reasons& reasons) {
  const core::Instant now = engine::system_now();
  if (std::ranges::none_of(evaluator.policy()->upstreams, &policy::Upstream::is_provider))
    return evaluator.evaluate(request, now, &reasons);
  gateway::BodyBuffer body;
  body.assign(request.body.value_or(""));
  gateway::evaluate_with_model(evaluator, head, request, body, now, call);
  policy::Request named = request;
  if (call && !call->request.model.empty()) named.model = call->request.model;
  evaluator.evaluate(named, now, &reasons);
  return gateway::evaluate_with_model(evaluator, head, request, body, now, call);
}

Exit explain_request(const Arguments& arguments) {
  const auto head = explained_head(arguments);
  const auto peer = policy::parse_client_address(arguments.find("--ip").value_or("127.0.0.1"));
  if (!peer) throw std::invalid_argument{"--ip: give an address, such as 203.0.113.7"};
  const std::string body = arguments.find("--body").value_or("");
  const auto config = config::load(arguments.at("--config"));
  log::configure(log::Level::error, config.log.format);
  bans::List bans;
  const std::string unread = process::load_run_time_changes(config, bans);

  policy::Evaluator evaluator{config.policy};
  const policy::Request request{.method = head.method,
                                .target = head.target,
                                .host = head.authority,
                                .headers = policy::Headers{head.headers},
                                .peer = *peer,
                                .body = body};
  if (evaluator.identify(request, engine::system_now()).status == policy::Status::unavailable)
    process::fetch_jwks_once(config);
  Reasons reasons;
  std::optional<gateway::ParsedCall> call;
  const policy::Match& match = explained_match(evaluator, head, request, call, reasons);
  print_outcome(match, call, BanCheck{bans}.result(config.policy, request), unread);
  print_limits(*config.policy, match, reasons);
  print_passed_routes(*config.policy, match, reasons);
  return Exit::done;
}

}  // namespace

Command explain_command() {
  return {
      .name = "explain",
      .summary = "Show the route, the tenant and the limits that a request would meet",
      .options = {{.name = "URL", .help = "The request's URL, or only its path", .required = true},
                  {.name = "--config", .value = "FILE", .help = "The config", .required = true},
                  {.name = "--method", .value = "METHOD", .help = "GET by default, and POST with a body"},
                  {.name = "--ip",
                   .value = "ADDRESS",
                   .help = "Where the connection comes from (default 127.0.0.1)"},
                  {.name = "--header",
                   .value = "'NAME: VALUE'",
                   .help = "A header; may be repeated",
                   .repeats = true},
                  {.name = "--body", .value = "TEXT", .help = "The body: JSON or a form"}},
      .run = explain_request,
      .examples =
          "It reads what was changed at run time from the config's store. Nothing is sent or charged.\n\n"
          "  penstock explain https://api.example.com/search --config penstock.yaml \\\n"
          "    --ip 203.0.113.7 --header \"Authorization: Bearer $TOKEN\"",
  };
}

}  // namespace penstock::cli
