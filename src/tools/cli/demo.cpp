#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <system_error>

#include "server/process/server.hpp"
#include "tools/cli/commands.hpp"
#include "tools/demo/flood.hpp"
#include "tools/demo/mock_api.hpp"
#include "tools/demo/mock_provider.hpp"
#include "tools/demo/mock_shop.hpp"
#include "tools/demo/server.hpp"
#include "tools/demo/traffic.hpp"

namespace penstock::cli {
namespace {

constexpr std::string_view demo_config = R"(# Edit and save this file: the demo follows it.
watch: true
listen:
  gateway: "{gateway}"
  admin: "{admin}"

limits:
  per-ip:  {{rate: 5/min, key: ip}}
  steady:  {{algorithm: leaky_bucket, rate: 3/s, capacity: 10, key: global}}
  sign-in: {{algorithm: sliding_log, rate: 3/min, key: "body:email", count: {{status: [401]}}}}
  rpm:     {{rate: 60/min}}
  tpm:     {{rate: 60k/min, unit: tokens}}
  budget:  {{algorithm: fixed_window, rate: 1/month, unit: usd}}
  # For the made-up traffic that keeps the console alive.
  team-budget: {{algorithm: fixed_window, rate: 5/month, unit: usd, key: team}}
  credit:  {{algorithm: balance, unit: usd}}
  search:  {{rate: 5/s, capacity: 8, key: "header:X-Customer"}}
  tighter: {{rate: 2/s, capacity: 6, key: "header:X-Customer", shadow: true}}
  reports: {{algorithm: leaky_bucket, rate: 1/s, capacity: 10, key: global}}

plans:
  free: [rpm, tpm, budget, team-budget]
  pro:  [{{rpm: {{rate: 600/min}}}}, {{budget: {{rate: 2/month}}}}, team-budget]
  prepaid: [rpm, credit]
teams:
  product: {{}}
  customers: {{}}
tenants:
  acme:    {{plan: free, keys: [demo-key-acme]}}
  thrifty: {{plan: free, keys: [demo-key-thrifty], limits: [{{budget: {{rate: 0.0025/month}}}}]}}
  research: {{plan: pro, team: product, keys: [demo-key-research]}}
  support: {{plan: free, team: customers, keys: [demo-key-support]}}
  sales:   {{plan: free, team: customers, keys: [demo-key-sales], limits: [{{budget: {{rate: 0.05/month}}}}]}}
  startup: {{plan: prepaid, keys: [demo-key-startup]}}
usage: {{tags: {{project: "header:X-Project"}}}}

upstreams:
  api: {{url: "http://{api}"}}
  catalog: {{url: ["http://{catalog_1}", "http://{catalog_2}"], limits: {{concurrency: 8}}}}
  shop: {{url: "http://{shop}", limits: {{concurrency: auto}}}}
  llm: {{url: "http://{llm}", api: openai, api_key: stand-in-provider-key}}

routes:
  - {{path: /v1, auth: true, upstream: llm}}
  - {{path: /checkout, upstream: shop, priority: high}}
  - {{path: /browse, upstream: shop}}
  - {{path: /search, upstream: catalog, limits: [search, tighter]}}
  - {{path: /report, upstream: api, limits: [reports]}}
  - {{path: /pay, upstream: api, limits: [steady]}}
  - {{path: /login, methods: [POST], upstream: api, limits: [sign-in]}}
  - {{path: /, upstream: api, limits: [per-ip]}}
)";

constexpr std::string_view demo_guide = R"(
Penstock is guarding a stand-in API at http://{gateway}. In another terminal, try:

Seven requests under a limit of 5 a minute. Five pass and two get 429:
  curl -s -o /dev/null -w '%{{http_code}}\n' 'http://{gateway}/hello?n=[1-7]'

One more, to see the refusal and its RateLimit and Retry-After fields:
  curl -i http://{gateway}/hello

A leaky bucket refuses none of these, and spaces them a third of a second apart:
  curl 'http://{gateway}/pay?n=[1-8]'

Three wrong passwords lock one account for a minute:
  curl -d 'email=you@example.com&password=guess' 'http://{gateway}/login?n=[1-4]'

A stand-in LLM streams an answer, and the tenant is charged its tokens:
  curl -N -H 'x-api-key: demo-key-acme' http://{gateway}/v1/chat/completions -d '{{"model":"gpt-5.4","stream":true,"max_tokens":8,"messages":[{{"role":"user","content":"Hi"}}]}}'

Another tenant may spend $0.0025. Three calls pass, and the fourth is told why it cannot:
  curl -w '\n' -H 'x-api-key: demo-key-thrifty' 'http://{gateway}/v1/chat/completions?n=[1-4]' -d '{{"model":"claude-sonnet-5-5","max_tokens":80,"messages":[{{"role":"user","content":"Hi"}}]}}'

A stand-in shop can serve {capacity} requests a second, which Penstock is not told. Flood it with five times as many.
Most browsing is shed, and checkout, which has priority, carries on:
  curl -N http://{flood}/flood

Any OpenAI or Anthropic SDK works too, with that address and key. The stand-in LLM itself, which allows
120 requests and 120,000 tokens a minute for each model, is at http://{llm}/v1.

Watch it all, beside some made-up traffic, in the console: http://{admin}
Ask it why the customer "startup" is refused, and put that right on the same page.

The config is {file}; edit it while this runs. Ctrl-C stops the demo.

)";

/// A temporary folder for the demo's config and data, removed when the demo ends.
class DemoFolder {
 public:
  DemoFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw std::system_error{errno, std::generic_category(), path_};
  }
  ~DemoFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string config_file() const { return path_ + "/penstock.yaml"; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "penstock-demo-XXXXXX";
};

/// The usual address if it is free, and otherwise any free port.
std::string usual_or_free(std::string_view usual) {
  try {
    return net::Port{*ip::Endpoint::parse(usual)}.endpoint().to_string();
  } catch (const std::runtime_error&) {
    return "127.0.0.1:0";
  }
}

Exit demo(const Arguments& arguments) {
  const demo::Server api{[](net::Loop&) { return std::make_unique<demo::MockApi>(); }};
  const demo::Server llm{[](net::Loop& loop) { return std::make_unique<demo::MockProvider>(loop); }};
  const auto make_shop = [](net::Loop& loop) { return std::make_unique<demo::MockShop>(loop); };
  const demo::Server shop{make_shop};
  const demo::Server catalog_1{make_shop};
  const demo::Server catalog_2{make_shop};
  const DemoFolder folder;
  const std::string gateway =
      arguments.has("--listen") ? arguments.at("--listen") : usual_or_free("127.0.0.1:8080");
  const std::string admin = arguments.has("--listen") ? "127.0.0.1:0" : usual_or_free("127.0.0.1:9090");
  std::ofstream{folder.config_file()} << fmt::format(
      demo_config, fmt::arg("gateway", gateway), fmt::arg("admin", admin), fmt::arg("api", api.address()),
      fmt::arg("shop", shop.address()), fmt::arg("catalog_1", catalog_1.address()),
      fmt::arg("catalog_2", catalog_2.address()), fmt::arg("llm", llm.address()));

  process::Server server{config::load(folder.config_file())};
  const std::string address = server.endpoint_of("gateway")->to_string();
  const http::Url url = *http::Url::parse("http://" + address);
  demo::Traffic traffic{server.loop(), url};
  const demo::Server flood{[&](net::Loop& loop) { return std::make_unique<demo::Flood>(loop, url); }};
  fmt::print(demo_guide, fmt::arg("gateway", address),
             fmt::arg("admin", server.endpoint_of("admin")->to_string()), fmt::arg("llm", llm.address()),
             fmt::arg("flood", flood.address()), fmt::arg("capacity", demo::MockShop::requests_per_second),
             fmt::arg("file", folder.config_file()));
  std::fflush(stdout);
  server.run();
  return Exit::done;
}

}  // namespace

Command demo_command() {
  return {
      .name = "demo",
      .summary = "Run a gateway and stand-in services on loopback, and show what to try",
      .options = {{"--listen", "ADDR",
                   "Where the gateway listens (default 127.0.0.1:8080, or any free port)"}},
      .run = demo,
  };
}

}  // namespace penstock::cli
