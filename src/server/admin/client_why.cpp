// The part of `Client` that says what is left, what was refused and what was changed.

#include <fmt/format.h>

#include "io/http/url.hpp"
#include "server/admin/client.hpp"
#include "server/admin/client_text.hpp"
#include "server/admin/page.hpp"

namespace penstock::admin {
namespace {

std::string allowance_table(const json::object& response, std::string_view if_empty) {
  const bool has_unknown = !response.at("unknown").as_array().empty();
  std::string text;
  if (!has_unknown || !response.at("limits").as_array().empty()) {
    text = table_of(response.at("limits"),
                    {"limit", "key", "unit", "capacity", "spent", "held", "remaining", "reset_after", "rate"},
                    3, if_empty);
  }
  for (const json::value& each : response.at("limits").as_array()) {
    const json::object& limit = each.as_object();
    if (limit.contains("note"))
      text += fmt::format("{}: {}\n", cell_of(limit, "limit"), cell_of(limit, "note"));
    if (limit.at("shadow") == true)
      text += fmt::format("{}: In shadow, so it refuses nothing.\n", cell_of(limit, "limit"));
  }
  for (const json::value& each : response.at("unknown").as_array()) {
    const json::object& limit = each.as_object();
    text += fmt::format("{}: May apply, but cannot be shown in full. {}\n", cell_of(limit, "limit"),
                        cell_of(limit, "reason"));
  }
  return text;
}

std::string note_lines(const json::object& response) {
  std::string text;
  for (const json::value& note : response.at("notes").as_array())
    text += text::printable(note.as_string()) + '\n';
  return text;
}

std::string unanswered_line(const json::object& response) {
  const auto nodes = json::value_to<Cells>(response.at("unanswered"));
  return nodes.empty()
             ? ""
             : text::printable(fmt::format("These nodes did not answer, so their refusals are missing: {}",
                                           fmt::join(nodes, ", "))) +
                   '\n';
}

std::string refusal_table(json::array refusals) {
  for (json::value& each : refusals) {
    json::object& refusal = each.as_object();
    if (refusal.at("shadow") == true) refusal["cause"] = "shadow";
    refusal["nodes"] = refusal.at("nodes").as_array().size();
  }
  return table_of(refusals, {"cause", "name", "key", "first", "last", "count", "recent", "nodes"}, 5,
                  "No refusal in the last hour is remembered.");
}

}  // namespace

std::string Client::allowance(const std::string& method, const std::string& key, bool is_shown,
                              const OptionalText& limit, const OptionalText& plan) const {
  std::string target =
      fmt::format("/v1/allowance?{}={}", is_shown ? "shown_key" : "key", http::percent_encode(key));
  if (limit) target += "&limit=" + http::percent_encode(*limit);
  if (plan) target += "&plan=" + http::percent_encode(*plan);
  const json::object response = send_request(send_, {method, target});
  if (response.empty()) return "It has already been reset.\n";
  return allowance_table(response, "No limit applies to that key.") + note_lines(response);
}

std::string Client::why(const std::string& target) const {
  const json::object response =
      send_request(send_, {"GET", "/v1/why?target=" + http::percent_encode(target)});
  Cells facts;
  for (const char* name : {"tenant", "plan", "team", "address"}) {
    if (!response.at(name).is_null()) facts.push_back(fmt::format("{} {}", name, cell_of(response, name)));
  }
  std::string text = fmt::format("{}\nAbout: {}\n", cell_of(response, "summary"), fmt::join(facts, ", "));
  if (!response.at("blocks").as_array().empty()) {
    const Cells columns{"target", "kind", "since", "until", "reason"};
    text += "\nBans and blocks\n" + table_of(response.at("blocks"), columns, columns.size(), "");
  }
  if (!response.at("refusals").as_array().empty())
    text += "\nRefusals in the last hour\n" + refusal_table(response.at("refusals").as_array());
  return text + "\nAllowances\n" + allowance_table(response, "None is known.") + note_lines(response) +
         unanswered_line(response);
}

std::string Client::list_refusals(const OptionalText& search) const {
  const json::object response =
      send_request(send_, {"GET", "/v1/refusals?search=" + http::percent_encode(search.value_or(""))});
  const char* more = response.at("next").is_null() ? "" : "There are more. Narrow them with --search.\n";
  if (search && response.at("refusals").as_array().empty())
    return "No remembered refusal has that text in its cause, name or key.\n" + unanswered_line(response);
  return refusal_table(response.at("refusals").as_array()) + more + unanswered_line(response);
}

std::string Client::audit(const OptionalText& target, const OptionalText& limit,
                          const OptionalText& after) const {
  const json::object response = send_request(
      send_,
      {"GET",
       fmt::format("/v1/audit?target={}&limit={}&after={}", http::percent_encode(target.value_or("")),
                   http::percent_encode(limit.value_or("20")), http::percent_encode(after.value_or("")))});
  std::string text = response.at("entries").as_array().empty() ? "No change is listed.\n" : "";
  for (const json::value& each : response.at("entries").as_array()) {
    const json::object& entry = each.as_object();
    text += fmt::format("{}  {}  {}  from {}\n", cell_of(entry, "time"), cell_of(entry, "target"),
                        cell_of(entry, "action"), cell_of(entry, "address"));
    for (const char* name : {"old", "new"}) {
      if (!entry.at(name).is_null()) text += fmt::format("  {}: {}\n", name, cell_of(entry, name));
    }
  }
  if (!response.at("next").is_null()) text += next_page_line(cell_of(response, "next"));
  return text + note_lines(response);
}

}  // namespace penstock::admin
