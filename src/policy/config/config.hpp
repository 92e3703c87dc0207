#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <penstock/redis.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ip/listen_address.hpp"
#include "base/log/log.hpp"
#include "limits/engine/memory_store.hpp"
#include "llm/prices.hpp"
#include "policy/config/network_options.hpp"
#include "policy/config/problem.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::config {

struct Alerts;

struct Listener {
  bool operator==(const Listener&) const = default;

  ip::ListenAddress address;
  std::filesystem::perms mode{0660};  ///< Of a Unix socket's file.
  bool redirects = false;             ///< It sends every request to HTTPS, and serves none.
  std::string token;                  ///< Empty if none is needed. Never log it.
  NetworkOptions network;
  std::string read_token{};  ///< For the admin listener: one that changes nothing. Never log it.
};

struct Listeners {
  static constexpr std::array<std::string_view, 5> names{"gateway", "api", "grpc", "resp", "admin"};

  bool operator==(const Listeners&) const = default;
  /// The listeners under one of `names`.
  std::span<const Listener> named(std::string_view name) const;

  std::vector<Listener> gateway;
  std::optional<Listener> api;
  std::optional<Listener> grpc;
  std::optional<Listener> resp;
  std::optional<Listener> admin;
};

struct Logging {
  log::Level level = log::Level::info;
  log::Format format = log::Format::text;
};

struct AccessLog {
  bool operator==(const AccessLog&) const = default;

  std::filesystem::path file;  ///< Empty for standard output.
  log::Format format = log::Format::text;
};

/// Where the keys that verify tokens are fetched from, into `Policy::identity`.
struct JwksSource {
  policy::Upstream server;  ///< Its address, `ca_file` and time-outs.
  std::string target;       ///< Path and query.
  std::string algorithm;    ///< For keys that state none; may be empty.
  core::Micros refresh = std::chrono::minutes{5};
};

/// A config file, read and checked.
struct Config {
  std::filesystem::path file;  ///< Empty if there is none.
  /// The files that it names, such as secrets: `watch` follows these too.
  std::vector<std::filesystem::path> other_files;
  std::vector<Problem> warnings;

  Listeners listen;
  std::optional<unsigned> workers;  ///< The default is the CPUs that the process may use.
  std::size_t max_keys = engine::default_max_keys;
  bool watch = false;
  /// How long requests in flight have after SIGTERM. Kubernetes allows 30 s in all.
  core::Micros drain_timeout = std::chrono::seconds{25};
  /// Before that, how long the node is unready but still accepts connections.
  core::Micros drain_delay{};
  Logging log;
  std::optional<AccessLog> access_log;
  std::optional<redis::Options> store;  ///< The default is this process's memory.
  std::filesystem::path data_dir;
  std::optional<JwksSource> jwks;
  llm::PriceList prices;
  std::shared_ptr<const Alerts> alerts;  ///< Null if there is no webhook.

  std::shared_ptr<const policy::Policy> policy;
};

/// Throws `Error`, with everything that is wrong.
Config load(const std::filesystem::path& file);
/// The same for text. Errors call it `file`, and relative paths start from that file's folder.
Config parse(std::string_view text, const std::filesystem::path& file = "penstock.yaml");

/// The prices that `--prices` names: `builtin`, a copy of genai-prices' JSON, a config, or a file that holds
/// only what goes under `models`. The rest of a config is not read, so its secrets need not be set. Throws
/// `Error`.
llm::PriceList load_prices(const std::filesystem::path& file);

/// A gateway that holds each client address to `rate` in front of one upstream. Throws `Error`.
Config protect(std::string_view upstream_url, std::string_view rate, std::string_view listen);
/// A gateway that keeps one upstream from being overloaded, and has no other limit. Throws `Error`.
Config protect(std::string_view upstream_url, std::string_view listen);

/// Only a limit, called `rate`. Throws `Error`.
Config one_limit(std::string_view rate, std::string_view algorithm);

}  // namespace penstock::config
