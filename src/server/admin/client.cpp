#include "server/admin/client.hpp"

#include <fmt/format.h>

#include "base/text/ascii.hpp"
#include "io/http/url.hpp"
#include "server/admin/client_text.hpp"

namespace penstock::admin {
namespace {

std::string tenant_path(const std::string& tenant) {
  return "/v1/tenants/" + http::percent_encode(tenant);
}

std::string key_path(const std::string& tenant, const std::string& id) {
  return tenant_path(tenant) + "/keys/" + http::percent_encode(id);
}

Client::NewKey new_key_in(const json::object& response) {
  return {cell_of(response, "id"), cell_of(response, "key")};
}

json::value read_size(std::string_view size) {
  if (size.find('=') == std::string_view::npos) return json::string{size};
  const std::string_view name = text::take_until(size, '=');
  if (size.empty())
    throw std::invalid_argument{"--limit: write NAME=SIZE, such as rpm=600/min or parallel=16"};
  const bool is_rate = size.find('/') != std::string_view::npos || size.find("per") != std::string_view::npos;
  json::object limit;
  limit[name].emplace_object()[is_rate ? "rate" : "capacity"] = size;
  return limit;
}

json::array read_sizes(const std::vector<std::string>& sizes) {
  json::array list;
  for (const std::string& size : sizes) list.push_back(read_size(size));
  return list;
}

json::object body_of_change(const Client::AccountChange& change) {
  json::object body;
  if (change.plan) body["plan"] = *change.plan;
  if (change.team) body["team"] = *change.team;
  if (change.billing_day) body["billing_day"] = *change.billing_day;
  if (change.resets_limits) body["limits"] = nullptr;
  if (!change.sizes.empty()) body["merge_limits"] = read_sizes(change.sizes);
  return body;
}

/// Every page of `tenants`, `teams` or `grants`.
json::array read_all_pages(const Client::Send& send, const std::string& things,
                           const std::string& filter = {}) {
  json::array all;
  for (std::string query = filter;;) {
    json::object page = send_request(send, {"GET", fmt::format("/v1/{}{}", things, query)});
    for (json::value& each : page.at(things).as_array()) all.push_back(std::move(each));
    const json::value* next = page.if_contains("next");
    if (next == nullptr || next->is_null()) return all;
    query = filter + (filter.empty() ? "?after=" : "&after=") + http::percent_encode(next->as_string());
  }
}

}  // namespace

std::string Client::set_team(const std::string& team, const AccountChange& change) const {
  const json::object response = send_request(
      send_, {"PATCH", "/v1/teams/" + http::percent_encode(team), json::serialize(body_of_change(change))});
  return table_of(response.at("limits"), {"limit", "unit", "rate", "capacity"}, 2,
                  "The team has no limits of its own.");
}

std::string Client::list_teams() const {
  json::array rows;
  for (const json::value& team : read_all_pages(send_, "teams")) {
    json::array limits = team.at("limits").as_array();
    if (limits.empty()) limits.emplace_back(json::object_kind);
    for (json::value& limit : limits) {
      for (const char* name : {"team", "members"}) limit.as_object()[name] = team.at(name);
      rows.push_back(std::move(limit));
    }
  }
  return table_of(rows, {"team", "limit", "unit", "rate", "capacity", "members"}, 3, "There are no teams.");
}

std::string Client::set_tenant(const std::string& tenant, const AccountChange& change) const {
  const json::object body = body_of_change(change);
  if (body.empty()) throw std::invalid_argument{"give --plan, --team, --billing-day or --limit"};
  const json::object response = send_request(send_, {"PATCH", tenant_path(tenant), json::serialize(body)});
  return table_of(response.at("limits"), {"limit", "unit", "rate", "capacity"}, 2,
                  "The tenant has no limits.");
}

std::string Client::remove_tenant(const std::string& tenant) const {
  send_request(send_, {"DELETE", tenant_path(tenant)});
  return "Removed.\n";
}

Client::NewKey Client::create_key(const std::string& tenant, const KeyOptions& options) const {
  json::object body{{"label", options.label.value_or("")}};
  if (options.expires) body["expires"] = *options.expires;
  if (!options.models.empty()) body["models"] = json::value_from(options.models);
  if (!options.sizes.empty()) body["limits"] = read_sizes(options.sizes);
  return new_key_in(send_request(send_, {"POST", tenant_path(tenant) + "/keys", json::serialize(body)}));
}

Client::NewKey Client::rotate_key(const std::string& tenant, const std::string& id,
                                  const OptionalText& expires) const {
  json::object body;
  if (expires) body["expires"] = *expires;
  return new_key_in(send_request(send_, {"POST", key_path(tenant, id) + "/rotate", json::serialize(body)}));
}

std::string Client::revoke_key(const std::string& tenant, const std::string& id) const {
  send_request(send_, {"DELETE", key_path(tenant, id)});
  return "Revoked.\n";
}

std::string Client::list_keys(const OptionalText& tenant) const {
  json::array tenants;
  if (tenant) {
    tenants.push_back(send_request(send_, {"GET", tenant_path(*tenant)}));
  } else {
    tenants = read_all_pages(send_, "tenants");
  }
  json::array rows;
  std::string problems;
  for (const json::value& each : tenants) {
    const json::object& listed = each.as_object();
    json::array keys = listed.at("keys").as_array();
    if (keys.empty()) keys.emplace_back(json::object_kind);
    for (json::value& key : keys) {
      for (const char* name : {"tenant", "plan", "team"}) key.as_object()[name] = cell_of(listed, name);
      rows.push_back(std::move(key));
    }
    if (listed.contains("problem")) {
      problems += fmt::format("{}: {}\n", cell_of(listed, "tenant"), cell_of(listed, "problem"));
    }
  }
  const Cells columns{"tenant",  "plan",      "id",   "ends_with", "created",
                      "expires", "last_used", "team", "label"};
  return table_of(rows, columns, columns.size(), "There are no tenants.") + problems;
}

std::string Client::grant(const std::string& key, bool is_shown, const std::string& limit,
                          const std::string& amount, const std::string& id) const {
  json::object body{{"limit", limit}, {"amount", amount}, {"id", id}};
  body[is_shown ? "shown_key" : "key"] = key;
  bool is_repeat = false;
  const Send send = [&](const Request& request) {
    Response response = send_(request);
    is_repeat = response.status == 200;
    return response;
  };
  const json::object made = send_request(send, {"POST", "/v1/grants", json::serialize(body)});
  if (is_repeat)
    return fmt::format("{} was granted at {}, so nothing changed.\n", id, cell_of(made, "granted_at"));
  return fmt::format("Granted {} {} under {} to {}{}.\n", cell_of(made, "amount"), cell_of(made, "unit"),
                     cell_of(made, "limit"), cell_of(made, "key"),
                     made.at("until").is_null() ? "" : ", until " + cell_of(made, "until"));
}

std::string Client::list_grants(const std::string& key, bool is_shown, const OptionalText& limit) const {
  std::string filter = fmt::format("?{}={}", is_shown ? "shown_key" : "key", http::percent_encode(key));
  if (limit) filter += "&limit=" + http::percent_encode(*limit);
  return table_of(read_all_pages(send_, "grants", filter),
                  {"id", "limit", "key", "granted_at", "until", "unit", "amount"}, 6,
                  "That key has no grants.");
}

std::string Client::list_holds() const {
  return table_of(send_request(send_, {"GET", "/v1/holds"}).at("holds"),
                  {"id", "held_at", "tenant", "model", "usd"}, 4, "There are no orphaned holds.");
}

std::string Client::release_hold(const std::string& id) const {
  if (id == "all") {
    const json::object listed = send_request(send_, {"GET", "/v1/holds"});
    const json::array& holds = listed.at("holds").as_array();
    for (const json::value& hold : holds)
      send_request(send_, {"DELETE", "/v1/holds/" + http::percent_encode(cell_of(hold.as_object(), "id"))});
    return fmt::format("Released the {} that were listed.\n", holds.size());
  }
  send_request(send_, {"DELETE", "/v1/holds/" + http::percent_encode(id)});
  return "Released.\n";
}

std::string Client::block(const std::string& target, const OptionalText& duration,
                          const OptionalText& reason) const {
  json::object body{{"target", target}};
  if (duration) body["for"] = *duration;
  if (reason) body["reason"] = *reason;
  const json::object made = send_request(send_, {"POST", "/v1/blocks", json::serialize(body)});
  return fmt::format("{} is blocked until {}.\n", cell_of(made, "target"),
                     duration ? cell_of(made, "until") : "it is unblocked");
}

std::string Client::unblock(const std::string& target) const {
  const json::object response =
      send_request(send_, {"DELETE", "/v1/blocks?target=" + http::percent_encode(target)});
  if (response.empty()) return "It has already been unblocked.\n";
  std::string report;
  for (const json::value& each : response.at("lifted").as_array()) {
    const json::object& lifted = each.as_object();
    report += fmt::format("The {} of {} is lifted.\n", cell_of(lifted, "kind"), cell_of(lifted, "target"));
    if (const json::value* refilled = lifted.if_contains("refilled");
        refilled != nullptr && refilled->as_bool()) {
      report += fmt::format("Its allowance under {} is full again.\n", cell_of(lifted, "limit"));
    } else if (lifted.contains("limit")) {
      report +=
          fmt::format("If it asks while the limit {} is still used up, it is banned again; see keys reset.\n",
                      cell_of(lifted, "limit"));
    }
  }
  if (const json::array& wider = response.at("still_blocked_by").as_array(); !wider.empty()) {
    throw std::runtime_error{fmt::format("{}{} is still blocked, as a part of {}", report, target,
                                         cell_of(wider.front().as_object(), "target"))};
  }
  return report.empty() ? fmt::format("{} was not blocked or banned.\n", target) : report;
}

std::string Client::list_blocks(const OptionalText& target) const {
  const std::string query = target ? "?target=" + http::percent_encode(*target) : "";
  const json::object response = send_request(send_, {"GET", "/v1/blocks" + query});
  const Cells columns{"target", "kind", "since", "until", "reason"};
  std::string table =
      table_of(response.at("blocks"), columns, columns.size(), "There are no blocks or bans.");
  const auto more = response.at("total").to_number<std::size_t>() - response.at("blocks").as_array().size();
  return more == 0 ? table : fmt::format("{}And {} more. Name a target to see its own.\n", table, more);
}

}  // namespace penstock::admin
