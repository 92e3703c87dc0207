#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "io/resp/client.hpp"

namespace penstock::test {

/// A real server on loopback, for as long as this lives: `redis-server`, or $PENSTOCK_REDIS_SERVER.
class Server {
 public:
  explicit Server(std::vector<std::string> arguments = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// One for all tests that do it no harm. Each uses a prefix of its own.
  static Server& shared();
  /// A Cluster of one node, which is as strict about slots as a larger one.
  static Server& shared_cluster();

  /// For a server that is to be part of a Cluster.
  static std::vector<std::string> cluster_arguments();

  std::string port() const { return std::to_string(port_); }
  std::string url() const { return "redis://127.0.0.1:" + port(); }
  resp::Reply ask(std::initializer_list<std::string_view> words) const;
  std::vector<std::string> keys(const std::string& pattern) const;
  /// How many scripts it has been asked to run.
  std::int64_t script_calls() const;

  void freeze() const;
  void thaw() const;
  /// As `kill -9`.
  void kill();
  /// On the same port, with whatever it has saved.
  void start();

 private:
  std::vector<std::string> arguments_;
  std::filesystem::path folder_;
  std::uint16_t port_ = 0;
  pid_t process_ = 0;
};

}  // namespace penstock::test
