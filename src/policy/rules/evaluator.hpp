#pragma once

#include <memory>
#include <span>

#include "limits/engine/permit.hpp"
#include "policy/rules/policy.hpp"
#include "policy/rules/request.hpp"

namespace penstock::policy {

/// Refusals have the value of their HTTP status.
enum class Status {
  ok = 200,
  needs_body = 100,  ///< Read the whole body, then ask again.
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  unavailable = 503,  ///< The keys that verify tokens have not been fetched.
};

/// A request's route, tenant and charges, or why it is rejected. Its views last until the evaluator's next
/// call, and no longer than the request; its pointers last as long as the policy.
///
/// A charge's key is text for people, and never holds a secret: `ip:203.0.113.7`, `ip:2001:db8::/64`,
/// `tenant:acme`, `header:blue`, `header:sha256:9f86...`, `tenant:acme,path:/export`, `global`.
struct Match {
  Status status = Status::ok;
  std::string_view problem;  ///< For a refusal, a sentence for the client. It may quote the client's text.

  ip::Address client;
  /// The peer sent `X-Forwarded-For` and is not a trusted proxy, so the header was ignored.
  bool untrusted_forwarding = false;
  std::string_view tenant;    ///< Empty if there is none.
  std::string_view team{};    ///< The same.
  std::string_view key_id{};  ///< Of the API key that was sent, if any.
  std::string_view tags{};    ///< As in `engine::Usage`, if the upstream is a provider.
  const Plan* plan = nullptr;
  ModelAccess models{};  ///< For the gateway to apply, since only it knows which models a call can reach.
  /// The tenant was known by a key of Penstock's own, which means nothing to an upstream.
  bool by_key = false;
  std::string_view token{};  ///< The JWT that was verified, if any. Never log it.
  /// With 401 or 503: the key that verifies the token is being fetched, so evaluate again shortly.
  bool keys_pending = false;

  const Route* route = nullptr;
  const Upstream* upstream = nullptr;
  /// The target after `strip_prefix`. It may be empty or begin with `?`, which means the root.
  std::string_view target;

  /// Under `requests` a charge costs 1 and under other units 0, which a meter replaces, unless the route
  /// or the check states a cost. With 401 these are the charges for a failed sign-in: if they are
  /// refused, respond with 429 instead. A front end may edit them.
  std::span<engine::Charge> charges;
};

/// The request limits that a request will be charged to whatever its body says.
struct KnownCharges {
  std::span<engine::Charge> charges;  ///< They last until the evaluator's next call.
  core::Micros longest_wait{};        ///< The longest `wait` of the routes that it may take.
};

/// The configured limit behind one of a match's charges.
inline const Limit& limit_of(const engine::Charge& charge) {
  return static_cast<const Limit&>(*charge.limit);  // NOLINT: a match has no other kind of limit.
}

/// Waives those charges of an admitted match whose limits do not count this status.
void waive_uncounted(engine::Permit& permit, int status);

/// A question about limits by name, with no request behind it.
struct Check {
  std::span<const std::string_view> limits;
  std::string_view plan;  ///< Adds the plan's limits. With no limits either, the tenant's plan applies.
  /// Stands for each limit's key but `global`. An address or a tenant's name, or a header's value,
  /// reaches the same allowance as a request from that caller.
  std::optional<std::string_view> key;
  /// `key` is a charge's key as Penstock shows it, to be used unchanged.
  bool key_is_shown = false;
  /// By their names in a config: `ip`, `header:X-Team`. They come before `key`. A limit's conditions
  /// are tested against them, unless only a `key` is given.
  std::span<const Field> facts;
  std::optional<core::Cost> cost;  ///< For every limit. The default is 1, but 0 under `usd`.
};

/// Is told why each route and limit did or did not apply.
class Explanation {
 public:
  virtual ~Explanation() = default;
  /// `failed` is the condition of `when` that did not hold, or null if all of `unless` held.
  virtual void skipped_route(const Route& route, const Condition* failed) = 0;
  virtual void skipped_limit(const Limit& limit, const Condition* failed) = 0;
};

/// Applies one policy, on one thread. Once warm it allocates nothing for ASCII requests.
class Evaluator {
 public:
  explicit Evaluator(std::shared_ptr<const Policy> policy);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator();

  const std::shared_ptr<const Policy>& policy() const { return policy_; }

  /// The request's route, tenant and charges. `now` dates tokens.
  const Match& evaluate(const Request& request, core::Instant now, Explanation* explanation = nullptr);
  /// For a request whose body has not been looked at. Concurrency limits are left out.
  KnownCharges charges_before_body(Request request, core::Instant now);
  /// Only the client and the tenant: `ok`, or 400, 401 or 503.
  const Match& identify(const Request& request, core::Instant now);
  /// The check's charges: `ok` or 400. Only `tenant`, `plan` and `charges` are set.
  const Match& check(const Check& check);

 private:
  class Work;

  std::shared_ptr<const Policy> policy_;
  std::unique_ptr<Work> work_;
};

}  // namespace penstock::policy
