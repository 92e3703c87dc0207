#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "limits/core/rule.hpp"
#include "penstock/api.hpp"
#include "policy/rules/upstream_key.hpp"

namespace penstock::policy {

/// How requests wait for an upstream, and try again.
struct Pacing {
  /// The upstream's own limits, for each of its keys or addresses. Indexed by `engine::Unit`.
  std::array<std::optional<core::Rate>, 4> rates;
  /// Whether all clients share one quota at the upstream, so that its 429s and quota headers apply to all.
  bool one_quota = false;
  std::size_t queue_size = 1000;
  core::Micros wait = std::chrono::seconds{30};
  int retries = 0;
  /// Requests wait only for a slot, so one that finds a slot free need not join the queue.
  bool only_for_slots = false;
};

/// An upstream's servers, and how many requests each may have at once.
struct Pool {
  bool is_limited() const { return adaptive || concurrency > 0; }
  bool may_have_several() const { return each_address || urls.size() > 1; }

  std::string name;
  std::vector<std::string> urls;  ///< As written.
  int concurrency = 0;            ///< Zero for no fixed limit.
  bool adaptive = false;          ///< `concurrency: auto`.
  bool each_address = false;
  std::string health_path;  ///< Empty for no checks.
  core::Micros health_period = std::chrono::seconds{2};
};

/// What is done to the headers of each request to an upstream.
struct HeaderRules {
  struct Header {
    std::string name;
    std::string value;  ///< It may be a secret. Never log it.
  };

  std::vector<std::string> removed;  ///< In lower case, with `-` for `_`. It includes the names in `set`.
  std::vector<Header> set;
  std::string host;  ///< The `Host` to send. Empty leaves that to `preserve_host`.
};

/// Where a route's requests go.
struct Upstream {
  /// Whether it is an LLM provider, whose calls are metered.
  bool is_provider() const { return api.has_value(); }
  bool has_key() const { return key_file || !api_key.empty(); }
  /// The key to send now.
  UpstreamKey key() const { return key_file ? key_file->key() : UpstreamKey{api_key, nullptr}; }

  std::string name;
  std::string
      url;  ///< As written; it never holds a password. For a pool, the first. The next four are its parts.
  bool tls = false;
  std::string host;  ///< A name or an address, without brackets.
  std::uint16_t port = 0;
  std::string base_path;  ///< Goes before each request's path. Empty, or `/a/b` with no final slash.
  std::string socket;     ///< The path of a Unix socket to connect to in place of `host`, or empty.

  std::optional<Api> api;
  std::string provider;  ///< Whose prices apply: an id in the price table. Empty for each model's maker.
  std::string api_key;   ///< Replaces the client's credentials. Never log it.
  std::shared_ptr<KeyFile> key_file;  ///< In place of `api_key`, or null.
  std::string ca_file;                ///< Empty for the system's authorities.
  /// Send the client's `Host`, not the URL's. The default for plain HTTP with no `api` or `api_key`.
  bool preserve_host = true;
  HeaderRules headers;
  bool isolates_tenants = true;  ///< For a provider: what it stores for one tenant is kept from the others.

  core::Micros connect_timeout = std::chrono::seconds{10};
  /// The longest wait for the next bytes of a response. Ten minutes when there is an `api`.
  core::Micros timeout = std::chrono::seconds{60};

  std::optional<Pacing> pacing;  ///< Without it, requests go straight out, once.
  std::optional<Pool> pool;      ///< An upstream with a pool also has `pacing`, for its queue.
  /// In order: the same service with another key or address, or a copy of another upstream, with its `name`.
  std::vector<Upstream> fallbacks;
  std::string model;  ///< For a fallback: the model that serves calls there. Empty leaves each call's own.
};

}  // namespace penstock::policy
