#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/http/fetch.hpp"
#include "upstream/server_pool.hpp"

namespace penstock::upstream {

/// Keeps a pool up to date from one loop: it looks up the names whose addresses are its servers, and checks
/// the servers' health. Every worker has one, and whichever is first does each round of checks.
class PoolMonitor {
 public:
  struct Options {
    std::vector<std::string> names;    ///< Each of their addresses is a server.
    http::RequestHead health_request;  ///< Its target is empty for no checks.
    net::Millis health_period{};
    http::ClientOptions client;
  };

  PoolMonitor(net::Loop& loop, std::shared_ptr<ServerPool> pool, Options options);

 private:
  /// Each check has a connection of its own, so that it also finds a server that accepts no new ones.
  struct Check {
    std::unique_ptr<http::Client> client;
    std::unique_ptr<http::Fetch> fetch;
  };

  void look_up_names();
  void check_servers();
  void start_check(const Server& server);

  net::Loop& loop_;
  std::shared_ptr<ServerPool> pool_;
  Options options_;
  std::map<ServerId, Check> checks_;
  net::Timer name_timer_;
  net::Timer check_timer_;
};

}  // namespace penstock::upstream
