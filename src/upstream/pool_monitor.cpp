#include "upstream/pool_monitor.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "io/net/resolver.hpp"

namespace penstock::upstream {

PoolMonitor::PoolMonitor(net::Loop& loop, std::shared_ptr<ServerPool> pool, Options options)
    : loop_(loop),
      pool_(std::move(pool)),
      options_(std::move(options)),
      name_timer_(loop, [this] { look_up_names(); }),
      check_timer_(loop, [this] { check_servers(); }) {
  if (!options_.names.empty()) name_timer_.start({});
  if (!options_.health_request.target.empty()) check_timer_.start({});
}

void PoolMonitor::look_up_names() {
  name_timer_.start(std::chrono::seconds{5});
  for (const std::string& name : options_.names) {
    net::resolve(loop_, name, [weak = std::weak_ptr{pool_}, name](const net::Resolution& resolution) {
      std::vector<std::string> addresses;
      addresses.reserve(resolution.addresses.size());
      for (const ip::Address& address : resolution.addresses) addresses.push_back(address.to_string());
      if (const auto pool = weak.lock()) pool->set_addresses(name, std::move(addresses));
    });
  }
}

void PoolMonitor::check_servers() {
  check_timer_.start(options_.health_period);
  // The margin lets the same worker have the next round although its clock is rounded.
  if (!pool_->claim_checks(loop_.now(), core::Micros{options_.health_period} * 9 / 10)) return;
  for (const auto& server : pool_->servers()) {
    if (!checks_.contains(server->id)) start_check(*server);
  }
}

void PoolMonitor::start_check(const Server& server) {
  http::ClientOptions client_options = options_.client;
  client_options.address = server.address;
  Check started{.client = std::make_unique<http::Client>(loop_, server.url, std::move(client_options))};
  const auto done = [this, id = server.id](const http::FetchResult& result) {
    pool_->record_check(id, !result.failure && result.head.status < 400);
    checks_.erase(ServerId{id});
  };
  started.fetch = std::make_unique<http::Fetch>(
      loop_, *started.client, options_.health_request, "", done,
      http::FetchOptions{.timeout = std::max(options_.health_period, net::Millis{1000}),
                         .max_body = std::size_t{1} << 20});
  checks_.emplace(server.id, std::move(started));
}

}  // namespace penstock::upstream
