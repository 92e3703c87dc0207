#include "policy/rules/caller.hpp"

#include <algorithm>

#include "policy/rules/credentials.hpp"

namespace penstock::policy {
namespace {

std::optional<std::string_view> only_header(const Request& request, std::string_view name, Caller& caller) {
  std::optional<std::string_view> found;
  request.headers.each(name, [&](std::string_view value) {
    if (found) caller.repeated_header = name;
    found = value;
  });
  return found;
}

}  // namespace

Authenticator::Authenticator(const Policy& policy) : policy_(policy), tenants_(policy.tenants) {
  if (policy.identity.jwt) tokens_.emplace(*policy.identity.jwt);
  if (std::ranges::find(policy.upstreams, Api::gemini, &Upstream::api) != policy.upstreams.end())
    queries_.emplace();
}

void Authenticator::recognise(const Request& request, bool peer_is_trusted, core::Micros wall,
                              Caller& caller) {
  if (tokens_ || policy_.tenants.has_keys()) try_credentials(request, wall, caller);
  if (request.as_unauthenticated) {
    caller.by_key = false;
    caller.tenant_entry = nullptr;
    caller.key = nullptr;
  }

  std::optional<std::string_view> claimed_plan;
  if (caller.by_key) {
    caller.tenant = caller.tenant_entry->name;
    tenants_.note_use(*caller.key, wall);
  } else {
    const auto& identity = policy_.identity;
    caller.tenant =
        (request.tenant ? request.tenant : stated(identity.tenant, request, peer_is_trusted, caller))
            .value_or("");
    if (caller.tenant.empty()) return;
    caller.tenant_entry = tenants_.find(caller.tenant);
    caller.team = stated(identity.team, request, peer_is_trusted, caller).value_or("");
    claimed_plan = request.plan ? request.plan : stated(identity.plan, request, peer_is_trusted, caller);
  }
  caller.authenticated = true;
  if (caller.tenant_entry != nullptr && !caller.tenant_entry->team.empty())
    caller.team = caller.tenant_entry->team;
  caller.team_entry = tenants_.find_team(caller.team);
  caller.plan = policy_.plan_of(caller.tenant_entry, claimed_plan);
}

void Authenticator::try_credentials(const Request& request, core::Micros wall, Caller& caller) {
  // Some SDKs send two of these, one of them a placeholder.
  for (const std::string_view name : credential_headers) {
    auto credential = only_header(request, name, caller);
    if (credential && name == "authorization") credential = bearer_token(*credential);
    if (credential && !credential->empty()) try_credential(*credential, wall, caller);
    if (caller.by_key || caller.claims != nullptr) return;
  }
  if (queries_) try_key_in_query(request.target, wall, caller);
}

void Authenticator::try_key_in_query(std::string_view target, core::Micros wall, Caller& caller) {
  // Every path of Gemini's that Penstock knows has this segment. On another path `key` may mean anything.
  if (text::take_until(target, '?').find("/models") == std::string_view::npos) return;
  const FieldLookup key = queries_->find(target, "key");
  if (key.state == FieldLookup::State::one && !key.value.empty()) try_credential(key.value, wall, caller);
}

void Authenticator::try_credential(std::string_view credential, core::Micros wall, Caller& caller) {
  caller.offered_credential = true;
  // A JWT begins with `{` in base64.
  if (tokens_ && (credential.starts_with("ey") || credential.starts_with("ew"))) {
    const auto result = tokens_->check(credential, wall);
    caller.token_error = result.token_error;
    caller.claims = result.claims;
    if (caller.claims != nullptr) {
      caller.token = credential;
      return;
    }
  }
  const ApiKey* key = policy_.tenants.has_keys() ? tenants_.find_key(digest_of(credential)) : nullptr;
  if (key == nullptr) return;
  if (wall >= key->expires) {
    caller.key_has_expired = true;
    return;
  }
  caller.key = key;
  caller.tenant_entry = key->tenant;
  caller.by_key = true;
}

std::optional<std::string_view> Authenticator::stated(const std::optional<Fact>& fact, const Request& request,
                                                      bool peer_is_trusted, Caller& caller) const {
  if (!fact) return std::nullopt;
  if (fact->kind == Fact::Kind::header)
    return peer_is_trusted ? only_header(request, fact->name, caller) : std::nullopt;
  std::optional<std::string_view> first;
  each_claim(caller, fact->name, [&](std::string_view value) { first = first.value_or(value); });
  return first;
}

}  // namespace penstock::policy
