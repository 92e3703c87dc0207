#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "limits/core/priority.hpp"
#include "policy/rules/limit.hpp"
#include "policy/rules/name_map.hpp"

namespace penstock::policy {

/// A limit that a route names.
struct RouteLimit {
  LimitIndex index = 0;
  std::optional<core::Cost> cost;
};

struct Route {
  static constexpr std::uint64_t any_size = std::numeric_limits<std::uint64_t>::max();

  std::string label;      ///< Its `name`, or else its path as written.
  int line = 0;           ///< In the config file.
  std::string path;       ///< Canonical, so empty for `/`. A segment may be `*`.
  Conditions conditions;  ///< `methods` and `host` are among its conditions.
  bool auth = false;
  bool deny = false;
  /// Its index in `Policy::upstreams`. A route that only forward auth or replay uses needs none.
  std::optional<std::size_t> upstream;
  std::string model;  ///< Serves its calls, whichever model they name. Empty leaves each call's own.
  std::vector<RouteLimit> limits;
  core::Micros wait{};
  /// How long an LLM call waits for other calls' holds to end. Zero if the route sets `wait`.
  core::Micros wait_for_holds = std::chrono::seconds{60};
  std::size_t strip_segments = 0;          ///< How many leading segments `strip_prefix` removes.
  std::optional<core::Priority> priority;  ///< At a busy upstream. It wins over the plan's.
  std::uint64_t max_body = any_size;       ///< In bytes, as the client sends them.
  /// Every body is sent with its length, for a server that cannot read a chunked one. None if the config does
  /// not say.
  std::optional<bool> buffer;
  std::optional<core::Micros> timeout;  ///< In place of the upstream's.
};

/// The routes in order, indexed so that a request is tested only against those that share its host and path.
class Routes {
 public:
  /// Walks, in order, the routes for a canonical host and path. Reusing it allocates nothing.
  class Candidates {
   public:
    void start(const Routes& routes, std::string_view host, std::string_view path);
    const Route* next();

   private:
    void add_lists(const NameMap<std::vector<std::size_t>>& by_prefix);

    const Routes* routes_ = nullptr;
    std::string_view path_;
    std::vector<std::span<const std::size_t>> lists_;
  };

  void add(Route route);
  std::span<const Route> all() const { return routes_; }
  /// Whether `Candidates::start` reads the host.
  bool vary_by_host() const { return !by_host_.empty(); }

 private:
  std::vector<Route> routes_;
  NameMap<std::vector<std::size_t>> any_host_;
  NameMap<NameMap<std::vector<std::size_t>>> by_host_;
  std::size_t depth_ = 0;
};

}  // namespace penstock::policy
