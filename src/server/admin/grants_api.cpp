#include "server/admin/grants_api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "base/log/log.hpp"
#include "policy/rules/evaluator.hpp"
#include "server/admin/json.hpp"
#include "server/admin/page.hpp"
#include "server/admin/request_body.hpp"
#include "server/bans/target.hpp"
#include "server/telemetry/masked.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t max_grant_id_bytes = 255;
constexpr std::size_t max_grant_key_bytes = 1000;
constexpr std::size_t max_grants_in_page = 1000;
/// A try fails only if the id is taken, which the next one sees, or while lost data is being put back.
constexpr int max_grant_tries = 5;

/// Whose allowance a request means.
struct GrantTarget {
  std::string key;
  bool is_shown = false;
};

struct AskedGrant {
  std::string id;
  std::string limit;
  GrantTarget target;
  std::string amount;
};

std::string signed_amount(const Grant& grant) {
  const bool is_negative = grant.amount < core::Cost{};
  return (is_negative ? "-" : "") +
         core::format_amount(is_negative ? core::Cost{} - grant.amount : grant.amount,
                             engine::scale_of(grant.unit));
}

std::string shown_holder(const Grant& grant) {
  return telemetry::shown_key(grant.key, true);
}

/// As the audit list names it. A key has a tenant's name escaped, and the list's other entries do not.
std::string audited_holder(const Grant& grant) {
  const std::optional<bans::Target> target = bans::Target::of_key(grant.key);
  return target ? target->to_string() : shown_holder(grant);
}

json::object json_grant(const Grant& grant) {
  json::object shown{{"id", grant.id},
                     {"limit", grant.limit},
                     {"key", json_text(shown_holder(grant))},
                     {"unit", engine::name_of(grant.unit)},
                     {"amount", grant.amount.count()},
                     {"granted_at", calendar::time_text(grant.granted_at)},
                     {"until", nullptr}};
  if (grant.unit == engine::Unit::usd) shown["amount"] = signed_amount(grant);
  if (grant.until != core::never) shown["until"] = calendar::time_text(grant.until);
  return shown;
}

std::string grant_field(const json::object& body, std::string_view name) {
  std::string text = text_field(body, name).value_or("");
  if (text.empty()) throw std::invalid_argument{fmt::format("A grant needs \"{}\", as text.", name)};
  return text;
}

std::string amount_as_written(const json::object& body) {
  const json::value* value = body.if_contains("amount");
  if (value == nullptr || !value->is_number()) return grant_field(body, "amount");
  // Within an amount's range, nine places give back the decimal that was sent.
  return value->is_double() ? fmt::format("{:.9f}", value->get_double()) : json::serialize(*value);
}

AskedGrant read_asked_grant(const std::string& text) {
  json::error_code error;
  const json::value parsed = json::parse(text, error);
  const json::object* body = parsed.if_object();
  if (body == nullptr) {
    throw std::invalid_argument{
        R"(The body must be like {"key": "acme", "limit": "credit", "amount": "20", "id": "pay-123"}.)"};
  }
  allow_fields(*body, {"key", "shown_key", "limit", "amount", "id"});
  const bool is_shown = body->contains("shown_key");
  if (is_shown && body->contains("key")) throw std::invalid_argument{"Give key or shown_key, not both."};
  AskedGrant asked{.id = grant_field(*body, "id"),
                   .limit = grant_field(*body, "limit"),
                   .target = {grant_field(*body, is_shown ? "shown_key" : "key"), is_shown},
                   .amount = amount_as_written(*body)};
  if (asked.id.size() > max_grant_id_bytes ||
      !std::ranges::all_of(asked.id, [](char c) { return c > ' ' && c <= '~'; })) {
    throw std::invalid_argument{
        fmt::format("An id has at most {} ASCII characters, and no spaces.", max_grant_id_bytes)};
  }
  if (asked.target.key.size() > max_grant_key_bytes)
    throw std::invalid_argument{fmt::format("A key has at most {} bytes.", max_grant_key_bytes)};
  return asked;
}

core::Cost read_signed_amount(std::string_view written, engine::Unit unit) {
  const bool is_negative = written.starts_with('-');
  const core::Cost size = core::parse_amount(written.substr(is_negative ? 1 : 0), engine::scale_of(unit));
  if (size == core::Cost{}) throw std::invalid_argument{"A grant's amount cannot be zero."};
  return is_negative ? core::Cost{} - size : size;
}

/// The target's charge under the limit, or none if the limit does not apply to it.
const policy::Match& match_under(const std::string& limit, const GrantTarget& target,
                                 policy::Evaluator& evaluator) {
  const std::array<std::string_view, 1> names{limit};
  const policy::Match& match =
      evaluator.check({.limits = names, .key = target.key, .key_is_shown = target.is_shown});
  if (match.status != policy::Status::ok)
    throw ApiError{static_cast<int>(match.status), std::string{match.problem}};
  return match;
}

/// Money must not go to a misspelt name. But names that a token or a proxy gives need not be listed, and nor
/// need the keys of a decision service that has no tenants.
void require_known_holder(const policy::Policy& policy, const policy::Match& match,
                          const GrantTarget& target) {
  const std::string_view key = match.charges.front().key;
  if (key.starts_with("tenant:") && match.tenant.empty() && !policy.identity.tenant &&
      (!policy.tenants.is_empty() || std::ranges::any_of(policy.routes.all(), &policy::Route::auth))) {
    throw ApiError{404, fmt::format("There is no tenant \"{}\"; make it first.", target.key)};
  }
  constexpr std::string_view team = "team:";
  if (key.starts_with(team) && match.tenant.empty() && !policy.identity.team &&
      policy.tenants.find_team(target.is_shown ? key.substr(team.size()) : target.key) == nullptr) {
    throw ApiError{404, fmt::format("There is no team or tenant \"{}\".", target.key)};
  }
}

void require_room(const Grant& grant, const engine::Limit& limit) {
  const core::Cost total = limit.rule.capacity + grant.amount;
  const auto scale = engine::scale_of(grant.unit);
  if (total > core::Cost{core::max_amount}) {
    throw ApiError{409, fmt::format("A key's allowance, with all its grants, is at most {}.",
                                    core::format_amount(core::Cost{core::max_amount}, scale))};
  }
  if (total < core::Cost{}) {
    throw ApiError{409, fmt::format("That takes back more than the {} that the key was given.",
                                    core::format_amount(limit.rule.capacity, scale))};
  }
}

/// One request to grant, from its first try to its response.
struct GrantRequest {
  GrantRegistry& registry;
  AskedGrant asked;
  core::Micros now;
  Respond respond;
  DraftEntry draft;
  int tries = 0;

  void start() const {
    registry.refresh(then<bool>(respond, [*this](bool /*refreshed*/) { store(); }));
  }

  void store() const {
    policy::Evaluator evaluator{registry.policy()};
    const policy::Match& match = match_under(asked.limit, asked.target, evaluator);
    if (match.charges.empty()) {
      throw std::invalid_argument{
          fmt::format(R"(The limit "{}" does not apply to "{}".)", asked.limit, asked.target.key)};
    }
    const engine::Limit& limit = *match.charges.front().limit;
    if (!policy::takes_grants(limit.rule.algorithm))
      throw std::invalid_argument{"Only a balance or a fixed_window takes grants."};
    const bool is_window = limit.rule.algorithm == core::Algorithm::fixed_window;
    const Grant grant{.id = asked.id,
                      .limit = limit.name,
                      .allowance = limit.id,
                      .key = std::string{match.charges.front().key},
                      .unit = limit.unit,
                      .amount = read_signed_amount(asked.amount, limit.unit),
                      .granted_at = now,
                      .until = is_window ? core::window_end(limit.rule, now) : core::never};
    if (const Grant* earlier = registry.find(grant.id)) return repeat(*earlier, grant);

    require_known_holder(*registry.policy(), match, asked.target);
    require_room(grant, limit);
    if (tries == max_grant_tries)
      throw ApiError{503, "The store has lost data, which is being put back; try again."};
    const Change change{
        .action = "grant", .target = audited_holder(grant), .after = json::serialize(json_grant(grant))};
    registry.add(
        grant, draft(change),
        then<ledger::ChangeResult>(respond, [*this, grant, change](const ledger::ChangeResult& result) {
          if (!result.stored) return GrantRequest{registry, asked, now, respond, draft, tries + 1}.start();
          log::info("grant {}: {} under {} for {}", grant.id, signed_amount(grant), grant.limit,
                    text::printable(shown_holder(grant)));
          respond(
              with_replicated(with_change(json_response(json_grant(grant), 201), change), result.replicated));
        }));
  }

  void repeat(const Grant& earlier, const Grant& again) const {
    if (std::tie(earlier.limit, earlier.key, earlier.amount) !=
        std::tie(again.limit, again.key, again.amount)) {
      throw ApiError{
          409, fmt::format(R"(The id "{}" has already granted {} under "{}" to {}. Nothing was changed.)",
                           earlier.id, signed_amount(earlier), earlier.limit, shown_holder(earlier))};
    }
    respond(with_change(json_response(json_grant(earlier)), {"repeat grant", audited_holder(earlier)}));
  }
};

/// Newest first.
std::vector<const Grant*> grants_of(const GrantRegistry& registry, const GrantTarget& target,
                                    const std::optional<std::string>& only) {
  policy::Evaluator evaluator{registry.policy()};
  if (only) match_under(*only, target, evaluator);
  std::vector<const Grant*> found;
  for (const policy::Limit& limit : registry.policy()->limits) {
    if (!policy::takes_grants(limit.rule.algorithm) || (only && limit.name != *only)) continue;
    // Any key reaches a global limit, so its grants are listed only when they are asked for.
    if (limit.key.empty() && !only && target.key != "global") continue;
    for (const engine::Charge& charge : match_under(limit.name, target, evaluator).charges) {
      const auto held = registry.by_holder().find({std::string{charge.key}, limit.id});
      if (held != registry.by_holder().end())
        found.insert(found.end(), held->second.begin(), held->second.end());
    }
  }
  std::ranges::sort(found, std::ranges::greater{},
                    [](const Grant* grant) { return std::tie(grant->granted_at, grant->id); });
  return found;
}

Response list_grants(const GrantRegistry& registry, const ApiRequest& request) {
  const std::optional<std::string> shown_key = request.parameter("shown_key");
  const std::optional<std::string> key = shown_key ? shown_key : request.parameter("key");
  if (!key) throw std::invalid_argument{"Say whose grants to list, as in ?key=acme"};
  const std::vector<const Grant*> all =
      grants_of(registry, {*key, shown_key.has_value()}, request.parameter("limit"));

  auto next = all.begin();
  if (const std::string after = read_cursor(options_of(request)); !after.empty()) {
    next = std::ranges::find(all, after, &Grant::id);
    if (next == all.end()) reject_cursor();
    ++next;
  }
  json::array listed;
  for (; next != all.end() && listed.size() < max_grants_in_page; ++next)
    listed.push_back(json_grant(**next));
  json::object page;
  page["next"] = next != all.end() ? listed.back().at("id") : json::value{};
  page["grants"] = std::move(listed);
  return json_response(page);
}

}  // namespace

bool serve_grants(GrantRegistry& registry, const ApiRequest& request, core::Instant now,
                  const Respond& respond, const DraftEntry& draft) {
  if (request.is("POST", "/v1/grants")) {
    request.allow_parameters({});
    GrantRequest{registry, read_asked_grant(request.body), now.wall, respond, draft}.start();
    return true;
  }
  if (!request.is("GET", "/v1/grants")) return false;
  request.allow_parameters({"key", "shown_key", "limit", "after"});
  registry.refresh(then<bool>(respond, [&registry, request, respond](bool /*refreshed*/) {
    respond(list_grants(registry, request));
  }));
  return true;
}

}  // namespace penstock::admin
