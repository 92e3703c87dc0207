#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/ip/address.hpp"
#include "policy/identity/jwt.hpp"
#include "policy/rules/credits.hpp"
#include "policy/rules/routes.hpp"
#include "policy/rules/tenants.hpp"
#include "policy/rules/upstream.hpp"
#include "policy/rules/usage_tags.hpp"

namespace penstock::policy {

struct Domains;

/// How to recognise tenants that another system signs in. `tenant`, `plan` and `team` each name a token's
/// claim or a header from a trusted proxy.
struct Identity {
  std::optional<identity::JwtOptions> jwt;
  std::optional<Fact> tenant;
  std::optional<Fact> plan;
  std::optional<Fact> team;
  std::optional<std::size_t> default_plan;
  std::vector<RouteLimit> failed_sign_ins;  ///< Charged for each 401 that Penstock gives.
};

/// Where trusted proxies put the client's address, if not in the last untrusted `X-Forwarded-For` entry.
struct AddressSource {
  std::string header;    ///< Lower-cased; empty if unset.
  std::size_t hops = 0;  ///< The entry of `X-Forwarded-For`, counted from the right; zero if unset.
};

/// Which pages may call from a browser.
struct Cors {
  bool allows(std::string_view origin) const;

  std::vector<std::string> origins;         ///< Lower-cased `*` patterns.
  std::vector<std::string> methods;         ///< Empty allows what a preflight asks for.
  std::vector<std::string> headers;         ///< Empty allows what a preflight asks for.
  std::vector<std::string> expose_headers;  ///< Besides Penstock's own.
  bool credentials = false;
  core::Micros max_age = std::chrono::minutes{10};
};

/// Which rate-limit headers responses carry.
struct HeaderOptions {
  bool ratelimit = true;     ///< `RateLimit` and `RateLimit-Policy`.
  bool x_ratelimit = false;  ///< `X-RateLimit-Limit`, `-Remaining` and `-Reset`.
};

/// Everything that decides what a request is charged. Workers share it as a pointer to const, which is
/// also the `engine::AcquireOptions::pin` of its charges. Only its mutable members change while it is in use.
struct Policy {
  const Limit* find_limit(std::string_view name) const;
  const Plan* find_plan(std::string_view name) const;
  /// The plan that `tenants` gives, else the one claimed, else the default. `tenant_entry` may be null.
  const Plan* plan_of(const Tenant* tenant_entry, std::optional<std::string_view> claimed = {}) const;
  bool trusts(const ip::Address& peer) const;
  /// Whether an address that has used up its failed sign-ins is refused even with a valid API key. Otherwise
  /// it could go on guessing, and tell a right guess by the response.
  bool limits_key_guesses() const { return !identity.failed_sign_ins.empty() && tenants.has_keys(); }
  /// The limits of the tenant's plan, its team and its own, at their sizes for it.
  std::vector<const Limit*> limits_of(const Tenant& tenant) const;

  void add_limit(Limit limit);
  void add_plan(Plan plan);

  std::vector<Limit> limits;
  std::vector<Plan> plans;
  mutable Tenants tenants;
  mutable Credits credits;
  /// The tenants made or changed at run time have not been read, so no request that may be one's is decided.
  mutable std::atomic<bool> awaits_tenants{false};
  Identity identity;
  std::vector<Upstream> upstreams;
  Routes routes;
  std::vector<ip::Cidr> trusted_proxies;
  AddressSource client_address;
  std::optional<Cors> cors;
  HeaderOptions headers;
  UsageSettings usage;
  std::shared_ptr<const Domains> domains;  ///< Of Envoy's rate limit service.

  NameMap<LimitIndex> limit_names;  ///< Kept by `add_limit`.
  NameMap<std::size_t> plan_names;  ///< Kept by `add_plan`.
};

}  // namespace penstock::policy
