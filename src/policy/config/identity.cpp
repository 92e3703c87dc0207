#include <algorithm>

#include "base/text/ascii.hpp"
#include "limits/engine/charge.hpp"
#include "policy/config/sections.hpp"
#include "policy/identity/key_ring.hpp"
#include "policy/identity/key_set.hpp"

namespace penstock::config {
namespace {

using policy::Fact;

bool is_url(std::string_view written) {
  return text::starts_with_ignoring_case(written, "http://") ||
         text::starts_with_ignoring_case(written, "https://");
}

JwksSource read_jwks_source(Fields& fields) {
  JwksSource source;
  source.server.name = "jwks";
  source.target = read_url(fields["jwks"], source.server);
  source.server.ca_file = read_ca_file(fields["ca_file"]);
  source.refresh = fields["refresh"].duration().value_or(source.refresh);
  if (source.refresh < std::chrono::seconds{1})
    fields["refresh"].fail("that is too often", "give 1s or more");
  return source;
}

/// The accepted issuers or audiences; empty accepts any. They are `required` where the keys may also sign
/// other services' tokens, and the config must then write `*` to accept any.
std::vector<std::string> read_accepted(Fields& fields, std::string_view name, bool required) {
  const Node node = required ? fields.required(name) : fields[name];
  auto accepted = node.texts();
  if (node.is_list() && node.items().empty())
    node.fail("the list is empty", "give a value, or \"*\" for any");
  if (std::ranges::find(accepted, "*") != accepted.end()) accepted.clear();
  return accepted;
}

void read_local_keys(const Node& file, const Node& secret, std::string_view algorithm,
                     identity::KeyRing& ring) {
  try {
    if (const auto contents = file.file_contents())
      ring.replace(identity::read_key_file(*contents, algorithm));
    if (const auto value = secret.text()) ring.replace({identity::Key::from_secret(*value, algorithm, {})});
  } catch (const std::invalid_argument& error) {
    (file ? file : secret).fail(error.what());
  }
}

std::optional<JwksSource> read_jwt(const Node& node, policy::Identity& identity) {
  Fields fields{node};
  const Node jwks = fields["jwks"];
  const Node key_file = fields["key_file"];
  const Node secret = fields["secret"];
  const std::string algorithm = fields["algorithm"].text().value_or("");
  const bool fetched = is_url(jwks.text().value_or(""));
  if (node.is_map() && int{bool{jwks}} + int{bool{key_file}} + int{bool{secret}} != 1) {
    node.fail("tokens need one source of keys", "give jwks, key_file or secret");
  }

  identity.jwt = {.keys = std::make_shared<identity::KeyRing>(),
                  .issuers = read_accepted(fields, "issuer", fetched),
                  .audiences = read_accepted(fields, "audience", fetched),
                  .leeway = fields["leeway"].duration().value_or(core::Micros{})};
  if (!fetched) {
    read_local_keys(jwks ? jwks : key_file, secret, algorithm, *identity.jwt->keys);
    return std::nullopt;
  }
  auto source = read_jwks_source(fields);
  source.algorithm = algorithm;
  return source;
}

std::optional<Fact> read_source(const Node& node, const policy::Policy& policy) {
  const auto written = node.text();
  auto fact = written ? read_fact(node, *written) : std::nullopt;
  if (!fact) return std::nullopt;
  if (fact->kind == Fact::Kind::header) {
    if (policy.trusted_proxies.empty())
      node.fail("only a trusted proxy's header is believed", "add trusted_proxies");
  } else if (fact->kind == Fact::Kind::claim) {
    if (!policy.identity.jwt) node.fail("a claim needs a token to come from", "add jwt");
  } else {
    node.fail("a client could set this to any value", "use \"claim:NAME\" or \"header:NAME\"");
  }
  return fact;
}

void read_failed_sign_ins(const Node& node, policy::Policy& policy) {
  for (const auto& [limit, settings] : read_limit_list(node, policy)) {
    const auto algorithm = limit->rule.algorithm;
    if (settings || limit->unit != engine::Unit::requests || !core::has_rate(algorithm) ||
        algorithm == core::Algorithm::leaky_bucket || !limit->counted_statuses.empty()) {
      node.fail("failed sign-ins are counted by a plain limit on requests",
                "name one like {rate: 10/min, key: ip}");
    }
    policy.identity.failed_sign_ins.push_back({limit->index});
  }
  if (policy.identity.failed_sign_ins.size() > engine::max_charges)
    node.fail("at most 64 limits can apply together");
}

}  // namespace

std::optional<JwksSource> read_identity(const Node& node, policy::Policy& policy) {
  Fields fields{node};
  policy::Identity& identity = policy.identity;
  auto jwks = fields["jwt"] ? read_jwt(fields["jwt"], identity) : std::nullopt;
  identity.tenant = read_source(fields["tenant"], policy);
  if (identity.jwt && !identity.tenant) identity.tenant = Fact::parse("claim:sub");
  identity.plan = read_source(fields["plan"], policy);
  identity.team = read_source(fields["team"], policy);
  identity.default_plan = read_plan_name(fields["default_plan"], policy);
  read_failed_sign_ins(fields["failed_sign_ins"], policy);
  return jwks;
}

void keep_used_claims(const Node& node, policy::Policy& policy) {
  if (!policy.identity.jwt) return;
  auto& kept = policy.identity.jwt->claims;
  const auto keep = [&](const Fact& fact) {
    if (fact.kind == Fact::Kind::claim && std::ranges::find(kept, fact.name) == kept.end())
      kept.push_back(fact.name);
  };
  const auto keep_conditions = [&](const policy::Conditions& conditions) {
    for (const auto& condition : conditions.when) keep(condition.fact);
    for (const auto& condition : conditions.unless) keep(condition.fact);
  };
  keep(policy.identity.tenant.value_or(Fact{}));
  keep(policy.identity.plan.value_or(Fact{}));
  keep(policy.identity.team.value_or(Fact{}));
  for (const auto& tag : policy.usage.tags) keep(tag.fact);
  for (const auto& route : policy.routes.all()) keep_conditions(route.conditions);
  for (const auto& limit : policy.limits) {
    keep_conditions(limit.conditions);
    std::ranges::for_each(limit.key, keep);
  }
  if (kept.size() > identity::Claims::max_kept) node.fail("a config can use at most 256 different claims");
}

}  // namespace penstock::config
