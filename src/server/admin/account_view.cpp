#include "server/admin/account_view.hpp"

#include <fmt/format.h>

#include "server/admin/page.hpp"

namespace penstock::admin {
namespace {

constexpr std::int64_t max_accounts_in_page = 1000;

json::value text_or_null(const std::optional<std::string>& text) {
  return text ? json_text(*text) : json::value{};
}

json::object describe_tenant(const TenantRegistry& registry, const TenantRegistry::Account& account) {
  const policy::Policy& policy = registry.policy();
  json::object shown{{"tenant", json_text(account.second)}, {"plan", nullptr}, {"team", nullptr}};
  json::array limits;
  json::array keys;
  if (const policy::Tenant* tenant = policy.tenants.find(account.second)) {
    if (tenant->plan) shown["plan"] = policy.plans[*tenant->plan].name;
    shown["billing_day"] = tenant->billing_day();
    if (!tenant->team.empty()) shown["team"] = json_text(tenant->team);
    for (const policy::Limit* limit : policy.limits_of(*tenant)) limits.push_back(json_limit(*limit));
  } else {
    shown["problem"] = "it is no longer in the config, so its keys do not work";
  }
  if (const auto record = registry.find(account)) {
    for (const KeyRecord& key : record->keys) keys.push_back(describe_api_key(registry, key));
  }
  shown["limits"] = std::move(limits);
  shown["keys"] = std::move(keys);
  return shown;
}

json::object describe_team(const policy::Policy& policy, const std::string& name) {
  json::object shown{{"team", json_text(name)}, {"members", policy.tenants.member_count(name)}};
  json::array limits;
  if (const policy::Team* team = policy.tenants.find_team(name)) {
    for (const auto& [index, resized] : team->limits)
      limits.push_back(json_limit(resized ? *resized : policy.limits[index]));
  } else {
    shown["problem"] = "it is no longer in the config";
  }
  shown["limits"] = std::move(limits);
  return shown;
}

}  // namespace

ApiError unknown_account(const TenantRegistry::Account& account) {
  const auto& [kind, name] = account;
  return {404, kind == TenantRegistry::Kind::team
                   ? fmt::format("There is no team \"{}\".", name)
                   : fmt::format("There is no tenant \"{}\"; give it a plan to make it.", name)};
}

json::object describe_api_key(const TenantRegistry& registry, const KeyRecord& key) {
  json::object shown{
      {"id", key.id()}, {"ends_with", key.ends_with}, {"created", key.created}, {"label", key.label}};
  shown["starts_with"] = text_or_null(key.starts_with);
  shown["expires"] = text_or_null(key.expires);
  shown["last_used"] = text_or_null(registry.last_use_of(key.id()));
  shown["models"] = json::parse(key.models.value_or("null"));
  shown["limits"] = json::parse(key.limits.value_or("null"));
  return shown;
}

json::object describe_account(const TenantRegistry& registry, const TenantRegistry::Account& account) {
  const bool is_configured = registry.is_configured(account);
  if (!is_configured && !registry.has_record(account)) throw unknown_account(account);
  json::object shown = account.first == TenantRegistry::Kind::team
                           ? describe_team(registry.policy(), account.second)
                           : describe_tenant(registry, account);
  shown["in_config"] = is_configured;
  if (const std::string* cause = registry.problem_with(account)) shown["problem"] = json_text(*cause);
  return shown;
}

json::object list_accounts(const TenantRegistry& registry, TenantRegistry::Kind kind,
                           const ApiRequest& request) {
  const bool lists_teams = kind == TenantRegistry::Kind::team;
  lists_teams ? request.allow_parameters({"after", "limit", "search"})
              : request.allow_parameters({"after", "limit", "search", "team"});
  const std::size_t size =
      read_page_size(options_of(request), max_accounts_in_page).value_or(max_accounts_in_page);
  const policy::NameQuery query{.search = request.parameter("search").value_or(""),
                                .team = request.parameter("team").value_or(""),
                                .after = read_cursor(options_of(request)),
                                .count = size + 1};
  std::vector<std::string> names = registry.names(kind, query);
  const policy::Tenants& all = registry.policy().tenants;
  json::object page;
  page["total"] = lists_teams ? all.team_count() : all.tenant_count();
  if (!query.team.empty()) page["total"] = all.member_count(query.team);
  page["next"] = nullptr;
  if (names.size() > size) {
    names.pop_back();
    page["next"] = names.back();
  }
  json::array listed;
  for (const std::string& name : names) listed.push_back(describe_account(registry, {kind, name}));
  page[fmt::format("{}s", name_of(kind))] = std::move(listed);
  return page;
}

}  // namespace penstock::admin
