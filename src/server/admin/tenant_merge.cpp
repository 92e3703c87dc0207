#include "server/admin/tenant_merge.hpp"

#include <algorithm>
#include <set>

#include "server/admin/json.hpp"
#include "server/admin/tenant_record.hpp"

namespace penstock::admin {
namespace {

/// A member that maps each setting's name to its time, and `made_at_name` to that of the record itself.
constexpr const char* change_times_name = "changed";
constexpr const char* made_at_name = "made";

/// Empty if there is no such record, or it cannot be read.
json::object fields_of_record(const ledger::Record* record) {
  try {
    if (record == nullptr || !record->value) return {};
    TenantRecord::read(*record->value);
    return json::parse(*record->value).as_object();
  } catch (const std::invalid_argument&) {
    return {};
  }
}

json::object change_times_in(const json::object& fields) {
  const json::value* times = fields.if_contains(change_times_name);
  return times != nullptr && times->is_object() ? times->get_object() : json::object{};
}

std::int64_t change_time_of(const json::object& times, const std::string& name) {
  const json::value* time = times.if_contains(name);
  return time != nullptr && time->is_int64() ? time->get_int64() : 0;
}

std::set<std::string> setting_names(const json::object& one, const json::object& other) {
  std::set<std::string> names;
  for (const json::object* fields : {&one, &other}) {
    for (const auto& field : *fields) names.emplace(field.key());
  }
  for (const char* name : {"format", "keys", change_times_name}) names.erase(name);
  return names;
}

bool have_same_setting(const json::object& one, const json::object& other, const std::string& name) {
  return one.contains(name) ? other.contains(name) && one.at(name) == other.at(name) : !other.contains(name);
}

bool take_later_settings(const json::object& lost, json::object& merged) {
  const json::object lost_times = change_times_in(lost);
  json::object times = change_times_in(merged);
  bool took_some = false;
  for (const std::string& name : setting_names(lost, merged)) {
    const std::int64_t lost_time = change_time_of(lost_times, name);
    const std::int64_t time = change_time_of(times, name);
    const bool is_later = lost_time > time || (time == 0 && !merged.contains(name));
    if (!is_later || have_same_setting(lost, merged, name)) continue;
    merged.erase(name);
    if (lost.contains(name)) merged[name] = lost.at(name);
    times[name] = lost_time;
    took_some = true;
  }
  merged[change_times_name] = std::move(times);
  return took_some;
}

bool take_missing_keys(const json::object& lost, json::object& merged, const ledger::RecordMirror& mirror) {
  json::array& keys = merged.at("keys").as_array();
  const std::size_t before = keys.size();
  for (const json::value& key : lost.at("keys").as_array()) {
    const json::value& digest = key.at("sha256");
    const bool is_listed =
        std::ranges::any_of(keys, [&](const json::value& each) { return each.at("sha256") == digest; });
    const KeyRecord named{.sha256 = std::string{digest.as_string()}};
    if (!is_listed && mirror.find(revoked_key_kind, named.id()) == nullptr) keys.push_back(key);
  }
  return keys.size() > before;
}

}  // namespace

std::string with_change_times(const std::string& text, const ledger::Record* before, core::Micros now) {
  const json::object old_fields = fields_of_record(before);
  json::object fields = json::parse(text).as_object();
  json::object times = change_times_in(old_fields);
  if (before == nullptr) times[made_at_name] = now.count();
  for (const std::string& name : setting_names(old_fields, fields)) {
    if (have_same_setting(old_fields, fields, name)) continue;
    const std::int64_t time = std::max(now.count(), change_time_of(times, name) + 1);
    times[name] = time;
  }
  fields[change_times_name] = std::move(times);
  return json::serialize(fields);
}

std::optional<ledger::RecordChange> change_that_restores(const ledger::Record& lost,
                                                         const ledger::RecordMirror& mirror) {
  if (lost.kind != "tenant" && lost.kind != "team") return std::nullopt;
  const ledger::Record* current = mirror.find(lost.kind, lost.name);
  json::object merged = fields_of_record(current);
  // Release 0.1.0 writes no times, and revokes a key by only leaving it out.
  if (current == nullptr || current->version <= lost.version || !merged.contains(change_times_name))
    return std::nullopt;
  ledger::RecordChange change{.kind = lost.kind, .name = lost.name, .based_on = current->version};
  if (!lost.value) {
    const bool was_made_since = change_time_of(change_times_in(merged), made_at_name) > lost.version;
    return was_made_since ? std::nullopt : std::optional{change};
  }
  const json::object fields = fields_of_record(&lost);
  if (fields.empty()) return std::nullopt;
  const bool took_settings = take_later_settings(fields, merged);
  if (!take_missing_keys(fields, merged, mirror) && !took_settings) return std::nullopt;
  const std::int64_t format = std::max(fields.at("format").as_int64(), merged.at("format").as_int64());
  merged["format"] = format;
  change.value = json::serialize(merged);
  return change;
}

}  // namespace penstock::admin
