#include "server/gateway/pool_client.hpp"

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "base/ip/address.hpp"
#include "base/log/log.hpp"
#include "server/gateway/context.hpp"
#include "server/gateway/header_rules.hpp"

namespace penstock::gateway {
namespace {

std::vector<http::Url> server_urls(const policy::Pool& pool) {
  std::vector<http::Url> urls;
  for (const std::string& written : pool.urls) {
    http::Url& url = urls.emplace_back(http::Url::parse_upstream(written).value());
    url.target.erase(url.target.find_last_not_of('/') + 1);
  }
  return urls;
}

std::vector<std::string> names_to_follow(const policy::Pool& pool) {
  std::vector<std::string> names;
  for (const http::Url& url : server_urls(pool)) {
    if (pool.each_address && url.socket.empty() && !ip::Address::parse(url.host)) names.push_back(url.host);
  }
  return names;
}

http::RequestHead health_request_of(const policy::Upstream& to) {
  http::RequestHead head{.target = to.pool.value().health_path};
  set_ruled_headers(to.headers, head);
  return head;
}

void log_server_health(const std::string& pool, const std::string& server, bool healthy) {
  if (healthy) {
    log::info("upstream {}: {} is healthy again", pool, server);
  } else {
    log::warning("upstream {}: {} is failing, and is left out while another server is healthy", pool, server);
  }
}

}  // namespace

std::shared_ptr<upstream::ServerPool> pool_of(const policy::Upstream& upstream, const policy::Upstream& to) {
  if (!to.pool) return nullptr;
  // Requests that wait through a reload go to the pool's new servers. With another key it is another pool, so
  // that they never take their key to another provider.
  const policy::Upstream& owner = to.name == upstream.name ? upstream : to;
  std::string identity =
      to.pool->name + "\n" + (owner.key_file ? owner.key_file->path().string() : owner.api_key);
  for (const auto& [name, value] : owner.headers.set) {
    if (policy::suggests_secret(name)) identity.append("\n").append(value);
  }
  return upstream::ServerPool::shared_for(identity);
}

PoolClient::PoolClient(const WorkerState& worker, std::shared_ptr<upstream::ServerPool> pool,
                       const policy::Upstream& to, http::ClientOptions options)
    : loop_(worker.loop),
      pool_(std::move(pool)),
      options_(std::move(options)),
      monitor_(loop_, pool_,
               {names_to_follow(to.pool.value()), health_request_of(to),
                std::chrono::ceil<net::Millis>(to.pool.value().health_period), options_}) {
  const policy::Pool& settings = to.pool.value();
  pool_->configure({.name = settings.name,
                    .urls = server_urls(settings),
                    .concurrency = settings.concurrency,
                    .adaptive = settings.adaptive,
                    .fleet = worker.store_is_shared,
                    .each_address = settings.each_address,
                    .has_checks = !settings.health_path.empty(),
                    .on_health = log_server_health},
                   worker.scheduler.now());
}

http::Client& PoolClient::client_of(const upstream::Slot& slot) {
  const auto found = connections_.find(slot.server()->id);
  return found != connections_.end() ? *found->second.client : client_of(slot.server());
}

http::Client& PoolClient::client_of(const std::shared_ptr<const upstream::Server>& server) {
  if (const auto found = connections_.find(server->id); found != connections_.end())
    return *found->second.client;
  std::erase_if(connections_, [](const auto& entry) { return entry.second.server.expired(); });
  http::ClientOptions options = options_;
  options.address = server->address;
  Connections made{server, std::make_unique<http::Client>(loop_, server->url, std::move(options))};
  return *connections_.emplace(server->id, std::move(made)).first->second.client;
}

const std::shared_ptr<const upstream::Server>& PoolClient::any_server() {
  const auto server = pool_->any_server();
  return kept_.try_emplace(server->id, server).first->second;
}

}  // namespace penstock::gateway
