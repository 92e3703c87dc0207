#pragma once

#include <memory>
#include <unordered_map>

#include "io/http/client.hpp"
#include "policy/rules/upstream.hpp"
#include "upstream/pool_monitor.hpp"
#include "upstream/server_pool.hpp"

namespace penstock::gateway {

struct WorkerState;

/// The process's pool for `to`, which is `upstream` or one of its fallbacks. Null if it has none.
std::shared_ptr<upstream::ServerPool> pool_of(const policy::Upstream& upstream, const policy::Upstream& to);

/// One worker's connections to the servers of one pool. Making one puts the pool's settings into effect.
class PoolClient {
 public:
  /// `to` must have a pool.
  PoolClient(const WorkerState& worker, std::shared_ptr<upstream::ServerPool> pool,
             const policy::Upstream& to, http::ClientOptions options);

  upstream::ServerPool& pool() { return *pool_; }
  /// The client may be destroyed, with its calls, once nothing else keeps `server`.
  http::Client& client_of(const std::shared_ptr<const upstream::Server>& server);
  http::Client& client_of(const upstream::Slot& slot);
  /// A healthy server if there is one, for a call that takes no slot. It is kept as long as this object.
  const std::shared_ptr<const upstream::Server>& any_server();

 private:
  struct Connections {
    std::weak_ptr<const upstream::Server> server;
    std::unique_ptr<http::Client> client;
  };

  net::Loop& loop_;
  std::shared_ptr<upstream::ServerPool> pool_;
  http::ClientOptions options_;
  std::unordered_map<upstream::ServerId, Connections> connections_;
  std::unordered_map<upstream::ServerId, std::shared_ptr<const upstream::Server>> kept_;
  upstream::PoolMonitor monitor_;
};

}  // namespace penstock::gateway
