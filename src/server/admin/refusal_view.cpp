#include "server/admin/refusal_view.hpp"

#include <utility>

#include "server/bans/target.hpp"
#include "server/telemetry/masked.hpp"

namespace penstock::admin {
namespace {

/// What to ask `/v1/why` about, to learn more of a key.
std::string target_of_refusal(const telemetry::Refusal& row) {
  const std::string key = telemetry::shown_key(row.key, row.is_account);
  const std::string_view first_part = std::string_view{key}.substr(0, key.find(','));
  if (key == row.key && first_part.find(telemetry::mask_mark) == std::string_view::npos) {
    if (const auto target = bans::Target::of_key(first_part)) return target->to_string();
    if (first_part.starts_with("team:")) return std::string{first_part};
  }
  return row.tenant.empty() ? "" : "tenant:" + row.tenant;
}

}  // namespace

json::array json_refusals(const std::vector<telemetry::Refusal>& rows) {
  json::array listed;
  for (const telemetry::Refusal& row : rows) {
    const std::string target = target_of_refusal(row);
    constexpr std::string_view prefix = "tenant:";
    const std::string tenant =
        row.tenant.empty() && target.starts_with(prefix) ? target.substr(prefix.size()) : row.tenant;
    listed.push_back({{"cause", json_text(row.cause)},
                      {"name", json_text(row.name)},
                      {"key", json_text(telemetry::shown_key(row.key, row.is_account))},
                      {"shadow", row.shadow},
                      {"tenant", json_text_or_null(tenant)},
                      {"address", json_text_or_null(row.address ? row.address->to_string() : "")},
                      {"target", json_text_or_null(target)},
                      {"count", row.count},
                      {"recent", row.recent},
                      {"first", calendar::time_text(row.first)},
                      {"last", calendar::time_text(row.last)},
                      {"nodes", json::value_from(row.nodes)}});
  }
  return listed;
}

json::value pack_refusals(const telemetry::Refusals& refusals) {
  json::array rows;
  for (const telemetry::Refusal& row : refusals.rows) {
    rows.push_back(json::array{row.cause, json_text(row.name),
                               json_text(telemetry::shown_key(row.key, row.is_account)), row.key_hash,
                               row.is_account, row.shadow, json_text(row.tenant), json_text(row.team),
                               json_text(row.plan), row.address ? row.address->to_string() : "", row.status,
                               row.count, row.recent, row.first.count(), row.last.count()});
  }
  return json::object{{"rows", std::move(rows)}, {"total", refusals.total}};
}

telemetry::Refusals unpack_refusals(const json::value& packed, const std::string& node) {
  telemetry::Refusals refusals{.total = packed.at("total").to_number<std::size_t>()};
  for (const json::value& fields : packed.at("rows").as_array()) {
    std::size_t place = 0;
    const auto next = [&]() -> const json::value& { return fields.at(place++); };
    const auto next_text = [&] { return std::string{next().as_string()}; };
    refusals.rows.push_back({.cause = next_text(),
                             .name = next_text(),
                             .key = next_text(),
                             .key_hash = next().to_number<std::uint64_t>(),
                             .is_account = next().as_bool(),
                             .shadow = next().as_bool(),
                             .tenant = next_text(),
                             .team = next_text(),
                             .plan = next_text(),
                             .address = ip::Address::parse(next_text()),
                             .status = next().to_number<int>(),
                             .count = next().as_int64(),
                             .recent = next().as_int64(),
                             .first = core::Micros{next().as_int64()},
                             .last = core::Micros{next().as_int64()},
                             .nodes = {node}});
  }
  return refusals;
}

}  // namespace penstock::admin
