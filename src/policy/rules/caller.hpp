#pragma once

#include <optional>

#include "policy/identity/token_cache.hpp"
#include "policy/rules/fields.hpp"
#include "policy/rules/policy.hpp"
#include "policy/rules/request.hpp"
#include "policy/rules/selection.hpp"

namespace penstock::policy {

/// Who sent a request, or whom a check is about.
struct Caller {
  Levels levels() const { return {plan, team_entry, tenant_entry, key}; }

  std::optional<ip::Address> address;    ///< Only a check can have none.
  std::string_view tenant;               ///< Empty if there is none.
  const Tenant* tenant_entry = nullptr;  ///< Its entry under `tenants`, if it has one.
  std::string_view team{};               ///< Empty if there is none.
  const Team* team_entry = nullptr;
  const ApiKey* key = nullptr;
  const Plan* plan = nullptr;
  const identity::Claims* claims = nullptr;
  std::string_view token{};  ///< The JWT that has those claims.
  /// The tenant's name came from a key, a token, a trusted proxy or the config. A client cannot invent one.
  bool authenticated = false;
  bool by_key = false;
  identity::TokenError token_error = identity::TokenError::none;  ///< Why the client's token was rejected.
  bool offered_credential = false;
  bool key_has_expired = false;
  std::string_view repeated_header;  ///< An identity header that was sent twice, which is ambiguous.
};

/// Recognises tenants by key, by token or by a header from a trusted proxy.
class Authenticator {
 public:
  explicit Authenticator(const Policy& policy);

  /// Fills in everything but the address.
  void recognise(const Request& request, bool peer_is_trusted, core::Micros wall, Caller& caller);

  /// Calls `visit(value)` for each value of a claim in the caller's token.
  template <class Visit>
  void each_claim(const Caller& caller, std::string_view name, Visit visit) const {
    if (caller.claims == nullptr) return;
    const auto& kept = policy_.identity.jwt->claims;
    caller.claims->each(static_cast<std::size_t>(std::ranges::find(kept, name) - kept.begin()), visit);
  }

 private:
  void try_credentials(const Request& request, core::Micros wall, Caller& caller);
  void try_key_in_query(std::string_view target, core::Micros wall, Caller& caller);
  void try_credential(std::string_view credential, core::Micros wall, Caller& caller);
  std::optional<std::string_view> stated(const std::optional<Fact>& fact, const Request& request,
                                         bool peer_is_trusted, Caller& caller) const;

  const Policy& policy_;
  Tenants::Reader tenants_;
  std::optional<identity::TokenCache> tokens_;
  std::optional<FormReader> queries_;  ///< Only if some upstream is Gemini, whose clients may send `?key=`.
};

}  // namespace penstock::policy
