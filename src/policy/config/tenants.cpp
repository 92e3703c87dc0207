#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/calendar/dates.hpp"
#include "base/text/ascii.hpp"
#include "policy/config/accounts.hpp"
#include "policy/config/document.hpp"
#include "policy/config/sections.hpp"

namespace penstock::config {
namespace {

using AssignedLimits = std::vector<policy::AssignedLimit>;

/// Who a list of limits belongs to.
enum class Level { plan, team, tenant, key };

void check_level(const Node& node, const policy::Limit& limit, bool is_resized, Level level) {
  using Kind = policy::Fact::Kind;
  if (level == Level::key && !limit.is_keyed_by(Kind::api_key)) {
    node.fail(fmt::format("the limit \"{}\" does not count each API key apart", limit.name),
              "name one that has key: api_key");
  }
  if (level == Level::tenant && is_resized && limit.is_keyed_by(Kind::team) && limit.key.size() == 1) {
    node.fail(fmt::format("the limit \"{}\" is shared by a team, so one tenant cannot resize it", limit.name),
              "give the size to the team");
  }
  // A request can wait in only one, and it is not known here which others a member's requests meet.
  if ((level == Level::key || level == Level::team) && limit.rule.algorithm == core::Algorithm::leaky_bucket)
    node.fail("a team or a key cannot have a leaky_bucket", "put it in a plan or a route");
}

std::shared_ptr<const policy::Limit> size_among(const AssignedLimits& limits, policy::LimitIndex index) {
  const auto entry = std::ranges::find(limits, index, &policy::AssignedLimit::index);
  return entry != limits.end() ? entry->resized : nullptr;
}

std::shared_ptr<const policy::Limit> read_resized(const policy::Limit& limit, const Node& settings,
                                                  const policy::Policy& policy) {
  Fields fields{settings};
  const auto size = read_size(fields, limit.unit);
  if (!size || (!size->rate && !size->capacity)) return nullptr;
  try {
    return policy.tenants.resize(limit, size->rate, size->capacity);
  } catch (const std::invalid_argument& error) {
    settings.fail(error.what());
    return nullptr;
  }
}

/// Lays the list over `assigned`. A rate or capacity that is left out comes from there, or else from `plan`,
/// which may be null, or else from the limit itself.
AssignedLimits read_assigned(const Node& node, const policy::Policy& policy, Level level,
                             const policy::Plan* plan = nullptr, AssignedLimits assigned = {}) {
  for (const auto& [limit, settings] : read_limit_list(node, policy)) {
    const bool is_resized = settings && *settings;
    check_level(node, *limit, is_resized, level);
    auto start = size_among(assigned, limit->index);
    if (!start && plan != nullptr) start = size_among(plan->limits, limit->index);
    auto entry = std::ranges::find(assigned, limit->index, &policy::AssignedLimit::index);
    if (entry == assigned.end()) entry = assigned.insert(entry, {limit->index, nullptr});
    if (is_resized) entry->resized = read_resized(start ? *start : *limit, *settings, policy);
  }
  return assigned;
}

policy::ModelList read_model_list(const Node& node) {
  try {
    return node ? policy::make_model_list(node.texts()) : nullptr;
  } catch (const std::invalid_argument& error) {
    node.fail(error.what());
    return nullptr;
  }
}

std::optional<policy::SecretDigest> read_key_digest(const Node& node) {
  const auto key = node.secret();
  if (!key) return std::nullopt;
  constexpr std::string_view prefix = "sha256:";
  if (!text::starts_with_ignoring_case(*key, prefix)) return policy::digest_of(*key);
  const auto digest = policy::from_hex(std::string_view{*key}.substr(prefix.size()));
  if (!digest) node.fail("a hashed key has 64 hexadecimal digits", "make it with: printf %s KEY | sha256sum");
  return digest;
}

std::optional<policy::ApiKey> read_api_key(const Node& node, const policy::Policy& policy,
                                           const policy::Plan* plan) {
  if (!node.is_map()) {
    const auto digest = read_key_digest(node);
    return digest ? std::optional{policy::ApiKey{.digest = *digest}} : std::nullopt;
  }
  Fields fields{node};
  const auto digest = read_key_digest(fields.required("key"));
  policy::ApiKey key{.digest = digest.value_or(policy::SecretDigest{})};
  key.expires = fields["expires"].parse(read_expiry).value_or(core::never);
  key.models = read_model_list(fields["models"]);
  key.limits = read_assigned(fields["limits"], policy, Level::key, plan);
  return digest ? std::optional{std::move(key)} : std::nullopt;
}

const policy::Plan* own_plan(const policy::Tenant& tenant, const policy::Policy& policy) {
  return tenant.plan ? &policy.plans[*tenant.plan] : nullptr;
}

void read_plan_and_limits(Fields& fields, const policy::Policy& policy, policy::Tenant& tenant) {
  if (const auto plan = read_plan_name(fields["plan"], policy)) tenant.plan = plan;
  if (const Node limits = fields["limits"])
    tenant.limits = read_assigned(limits, policy, Level::tenant, own_plan(tenant, policy));
}

void read_tenant(const Entry& entry, policy::Policy& policy) {
  check_name(entry);
  Fields fields{entry.value};
  policy::Tenant tenant{.name = std::string{entry.name}};
  read_plan_and_limits(fields, policy, tenant);
  const auto billing_day = fields["billing_day"].integer(1, core::last_billing_day).value_or(1);
  tenant.billing = policy::make_billing_days({.day = static_cast<unsigned>(billing_day)});
  tenant.team = fields["team"].text().value_or("");
  if (fields["team"] && policy.tenants.find_team(tenant.team) == nullptr) {
    std::vector<std::string_view> known;
    for (const policy::Team& team : policy.tenants.teams()) known.emplace_back(team.name);
    fields["team"].fail_unknown("team", tenant.team, known);
  }

  for (const Node& item : fields["keys"].items()) {
    auto key = read_api_key(item, policy, own_plan(tenant, policy));
    if (!key) continue;
    if (const auto taken = policy.tenants.find_by_key(key->digest)) {
      item.fail(fmt::format("the tenant {} has this key too", taken->tenant->name), "give each its own");
    } else {
      tenant.keys.push_back(std::move(*key));
    }
  }
  policy.tenants.put(std::move(tenant));
}

/// Calls `read(fields, node)` for the one entry of a text such as `{"acme": {"plan": "pro"}}`.
template <class Read>
void read_change(std::string_view json, Read read) {
  try {
    Document document{json, "name", Document::Variables::literal};
    for (const Entry& entry : document.root().entries()) {
      check_name(entry);
      Fields fields{entry.value};
      read(fields, entry.value);
    }
    document.check();
  } catch (const Error& error) {
    // The text came from no file, so an error names only its field, with no file or line.
    std::vector<Problem> problems;
    for (const Problem& problem : error.problems()) {
      std::string field = problem.field.empty() ? problem.file : problem.field;
      // Whoever wrote `--limit` has never seen the name that it is sent and stored under.
      constexpr std::string_view merged = ".merge_limits";
      if (const std::size_t at = field.find(merged); at != std::string::npos)
        field.replace(at, merged.size(), ".limits");
      problems.push_back({std::move(field), 0, {}, problem.cause, problem.remedy});
    }
    throw Error{std::move(problems)};
  }
}

}  // namespace

void read_plans(const Node& node, policy::Policy& policy) {
  for (const Entry& entry : node.entries()) {
    check_name(entry);
    policy::Plan plan{.name = std::string{entry.name}};
    if (entry.value.is_map()) {
      Fields fields{entry.value};
      plan.limits = read_assigned(fields["limits"], policy, Level::plan);
      plan.weight = static_cast<int>(fields["weight"].integer(1, 1000).value_or(plan.weight));
      plan.priority = fields["priority"].choice<core::Priority>(core::priority_names).value_or(plan.priority);
      plan.models = read_model_list(fields["models"]);
    } else {
      plan.limits = read_assigned(entry.value, policy, Level::plan);
    }
    policy.add_plan(std::move(plan));
  }
}

std::optional<std::size_t> read_plan_name(const Node& node, const policy::Policy& policy) {
  const auto name = node.text();
  if (!name) return std::nullopt;
  if (const auto found = policy.plan_names.find(*name); found != policy.plan_names.end())
    return found->second;
  node.fail_unknown("plan", *name, names_of(policy.plans));
  return std::nullopt;
}

void read_teams(const Node& node, policy::Policy& policy) {
  for (const Entry& entry : node.entries()) {
    check_name(entry);
    Fields fields{entry.value};
    policy.tenants.put_team({std::string{entry.name}, read_assigned(fields["limits"], policy, Level::team)});
  }
}

void read_tenants(const Node& node, policy::Policy& policy) {
  for (const Entry& entry : node.entries()) read_tenant(entry, policy);
}

void change_tenant(const policy::Policy& policy, std::string_view json, policy::Tenant& tenant) {
  read_change(json, [&](Fields& fields, const Node& node) {
    read_plan_and_limits(fields, policy, tenant);
    tenant.limits = read_assigned(fields["merge_limits"], policy, Level::tenant, own_plan(tenant, policy),
                                  std::move(tenant.limits));
    review_combinations_of(node, policy, tenant);
  });
}

void change_team(const policy::Policy& policy, std::string_view json, policy::Team& team) {
  read_change(json, [&](Fields& fields, const Node& /*node*/) {
    if (const Node limits = fields["limits"]) team.limits = read_assigned(limits, policy, Level::team);
    team.limits = read_assigned(fields["merge_limits"], policy, Level::team, nullptr, std::move(team.limits));
  });
}

void change_key(const policy::Policy& policy, std::string_view json, const policy::Tenant& tenant,
                policy::ApiKey& key) {
  read_change(json, [&](Fields& fields, const Node& /*node*/) {
    key.limits = read_assigned(fields["limits"], policy, Level::key, own_plan(tenant, policy));
  });
}

core::Micros read_expiry(std::string_view written) {
  constexpr std::size_t day_bytes = std::string_view{"2030-03-09"}.size();
  try {
    core::Micros time = calendar::read_day(written.substr(0, day_bytes)).time_since_epoch();
    if (written.size() == day_bytes) return time;
    const auto part = [&](std::size_t at) { return text::to_number<int>(written.substr(at, 2)).value_or(0); };
    if (written.size() >= 20 && written.ends_with('Z')) {
      time += std::chrono::hours{part(11)} + std::chrono::minutes{part(14)} + std::chrono::seconds{part(17)};
      // A fraction of a second is dropped.
      const std::string_view fraction = written.substr(19, written.size() - 20);
      if (calendar::time_text(time).starts_with(written.substr(0, 19)) &&
          fraction.find_first_not_of(".0123456789") == std::string_view::npos) {
        return time;
      }
    }
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): the error below says more.
  }
  throw std::invalid_argument{
      fmt::format("\"{}\" is not a time in UTC; write it like 2030-03-09 or 2030-03-09T12:00:00Z", written)};
}

}  // namespace penstock::config
