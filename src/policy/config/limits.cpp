#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/calendar/time_zone.hpp"
#include "base/text/ascii.hpp"
#include "base/text/control.hpp"
#include "policy/config/sections.hpp"

namespace penstock::config {
namespace {

using core::Algorithm;
using engine::Unit;

constexpr std::size_t max_name_bytes = 200;
constexpr std::size_t max_key_facts = 8;
constexpr std::size_t max_ban_durations = 16;

std::vector<policy::Fact> read_key(const Node& node) {
  const auto items = node.items();
  if (items.empty() && !node.text()) return {policy::Fact{}};  // `text` reports a key that is left blank.
  if (items.size() > max_key_facts) node.fail(fmt::format("a key has at most {} facts", max_key_facts));
  std::vector<policy::Fact> key;
  for (const Node& item : items) {
    const auto written = item.text();
    if (!written) continue;
    if (!text::equal_ignoring_case(*written, "global")) {
      if (auto fact = read_fact(item, *written)) key.push_back(std::move(*fact));
    } else if (items.size() > 1) {
      item.fail("global cannot be a part of a key", "remove it, or give it alone");
    }
  }
  return key;
}

void read_ip_prefix(const Node& node, policy::Limit& limit) {
  Fields fields{node};
  policy::IpPrefix& prefix = limit.ip_prefix;
  prefix.v4 = static_cast<int>(fields["v4"].integer(8, 32).value_or(prefix.v4));
  prefix.v6 = static_cast<int>(fields["v6"].integer(32, 128).value_or(prefix.v6));
  if (node && limit.key.empty())
    node.fail("a global limit counts no addresses", "remove ip_prefix, or write key: ip");
}

std::vector<int> read_counted_statuses(const Node& node) {
  Fields fields{node};
  const Node listed = fields.required("status");
  if (listed && listed.items().empty())
    listed.fail("no status is listed, so nothing would count", "write [401]");
  std::vector<int> statuses;
  for (const Node& item : listed.items()) {
    const std::string written = text::to_lower(item.text().value_or("200"));
    const bool is_class = written.size() == 3 && written.ends_with("xx");
    const int first = text::to_number<int>(is_class ? written.substr(0, 1) + "00" : written).value_or(0);
    if (first < 100 || first > 599)
      item.fail(fmt::format("\"{}\" is not an HTTP status", written), "write it like 401 or 4xx");
    for (int offset = 0; offset < (is_class ? 100 : 1); ++offset) statuses.push_back(first + offset);
  }
  return statuses;
}

void read_rule(const Node& node, Fields& fields, policy::Limit& limit) {
  const auto algorithm = fields["algorithm"].choice<Algorithm>(core::algorithm_names);
  limit.rule.algorithm = algorithm.value_or(Algorithm::token_bucket);
  const auto size = read_size(fields, limit.unit);
  const auto calendar = fields["timezone"].parse(calendar::time_zone);
  if (!size || (fields["algorithm"] && !algorithm) || (node && !node.is_map())) return;
  try {
    limit.stated_capacity = size->capacity;
    limit.rule =
        core::make_rule(limit.rule.algorithm, size->rate, size->capacity, calendar.value_or(nullptr));
  } catch (const std::invalid_argument& error) {
    node.fail(error.what());
  }
}

void read_accounting(Fields& fields, policy::Limit& limit) {
  const Algorithm algorithm = limit.rule.algorithm;
  const bool counts_requests = limit.unit == Unit::requests;
  if (algorithm == Algorithm::concurrency && !counts_requests) {
    fields["unit"].fail("concurrency counts requests in flight", "remove the unit");
  }

  limit.counted_statuses = read_counted_statuses(fields["count"]);
  if (fields["count"] && (algorithm == Algorithm::concurrency || !counts_requests)) {
    fields["count"].fail("count is only for a rate of requests, not for concurrency, tokens or dollars",
                         "remove it");
  }
  // Prepaid money has no next window for an excess to be taken from.
  const bool is_prepaid = algorithm == Algorithm::balance && limit.unit == Unit::usd;
  const auto usual_hold = is_prepaid ? engine::Hold::ceiling : engine::Hold::automatic;
  limit.set_hold(fields["hold"].choice<engine::Hold>(engine::hold_names).value_or(usual_hold));
  if (fields["hold"] && counts_requests)
    fields["hold"].fail("hold is for tokens and dollars", "remove it, or give a unit");
  limit.count_cached = fields["count_cached"].flag().value_or(false);
  if (limit.count_cached && limit.unit != Unit::tokens && limit.unit != Unit::input_tokens) {
    fields["count_cached"].fail("count_cached is for the units tokens and input_tokens", "remove it");
  }

  const bool is_money = limit.unit == Unit::usd || algorithm == Algorithm::balance;
  const auto on_failure = is_money ? engine::OnFailure::deny : engine::OnFailure::local;
  limit.on_failure = fields["on_failure"].choice<engine::OnFailure>(on_failure_names).value_or(on_failure);
  limit.lease = fields["lease"].duration().value_or(core::Micros{});
  if (limit.lease > core::Micros{} && !engine::supports_leases(limit)) {
    fields["lease"].fail("leaky_bucket, concurrency, balance and usd limits cannot be leased",
                         "remove the lease");
  }
}

void read_ban(const Node& node, policy::Limit& limit) {
  if (!node) return;
  const auto items = node.items();
  if (items.empty() || items.size() > max_ban_durations)
    node.fail(fmt::format("a ban has 1 to {} durations", max_ban_durations), "write it like [5min, 1h, 24h]");
  for (const Node& item : items) {
    const auto duration = item.duration();
    if (duration && *duration < std::chrono::seconds{1}) item.fail("a ban lasts a second or more");
    if (duration) limit.ban.push_back(*duration);
  }
  using Kind = policy::Fact::Kind;
  const auto is_keyed_by = [&](Kind kind) { return limit.key.size() == 1 && limit.key.front().kind == kind; };
  // With any other key, such as a user name in the body, one client could have another banned.
  if (!is_keyed_by(Kind::ip) && !is_keyed_by(Kind::tenant) && !is_keyed_by(Kind::caller)) {
    node.fail("only a limit whose key is ip, tenant or caller can ban", "remove the ban, or change the key");
  }
  if (limit.rule.algorithm == Algorithm::concurrency) {
    node.fail("a concurrency limit is never used up, so it cannot ban", "put the ban on a rate");
  }
}

policy::Limit read_limit(const Entry& entry, std::span<const std::string_view> plans) {
  Fields fields{entry.value};
  policy::Limit limit;
  limit.name = entry.name;
  limit.rule.capacity = core::Cost{core::max_amount};  // Keeps a bad rule from causing cost errors.
  limit.unit = fields["unit"].choice<Unit>(engine::unit_names).value_or(Unit::requests);
  read_rule(entry.value, fields, limit);
  limit.key = read_key(fields["key"]);
  read_ip_prefix(fields["ip_prefix"], limit);
  limit.id =
      engine::allowance_id(limit.name, limit.rule.algorithm, limit.unit, policy::describe_key(limit.key));
  limit.conditions = read_when_and_unless(fields, plans);
  limit.shadow = fields["shadow"].flag().value_or(false);
  read_accounting(fields, limit);
  read_ban(fields["ban"], limit);
  fields["alerts"];  // `read_alerts` reads it.
  return limit;
}

}  // namespace

void check_name(const Entry& entry) {
  if (entry.name.empty() || entry.name.size() > max_name_bytes || text::has_control(entry.name)) {
    entry.value.fail(fmt::format("a name has 1 to {} bytes and no control characters", max_name_bytes),
                     "rename it");
  }
}

std::optional<Size> read_size(Fields& fields, Unit unit) {
  const auto scale = engine::scale_of(unit);
  const Size size{fields["rate"].parse([&](auto written) { return core::parse_rate(written, scale); }),
                  fields["capacity"].parse([&](auto written) { return core::parse_amount(written, scale); })};
  if ((fields["rate"] && !size.rate) || (fields["capacity"] && !size.capacity)) return std::nullopt;
  return size;
}

void read_limits(const Node& node, std::span<const std::string_view> plans, policy::Policy& policy) {
  for (const Entry& entry : node.entries()) {
    check_name(entry);
    policy.add_limit(read_limit(entry, plans));
  }
}

std::vector<LimitMention> read_limit_list(const Node& node, const policy::Policy& policy) {
  std::vector<LimitMention> mentions;
  const auto add = [&](const Node& place, std::string_view name, std::optional<Node> settings) {
    const policy::Limit* limit = policy.find_limit(name);
    if (limit == nullptr) {
      place.fail_unknown("limit", name, names_of(policy.limits));
    } else if (std::ranges::find(mentions, limit, &LimitMention::limit) != mentions.end()) {
      place.fail(fmt::format("the limit \"{}\" is listed twice", name), "keep one");
    } else {
      mentions.push_back({limit, settings});
    }
  };
  for (const Node& item : node.items()) {
    if (item.is_map()) {
      for (const auto& [name, settings] : item.entries()) add(settings, name, settings);
    } else if (const auto name = item.text()) {
      add(item, *name, std::nullopt);
    }
  }
  return mentions;
}

}  // namespace penstock::config
