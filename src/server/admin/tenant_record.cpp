#include "server/admin/tenant_record.hpp"

#include <algorithm>
#include <array>

#include "policy/config/accounts.hpp"
#include "server/admin/json.hpp"

namespace penstock::admin {
namespace {

/// A release that knows only the first format would ignore what the second adds, such as a key's expiry. So a
/// record has the second only if it needs it, and such a release then leaves it out.
constexpr int first_record_format = 1;
constexpr int record_format_with_teams = 2;

using StoredField = std::optional<std::string>;

StoredField stored_text(const json::value& object, const char* name) {
  const json::value* value = object.as_object().if_contains(name);
  return value != nullptr ? StoredField{std::string{value->as_string()}} : std::nullopt;
}

StoredField stored_json(const json::value& object, const char* name) {
  const json::value* value = object.as_object().if_contains(name);
  return value != nullptr ? StoredField{json::serialize(*value)} : std::nullopt;
}

json::object plan_and_limits(const TenantRecord& record) {
  json::object object;
  if (record.plan) object["plan"] = *record.plan;
  if (record.limits) object["limits"] = json::parse(*record.limits);
  if (record.merged_limits) object["merge_limits"] = json::parse(*record.merged_limits);
  return object;
}

std::string as_change(const std::string& name, json::object fields) {
  json::object change;
  change[name] = std::move(fields);
  return json::serialize(change);
}

unsigned stored_billing_day(const json::value& day) {
  if (day.as_int64() < 1 || day.as_int64() > core::last_billing_day) throw std::invalid_argument{"day"};
  return static_cast<unsigned>(day.as_int64());
}

void read_billing_days(const json::object& stored, TenantRecord& record) {
  if (const json::value* day = stored.if_contains("billing_day"))
    record.billing_day = stored_billing_day(*day);
  const json::value* earlier = stored.if_contains("earlier_billing_days");
  if (earlier == nullptr) return;
  for (const json::value& each : earlier->as_array())
    record.earlier_billing_days.push_back(
        {stored_billing_day(each.at(0)), core::Micros{each.at(1).as_int64()}});
}

void write_billing_days(const TenantRecord& record, json::object& stored) {
  if (record.billing_day) stored["billing_day"] = *record.billing_day;
  if (record.earlier_billing_days.empty()) return;
  json::array& earlier = stored["earlier_billing_days"].emplace_array();
  for (const auto& [day, changed_at] : record.earlier_billing_days)
    earlier.push_back({day, changed_at.count()});
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 200 &&
         std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; });
}

policy::ApiKey api_key_of(const KeyRecord& record, const policy::Tenant& tenant,
                          const policy::Policy& policy) {
  const auto digest = policy::from_hex(record.sha256);
  if (!digest) throw std::invalid_argument{"one of its keys is damaged"};
  policy::ApiKey key{.digest = *digest, .reports_use = true, .starts_with = record.starts_with.value_or("")};
  if (record.expires) key.expires = config::read_expiry(*record.expires);
  if (record.models) {
    const json::value listed = json::parse(*record.models);
    const json::array* names = listed.if_array();
    if (names == nullptr || !std::ranges::all_of(*names, &json::value::is_string))
      throw std::invalid_argument{"The models must be a list of names."};
    key.models = policy::make_model_list(json::value_to<std::vector<std::string>>(listed));
  }
  if (record.limits) {
    json::object fields;
    fields["limits"] = json::parse(*record.limits);
    config::change_key(policy, as_change("key", std::move(fields)), tenant, key);
  }
  return key;
}

}  // namespace

TenantRecord TenantRecord::read(std::string_view text) {
  try {
    std::array<unsigned char, 2048> scratch;  // NOLINT(*-member-init): most records need no other memory.
    json::monotonic_resource memory{scratch.data(), scratch.size()};
    const json::value stored = json::parse(text, &memory);
    if (stored.at("format") != first_record_format && stored.at("format") != record_format_with_teams)
      throw std::invalid_argument{"format"};
    const auto string_at = [](const json::value& object, const char* name) {
      return std::string{object.at(name).as_string()};
    };
    TenantRecord record{.made_here = stored.at("made_here").as_bool(),
                        .plan = stored_text(stored, "plan"),
                        .team = stored_text(stored, "team"),
                        .limits = stored_json(stored, "limits"),
                        .merged_limits = stored_json(stored, "merge_limits")};
    for (const json::value& key : stored.at("keys").as_array()) {
      record.keys.push_back({string_at(key, "sha256"), string_at(key, "ends_with"), string_at(key, "created"),
                             string_at(key, "label"), stored_text(key, "expires"), stored_json(key, "models"),
                             stored_json(key, "limits"), stored_text(key, "starts_with")});
    }
    read_billing_days(stored.as_object(), record);
    return record;
  } catch (const std::exception&) {
    throw std::invalid_argument{"its record is damaged, or was written by a later release"};
  }
}

std::string TenantRecord::write() const {
  json::object stored = plan_and_limits(*this);
  bool fits_first_format = !team && !merged_limits && !billing_day && earlier_billing_days.empty();
  write_billing_days(*this, stored);
  stored["made_here"] = made_here;
  if (team) stored["team"] = *team;
  json::array list;
  for (const KeyRecord& key : keys) {
    json::object entry{
        {"sha256", key.sha256}, {"ends_with", key.ends_with}, {"created", key.created}, {"label", key.label}};
    if (key.starts_with) entry["starts_with"] = *key.starts_with;
    if (key.expires) entry["expires"] = *key.expires;
    if (key.models) entry["models"] = json::parse(*key.models);
    if (key.limits) entry["limits"] = json::parse(*key.limits);
    fits_first_format = fits_first_format && !key.expires && !key.models && !key.limits;
    list.emplace_back(std::move(entry));
  }
  stored["keys"] = std::move(list);
  stored["format"] = fits_first_format ? first_record_format : record_format_with_teams;
  return json::serialize(stored);
}

policy::Tenant TenantRecord::applied_to(policy::Tenant tenant, const policy::Policy& policy) const {
  // Most tenants have only a plan, and need no parser.
  const auto known_plan = plan ? policy.plan_names.find(*plan) : policy.plan_names.end();
  if ((!plan || known_plan != policy.plan_names.end()) && !limits && !merged_limits &&
      tenant.limits.empty() && is_plain_name(tenant.name)) {
    if (plan) tenant.plan = known_plan->second;
  } else {
    config::change_tenant(policy, as_change(tenant.name, plan_and_limits(*this)), tenant);
  }
  if (team) tenant.team = *team;
  tenant.billing =
      policy::make_billing_days({billing_day.value_or(tenant.billing_day()), earlier_billing_days});
  for (const KeyRecord& key : keys) tenant.keys.push_back(api_key_of(key, tenant, policy));
  return tenant;
}

policy::Team TenantRecord::applied_to(policy::Team changed, const policy::Policy& policy) const {
  config::change_team(policy, as_change(changed.name, plan_and_limits(*this)), changed);
  return changed;
}

}  // namespace penstock::admin
