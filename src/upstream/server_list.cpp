#include <algorithm>
#include <map>
#include <utility>

#include "upstream/server_pool.hpp"

// Which servers a pool has, and what is known of them. Its slots are in server_pool.cpp.
namespace penstock::upstream {
namespace {

std::shared_ptr<const engine::Limit> fleet_limit_of(const PoolSettings& settings) {
  if (!settings.fleet || settings.concurrency == 0) return nullptr;
  constexpr auto algorithm = core::Algorithm::concurrency;
  const std::string name = "upstream concurrency " + settings.name;
  return std::make_shared<engine::Limit>(
      engine::Limit{.name = name,
                    .id = engine::allowance_id(name, algorithm, engine::Unit::requests),
                    .rule = core::make_rule(algorithm, std::nullopt, core::Cost{settings.concurrency})});
}

}  // namespace

std::shared_ptr<ServerPool> ServerPool::shared_for(const std::string& identity) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<ServerPool>> pools;
  const std::lock_guard lock{mutex};
  std::erase_if(pools, [](const auto& named) { return named.second.expired(); });
  auto pool = pools[identity].lock();
  if (!pool) pools[identity] = pool = std::make_shared<ServerPool>();
  return pool;
}

void ServerPool::configure(PoolSettings settings, core::Instant now) {
  Lock lock{mutex_};
  wall_offset_ = now.wall - now.steady;
  std::vector<std::shared_ptr<Server>> servers;
  for (const http::Url& url : settings.urls) {
    const std::size_t before = servers.size();
    for (const auto& server : servers_) {
      const bool stays = settings.each_address && server->name == Server::name_of(url, server->address);
      if (stays) servers.push_back(server);
    }
    if (servers.size() == before) servers.push_back(find_or_make(url, {}));
  }
  servers_ = std::move(servers);
  if (!settings.has_checks) {
    for (const auto& server : servers_) server->health_.record_check(true);
  }
  fleet_limit_ = fleet_limit_of(settings);
  settings_ = std::move(settings);
  wake_waiters(lock);
}

void ServerPool::set_addresses(const std::string& host, std::vector<std::string> addresses) {
  constexpr std::size_t most_addresses = 256;
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  addresses.resize(std::min(addresses.size(), most_addresses));
  Lock lock{mutex_};
  if (addresses.empty() || !settings_.each_address) return;
  std::vector<std::shared_ptr<Server>> servers;
  for (const http::Url& url : settings_.urls) {
    if (url.host == host) {
      for (const std::string& address : addresses) servers.push_back(find_or_make(url, address));
      continue;
    }
    for (const auto& server : servers_) {
      if (server->name == Server::name_of(url, server->address)) servers.push_back(server);
    }
  }
  servers_ = std::move(servers);
  wake_waiters(lock);
}

std::shared_ptr<Server> ServerPool::find_or_make(const http::Url& url, const std::string& address) const {
  const std::string name = Server::name_of(url, address);
  const auto known = std::ranges::find_if(servers_, [&](const auto& server) { return server->name == name; });
  return known != servers_.end() ? *known : std::make_shared<Server>(url, address, wall_offset_);
}

std::shared_ptr<const Server> ServerPool::any_server() {
  const Lock lock{mutex_};
  const auto healthy =
      std::ranges::find_if(servers_, [](const auto& server) { return server->health_.is_healthy(); });
  return healthy != servers_.end() ? *healthy : servers_.front();
}

std::vector<std::shared_ptr<const Server>> ServerPool::servers() {
  const Lock lock{mutex_};
  return {servers_.begin(), servers_.end()};
}

bool ServerPool::claim_checks(core::Micros now, core::Micros period) {
  const Lock lock{mutex_};
  if (now - checked_at_ < period) return false;
  checked_at_ = now;
  return true;
}

void ServerPool::record_check(ServerId id, bool passed) {
  Lock lock{mutex_};
  const auto found = std::ranges::find_if(servers_, [&](const auto& server) { return server->id == id; });
  if (found == servers_.end() || !settings_.has_checks) return;
  const bool was_healthy = (*found)->health_.is_healthy();
  (*found)->health_.record_check(passed);
  report_change(**found, was_healthy);
  wake_waiters(lock);
}

void ServerPool::report_change(const Server& server, bool was_healthy) const {
  if (server.health_.is_healthy() != was_healthy && settings_.on_health != nullptr)
    settings_.on_health(settings_.name, server.name, !was_healthy);
}

std::vector<ServerStatus> ServerPool::status() {
  const Lock lock{mutex_};
  std::vector<ServerStatus> statuses;
  statuses.reserve(servers_.size());
  for (const auto& server : servers_) {
    statuses.push_back({server->name, server->health_.is_healthy(), server->in_flight_, limit_of(*server)});
    if (server->latency_ > core::Micros{}) statuses.back().latency = server->latency_;
  }
  return statuses;
}

}  // namespace penstock::upstream
