#include <algorithm>
#include <utility>

#include "base/text/ascii.hpp"
#include "policy/config/sections.hpp"

namespace penstock::config {
namespace {

constexpr std::size_t max_pool_urls = 1000;

void read_health_check(const Node& node, policy::Pool& pool) {
  Fields fields{node};
  const Node path = fields.required("path");
  const auto written = path.text();
  const auto is_visible = [](char c) { return c > ' ' && c < 127; };
  if (written && !(written->starts_with('/') && std::ranges::all_of(*written, is_visible)))
    path.fail("this is not a path", "write it like /healthz");
  pool.health_path = written.value_or("");
  pool.health_period = fields["every"].duration().value_or(pool.health_period);
  if (pool.health_period < std::chrono::milliseconds{10} || pool.health_period > std::chrono::hours{1})
    fields["every"].fail("this is out of range", "give from 10ms to 1h");
}

}  // namespace

void read_servers(const Node& node, policy::Upstream& upstream) {
  if (!node.is_list()) return read_base_url(node, upstream);
  const std::vector<Node> items = node.items();
  if (items.empty() || items.size() > max_pool_urls)
    return node.fail("this is not a usable number of servers", "give from 1 to 1,000 URLs");
  policy::Pool pool{.name = upstream.name};
  std::vector<policy::Upstream> servers;
  for (const Node& item : items) {
    policy::Upstream other;
    policy::Upstream& server = servers.empty() ? upstream : other;
    if (!item) item.fail("this URL is blank", "write it like http://127.0.0.1:3000");
    read_base_url(item, server);
    const auto is_same = [&](const policy::Upstream& known) {
      return known.host == server.host && known.port == server.port && known.base_path == server.base_path &&
             known.socket == server.socket;
    };
    if (!server.url.empty() && std::ranges::any_of(servers, is_same))
      item.fail("this server is listed twice", "remove one");
    if (!server.url.empty() && !upstream.url.empty() && server.tls != upstream.tls)
      item.fail("the servers of one upstream mix http and https", "use one of the two for all");
    servers.push_back(server);
    pool.urls.push_back(server.url);
  }
  if (pool.urls.size() > 1) upstream.pool = std::move(pool);
}

void read_pool(Fields& fields, const std::optional<Node>& concurrency, policy::Upstream& upstream) {
  policy::Pool pool = upstream.pool.value_or(policy::Pool{.name = upstream.name, .urls = {upstream.url}});
  pool.each_address = fields["each_address"].flag().value_or(false);
  if (const Node health = fields["health"]) read_health_check(health, pool);
  if (const auto written = concurrency ? concurrency->text() : std::nullopt) {
    pool.adaptive = text::equal_ignoring_case(*written, "auto");
    if (!pool.adaptive && written->find_first_of("0123456789") == std::string::npos) {
      concurrency->fail("this is how many requests each server may have at once", "give a number, or auto");
    } else if (!pool.adaptive) {
      pool.concurrency = static_cast<int>(concurrency->integer(1, 1'000'000).value_or(1));
    }
  }
  if (upstream.pool || pool.each_address || pool.is_limited() || !pool.health_path.empty())
    upstream.pool = std::move(pool);
}

void give_fallbacks_pools(policy::Upstream& upstream) {
  for (policy::Upstream& fallback : upstream.fallbacks) {
    if (!upstream.pool || fallback.url == upstream.url) continue;
    fallback.pool.reset();
    if (!upstream.pool->is_limited()) continue;
    fallback.pool = policy::Pool{.name = upstream.name + " " + fallback.url,
                                 .urls = {fallback.url},
                                 .concurrency = upstream.pool->concurrency,
                                 .adaptive = upstream.pool->adaptive};
  }
}

}  // namespace penstock::config
