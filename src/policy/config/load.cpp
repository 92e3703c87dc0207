#include <fmt/format.h>

#include <algorithm>

#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "policy/config/alerts.hpp"
#include "policy/config/document.hpp"
#include "policy/config/sections.hpp"
#include "policy/config/usage.hpp"

namespace penstock::config {
namespace {

constexpr std::int64_t max_workers = 1024;
constexpr std::int64_t most_max_keys = 2'000'000'000;

/// Beside the config, except where the package has put that in a folder that the service cannot write to.
std::filesystem::path default_data_dir(const std::filesystem::path& file) {
  auto beside = file.parent_path() / "penstock-data";
  std::error_code ignored;
  const auto folder = std::filesystem::absolute(file, ignored).lexically_normal().parent_path();
  if (!folder.native().ends_with("/etc/penstock") || std::filesystem::exists(beside, ignored)) return beside;
  auto state = folder.parent_path().parent_path() / "var/lib/penstock";
  // systemd makes it a link that only the service and root can follow.
  return std::filesystem::exists(std::filesystem::symlink_status(state, ignored)) ? state : beside;
}

policy::AddressSource read_client_address(const Node& node, const policy::Policy& policy) {
  if (!node) return {};
  constexpr std::int64_t max_hops = 16;
  Fields fields{node};
  policy::AddressSource source{
      .header = text::to_lower(fields["header"].text().value_or("")),
      .hops = static_cast<std::size_t>(fields["hops"].integer(1, max_hops).value_or(0))};
  if (source.header.empty() != static_cast<bool>(fields["hops"]) ||
      source.header.find_first_of(" \t:,") != std::string::npos) {
    node.fail("the address needs one source", "write {header: NAME} or {hops: NUMBER}");
  }
  if (policy.trusted_proxies.empty())
    node.fail("only a trusted proxy's header is believed", "add trusted_proxies");
  return source;
}

void read_process(Fields& fields, Config& config) {
  config.listen = read_listeners(fields["listen"]);
  if (const auto workers = fields["workers"].integer(1, max_workers))
    config.workers = static_cast<unsigned>(*workers);
  if (const auto keys = fields["max_keys"].integer(1, most_max_keys))
    config.max_keys = static_cast<std::size_t>(*keys);
  config.drain_timeout = fields["drain_timeout"].duration().value_or(config.drain_timeout);
  config.drain_delay = fields["drain_delay"].duration().value_or(config.drain_delay);
  config.watch = fields["watch"].flag().value_or(false);
  config.log = read_logging(fields["log"]);
  config.access_log = read_access_log(fields["access_log"], config.log.format);
  config.store = read_store(fields["store"]);
  config.data_dir = fields["data_dir"].path().value_or(default_data_dir(config.file));
}

// Each section may name things in the sections read before it.
void read_policy(Fields& fields, Config& config, policy::Policy& policy) {
  for (const Node& item : fields["trusted_proxies"].items()) {
    if (const auto network = item.parse(policy::parse_network)) policy.trusted_proxies.push_back(*network);
  }
  review_proxy_protocol(fields["trusted_proxies"], config.listen);
  policy.client_address = read_client_address(fields["client_address"], policy);
  policy.cors = read_cors(fields["cors"]);
  policy.headers = read_header_options(fields["headers"]);
  read_limits(fields["limits"], names_of(fields["plans"].entries()), policy);
  config.alerts = read_alerts(fields["alerts"], fields["limits"], policy);
  read_plans(fields["plans"], policy);
  read_teams(fields["teams"], policy);
  read_tenants(fields["tenants"], policy);
  config.jwks = read_identity(fields["identity"], policy);
  policy.usage = read_usage(fields["usage"]);
  config.prices = read_price_list(fields["prices"], fields["models"]);
  read_upstreams(fields["upstreams"], config.prices, policy);
  read_routes(fields["routes"], !config.listen.gateway.empty(), policy);

  keep_used_claims(fields["identity"], policy);
  review_reachability(fields["routes"], policy);
  review_combinations(fields["routes"], policy);
}

/// One error that says what the file is helps more than one for each of its fields.
void reject_litellm_config(Document& document) {
  if (!document.root().is_map()) return;
  for (const Entry& entry : document.root().entries()) {
    if (entry.name != "model_list" && entry.name != "litellm_settings" && entry.name != "general_settings" &&
        entry.name != "router_settings") {
      continue;
    }
    entry.value.fail("this is a LiteLLM config", "docs/migrating.md gives Penstock's form of each setting");
    document.check();
  }
}

Config read_config(Document& document, const std::filesystem::path& file) {
  Config config{.file = file};
  auto policy = std::make_shared<policy::Policy>();
  {
    // An empty file is probably still being written, so it must not be taken to mean no limits.
    if (!document.root()) document.root().fail("the file is empty", "give at least limits");
    reject_litellm_config(document);
    Fields fields{document.root()};
    read_process(fields, config);
    read_policy(fields, config, *policy);
    policy->domains = read_envoy(fields["envoy"], document);
  }
  document.check();

  config.policy = std::move(policy);
  config.warnings = document.warnings();
  config.other_files = document.files();
  std::ranges::sort(config.other_files);
  const auto repeats = std::ranges::unique(config.other_files);
  config.other_files.erase(repeats.begin(), repeats.end());
  return config;
}

/// Reads YAML that was made from a command's options, one a line. An error names its option.
Config from_options(const std::string& yaml, const std::vector<std::string>& option_on_line) {
  try {
    Document document{yaml, {}, Document::Variables::literal};
    return read_config(document, {});
  } catch (const Error& error) {
    std::vector<Problem> problems;
    for (const Problem& problem : error.problems()) {
      const int line = std::clamp(problem.line, 1, static_cast<int>(option_on_line.size()));
      problems.push_back({option_on_line[line - 1], 0, {}, problem.cause, problem.remedy});
    }
    throw Error{std::move(problems)};
  }
}

}  // namespace

Config load(const std::filesystem::path& file) {
  Document document{file};
  return read_config(document, file);
}

Config parse(std::string_view text, const std::filesystem::path& file) {
  Document document{text, file, Document::Variables::expanded};
  return read_config(document, file);
}

Config protect(std::string_view upstream_url, std::string_view rate, std::string_view listen) {
  const std::string yaml = fmt::format(
      "upstreams: {{app: {}}}\n"
      "limits: {{per-ip: {{rate: {}, key: ip}}}}\n"
      "listen: {}\n"
      "routes: [{{path: /, upstream: app, limits: [per-ip]}}]\n",
      text::json_string(upstream_url), text::json_string(rate), text::json_string(listen));
  return from_options(yaml, {"--upstream", "--rate", "--listen"});
}

Config protect(std::string_view upstream_url, std::string_view listen) {
  const std::string yaml = fmt::format(
      "upstreams: {{app: {{url: {}, limits: {{concurrency: auto}}}}}}\n"
      "listen: {}\n"
      "routes: [{{path: /, upstream: app}}]\n",
      text::json_string(upstream_url), text::json_string(listen));
  return from_options(yaml, {"--upstream", "--listen"});
}

Config one_limit(std::string_view rate, std::string_view algorithm) {
  const std::string yaml = fmt::format("limits: {{rate: {{rate: {},\n  algorithm: {}}}}}\n",
                                       text::json_string(rate), text::json_string(algorithm));
  return from_options(yaml, {"--rate", "--algorithm"});
}

}  // namespace penstock::config
