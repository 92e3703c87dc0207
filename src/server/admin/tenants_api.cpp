#include "server/admin/tenants_api.hpp"

#include <openssl/rand.h>

#include <algorithm>
#include <utility>

#include "base/log/log.hpp"
#include "policy/config/accounts.hpp"
#include "server/admin/account_view.hpp"
#include "server/admin/billing_days.hpp"
#include "server/admin/grants_api.hpp"
#include "server/admin/request_body.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t max_keys_per_tenant = 1000;
constexpr std::size_t max_field_bytes = 200;
constexpr std::size_t shown_start_of_key = 10;

json::object read_body(const ApiRequest& request, std::initializer_list<std::string_view> fields) {
  if (request.body.empty()) return {};
  json::error_code error;
  const json::value body = json::parse(request.body, error);
  if (error || !body.is_object()) throw std::invalid_argument{"The body must be a JSON object."};
  allow_fields(body.as_object(), fields);
  return body.as_object();
}

std::optional<std::string> short_text_field(const json::object& body, const char* name) {
  std::optional<std::string> text = text_field(body, name);
  if (text && text->size() > max_field_bytes)
    throw std::invalid_argument{fmt::format("The {} may have {} bytes at most.", name, max_field_bytes)};
  return text;
}

/// None for a field that is absent or null.
std::optional<std::string> json_field(const json::object& body, const char* name) {
  const json::value* value = body.if_contains(name);
  return value == nullptr || value->is_null() ? std::nullopt : std::optional{json::serialize(*value)};
}

/// A config's list of limits as one object, with null for a limit that has no size of its own.
json::object sizes_by_name(const json::value& listed) {
  json::object sizes;
  for (const json::value& item : listed.is_array() ? listed.as_array() : json::array(1, listed)) {
    if (item.is_string()) {
      sizes[item.as_string()] = nullptr;
    } else if (item.is_object()) {
      for (const auto& member : item.as_object()) sizes[member.key()] = member.value();
    } else {
      throw std::invalid_argument{"Each of merge_limits must be a limit's name, or its name with a size."};
    }
  }
  return sizes;
}

/// What `more` does not name stays as it was, down to a limit's rate and capacity.
std::string merge_sizes(const std::optional<std::string>& earlier, const json::value& more) {
  json::object sizes = earlier ? json::parse(*earlier).as_object() : json::object{};
  for (const auto& limit : sizes_by_name(more)) {
    json::value& size = sizes[limit.key()];
    if (size.is_object() && limit.value().is_object()) {
      for (const auto& field : limit.value().as_object()) size.as_object()[field.key()] = field.value();
    } else if (!limit.value().is_null()) {
      size = limit.value();
    }
  }
  return json::serialize(sizes);
}

void set_limits(const json::object& body, TenantRecord& record) {
  if (body.contains("limits")) {
    record.limits = json_field(body, "limits");
    record.merged_limits.reset();
  }
  if (const json::value* more = body.if_contains("merge_limits"))
    record.merged_limits = merge_sizes(record.merged_limits, *more);
}

/// Reads a time, or a duration from now.
std::string read_key_expiry(std::string_view written, core::Micros now) {
  constexpr std::chrono::years longest{100};
  const bool is_time = written.size() > 4 && written[4] == '-';
  const core::Micros time =
      is_time ? config::read_expiry(written) : core::after(now, core::parse_duration(written));
  if (time <= now || time - now > longest)
    throw std::invalid_argument{"A key must expire within the next hundred years, or not at all."};
  return calendar::time_text(std::chrono::ceil<std::chrono::seconds>(time));
}

/// The operations of one request on one tenant or team.
struct TenantRequest {
  TenantRegistry& registry;
  Respond respond;
  DraftEntry draft;
  TenantRegistry::Kind kind;
  std::string name;

  bool is_configured() const { return registry.is_configured({kind, name}); }
  bool is_team() const { return kind == TenantRegistry::Kind::team; }
  ApiError unknown() const { return unknown_account({kind, name}); }
  json::object describe() const { return describe_account(registry, {kind, name}); }

  /// For the audit list: JSON, which is null if there is no such tenant or team.
  std::string present_state() const {
    return is_configured() || registry.has_record({kind, name}) ? json::serialize(describe()) : "null";
  }

  void change(TenantRegistry::Edit edit, std::string action, std::string detail,
              std::function<Response()> make_response) const {
    const auto made =
        std::make_shared<Change>(Change{std::move(action), fmt::format("{}:{}", name_of(kind), name)});
    const auto noting_edit = [*this, made, edit = std::move(edit)](std::optional<TenantRecord>& record) {
      made->before = present_state();
      edit(record);
    };
    registry.change(
        {kind, name}, noting_edit, respond,
        [*this, made, detail = std::move(detail),
         make_response = std::move(make_response)](std::optional<bool> replicated) {
          log::info("{} {}: {}", name_of(kind), name, detail);
          made->after = present_state();
          respond(with_change(with_replicated(make_response(), replicated), *made));
        },
        draft(*made));
  }

  void set_team_of(const json::object& body, TenantRecord& record) const {
    if (!body.contains("team")) return;
    record.team = short_text_field(body, "team");
    if (record.team && !record.team->empty() && registry.policy().tenants.find_team(*record.team) == nullptr)
      throw std::invalid_argument{fmt::format("There is no team \"{}\"; make it first.", *record.team)};
  }

  void set_billing_day(const json::object& body, core::Micros now, TenantRecord& record) const {
    const json::value* given = body.if_contains("billing_day");
    if (given == nullptr) return;
    const std::int64_t* number = given->if_int64();
    if (!given->is_null() && (number == nullptr || *number < 1 || *number > core::last_billing_day))
      throw std::invalid_argument{"The billing_day must be a number from 1 to 31, or null."};
    const auto day = number != nullptr ? std::optional{static_cast<unsigned>(*number)} : std::nullopt;
    if (std::exchange(record.billing_day, day) == day) return;
    if (const policy::Tenant* tenant = registry.policy().tenants.find(name))
      note_billing_change(*tenant, now, record);
  }

  void set(const json::object& body, core::Micros now) const {
    const auto edit = [*this, body, now,
                       plan = short_text_field(body, "plan")](std::optional<TenantRecord>& record) {
      if (!record) record.emplace();
      const bool is_new = !record->made_here && !is_configured();
      // Keys that stopped when a tenant left the config must not come back with its name.
      if (is_new) *record = {.made_here = true};
      if (body.contains("plan")) record->plan = plan;
      set_team_of(body, *record);
      set_billing_day(body, now, *record);
      set_limits(body, *record);
      if (!is_team() && record->made_here && !record->plan && !registry.policy().plans.empty()) {
        throw std::invalid_argument{
            is_new ? fmt::format("There is no tenant \"{}\", and a new one needs a plan.", name)
                   : "A tenant that is not in the config needs a plan."};
      }
    };
    change(edit, "set", "set " + json::serialize(body), [*this] { return json_response(describe()); });
  }

  void remove() const {
    const auto edit = [*this](std::optional<TenantRecord>& record) {
      if (!registry.has_record({kind, name})) {
        if (!is_configured()) throw unknown();
        throw ApiError{409, fmt::format("This {} is in the config; remove it there.", name_of(kind))};
      }
      if (is_team() && !is_configured() && registry.policy().tenants.member_count(name) > 0)
        throw ApiError{409, "This team has members; move them first."};
      record.reset();
    };
    change(edit, "remove", "run-time record removed", [] { return Response{.status = 204}; });
  }

  static KeyRecord take_key(std::optional<TenantRecord>& record, const std::string& id) {
    if (record) {
      if (const auto key = std::ranges::find(record->keys, id, &KeyRecord::id); key != record->keys.end()) {
        KeyRecord taken = *key;
        record->keys.erase(key);
        return taken;
      }
    }
    throw ApiError{404, "This tenant has no key with that id. A key in the config is removed there."};
  }

  static void inherit(const KeyRecord& earlier, const json::object& body, KeyRecord& key) {
    if (!json_field(body, "label")) key.label = earlier.label;
    if (!body.contains("expires")) key.expires = earlier.expires;
    if (!body.contains("models")) key.models = earlier.models;
    if (!body.contains("limits")) key.limits = earlier.limits;
  }

  /// Makes a key, in place of the key `replaced` if one is named. What `body` leaves out stays as that key
  /// has it.
  void make_key(const json::object& body, const std::optional<std::string>& replaced,
                core::Instant now) const {
    policy::SecretDigest random{};
    if (RAND_bytes(random.data(), random.size()) != 1)
      throw std::runtime_error{"The system's random number generator failed."};
    const std::string secret = std::string{policy::api_key_prefix} + policy::to_hex(random).substr(0, 48);
    KeyRecord asked{.sha256 = policy::to_hex(policy::digest_of(secret)),
                    .ends_with = secret.substr(secret.size() - 4),
                    .created = calendar::time_text(now.wall),
                    .label = short_text_field(body, "label").value_or(""),
                    .models = json_field(body, "models"),
                    .limits = json_field(body, "limits"),
                    .starts_with = secret.substr(0, shown_start_of_key)};
    if (const auto expires = short_text_field(body, "expires"))
      asked.expires = read_key_expiry(*expires, now.wall);
    const auto key = std::make_shared<KeyRecord>(std::move(asked));
    const auto edit = [*this, key, body, replaced](std::optional<TenantRecord>& record) {
      if (!is_configured() && !(record && record->made_here)) throw unknown();
      if (replaced) inherit(take_key(record, *replaced), body, *key);
      if (!record) record.emplace();
      if (record->keys.size() >= max_keys_per_tenant) {
        throw ApiError{409,
                       fmt::format("A tenant may have {} keys at most; revoke some.", max_keys_per_tenant)};
      }
      record->keys.push_back(*key);
    };
    change(edit, replaced ? "rotate key" : "create key",
           fmt::format("key {} made{}", key->id(), replaced ? " in place of " + *replaced : ""),
           [*this, key, secret] {
             json::object shown = describe_api_key(registry, *key);
             shown["tenant"] = name;
             shown["key"] = secret;
             return json_response(shown, 201);
           });
  }

  void revoke_key(const std::string& id) const {
    change([id](std::optional<TenantRecord>& record) { take_key(record, id); }, "revoke key",
           fmt::format("key {} revoked", id), [] { return Response{.status = 204}; });
  }
};

json::object read_key_body(const ApiRequest& request) {
  return read_body(request, {"label", "expires", "models", "limits"});
}

}  // namespace

bool serve_tenants(TenantRegistry& registry, const ApiRequest& request, core::Instant now,
                   const Respond& respond, const DraftEntry& draft) {
  if (serve_grants(registry.grants(), request, now, respond, draft)) return true;
  const bool is_team = request.path.size() > 1 && request.path[1] == "teams";
  const TenantRequest tenant{registry, respond, draft,
                             is_team ? TenantRegistry::Kind::team : TenantRegistry::Kind::tenant,
                             request.path.size() > 2 ? request.path[2] : ""};
  const std::string all = is_team ? "/v1/teams" : "/v1/tenants";
  const auto read = [&](const std::function<Response()>& make_response) {
    registry.refresh(
        then<bool>(respond, [respond, make_response](bool /*refreshed*/) { respond(make_response()); }));
  };
  if (request.is("GET", all)) {
    read([tenant, request] { return json_response(list_accounts(tenant.registry, tenant.kind, request)); });
  } else if (request.is("GET", all + "/*")) {
    read([tenant] { return json_response(tenant.describe()); });
  } else if (request.is("PATCH", "/v1/teams/*")) {
    tenant.set(read_body(request, {"limits", "merge_limits"}), now.wall);
  } else if (request.is("PATCH", "/v1/tenants/*")) {
    tenant.set(read_body(request, {"plan", "team", "billing_day", "limits", "merge_limits"}), now.wall);
  } else if (request.is("DELETE", all + "/*")) {
    tenant.remove();
  } else if (request.is("POST", "/v1/tenants/*/keys")) {
    tenant.make_key(read_key_body(request), std::nullopt, now);
  } else if (request.is("POST", "/v1/tenants/*/keys/*/rotate")) {
    tenant.make_key(read_key_body(request), request.path[4], now);
  } else if (request.is("DELETE", "/v1/tenants/*/keys/*")) {
    tenant.revoke_key(request.path[4]);
  } else {
    return false;
  }
  return true;
}

}  // namespace penstock::admin
