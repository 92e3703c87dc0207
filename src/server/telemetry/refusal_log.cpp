#include "server/telemetry/refusal_log.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include "base/text/ascii.hpp"
#include "server/telemetry/masked.hpp"

namespace penstock::telemetry {
namespace {

std::uint64_t hash_of_text(std::string_view text) {
  return std::hash<std::string_view>{}(text);
}

std::uint64_t hash_of_client(const ip::Address& address) {
  const ip::Address client = address.client();
  return hash_of_text({std::bit_cast<const char*>(client.bytes.data()), client.bytes.size()});
}

std::uint64_t mix_hashes(std::uint64_t first, std::uint64_t second) {
  return std::rotl(first * 0x9e3779b97f4a7c15, 29) ^ second;
}

void keep_text(std::string& kept, std::string_view text) {
  kept.assign(text.substr(0, RefusalLog::max_text_bytes));
}

void set_limit(Refusal& row, const engine::Charge& charge, std::uint64_t key_hash) {
  row.cause = cause::limit;
  keep_text(row.name, charge.limit->name);
  keep_text(row.key, charge.key);
  row.key_hash = key_hash;
  row.is_account = charge.tenant;
  row.shadow = charge.limit->shadow;
}

/// The upstream that had a part in the refusal, if one did.
std::string_view upstream_at_fault(const RefusalLog::Response& response) {
  const std::string_view why = response.cause;
  const bool had_part = why == cause::queue || why == cause::shed || why == cause::upstream_timeout ||
                        why == cause::upstream_error;
  return had_part ? response.upstream : std::string_view{};
}

void set_cause(Refusal& row, const RefusalLog::Response& response) {
  row.cause = response.cause;
  keep_text(row.name, upstream_at_fault(response));
  row.key.clear();
  row.key_hash = 0;
  row.is_account = true;
  row.shadow = false;
}

void set_client(Refusal& row, const RefusalLog::Response& response) {
  keep_text(row.tenant, response.tenant);
  keep_text(row.team, response.team);
  keep_text(row.plan, response.plan);
  row.address = response.address;
  row.status = response.status;
}

bool has_text(const Refusal& row, std::string_view lower) {
  const auto has = [lower](std::string_view text) {
    return !std::ranges::search(text, lower, {}, [](char c) { return text::to_lower(c); }).empty();
  };
  // A search in what is masked would give a secret away, one character at a time.
  return lower.empty() || has(row.cause) || has(row.name) || has(shown_key(row.key, row.is_account));
}

/// Whether the key's first part is the query's tenant, team or an address in its network.
bool is_key_of(const RefusalQuery& query, const std::optional<ip::Cidr>& network, std::string_view key) {
  std::string_view value = key.substr(0, key.find(','));
  const std::string_view kind = text::take_until(value, ':');
  if (!network)
    return value == query.text && kind == (query.kind == RefusalQuery::Kind::team ? "team" : "tenant");
  const std::optional<ip::Cidr> counted = kind == "ip" ? ip::Cidr::parse(value) : std::nullopt;
  return counted && (network->contains(counted->network) || counted->contains(network->network));
}

}  // namespace

void RefusalLog::add(const engine::Charge& charge, core::Micros wall) {
  const std::uint64_t key_hash = hash_of_text(charge.key);
  const auto counted = keys_.count(mix_hashes(static_cast<std::uint64_t>(charge.limit->id), key_hash), wall);
  if (counted.row == nullptr) return;
  // A reload may change it. A flood's row follows in its next period.
  if (counted.in_period <= max_requests_in_period) counted.row->shadow = charge.limit->shadow;
  if (counted.is_new) set_limit(*counted.row, charge, key_hash);
}

void RefusalLog::add(const Response& response, core::Micros wall) {
  const engine::Verdict* verdict = response.verdict;
  if (response.cause != cause::limit || verdict == nullptr || verdict->allowed) {
    add_without_limit(response, wall);
    return add_for_client(response, nullptr, true, wall);
  }
  for (std::size_t i = 0; i < verdict->charges.size(); ++i) {
    if (!verdict->outcomes[i].allowed && !verdict->charges[i].limit->shadow)
      add_for_client(response, &verdict->charges[i], verdict->deciding == i, wall);
  }
}

// Its key is its tenant, or else its address. But an upstream turns away all addresses alike, so they share
// one.
void RefusalLog::add_without_limit(const Response& response, core::Micros wall) {
  const std::string_view upstream = upstream_at_fault(response);
  const bool is_by_address = response.tenant.empty() && upstream.empty();
  const std::uint64_t key_hash =
      is_by_address ? hash_of_client(response.address) : hash_of_text(response.tenant);
  const std::uint64_t reason = mix_hashes(hash_of_text(response.cause), hash_of_text(upstream));
  const auto counted = keys_.count(mix_hashes(reason, key_hash), wall);
  if (!counted.is_new) return;
  Refusal& row = *counted.row;
  set_cause(row, response);
  row.key_hash = key_hash;
  if (is_by_address) {
    const ip::AddressText address = response.address.client().text();
    row.key.append("ip:").append(address.view()).append(response.address.is_v4() ? "" : "/64");
  } else if (!response.tenant.empty()) {
    row.key.append("tenant:").append(response.tenant.substr(0, max_text_bytes));
  }
}

void RefusalLog::add_for_client(const Response& response, const engine::Charge* charge, bool keeps_id,
                                core::Micros wall) {
  const std::uint64_t key_hash = charge != nullptr ? hash_of_text(charge->key) : 0;
  const std::uint64_t reason =
      charge != nullptr ? mix_hashes(static_cast<std::uint64_t>(charge->limit->id), key_hash)
                        : mix_hashes(hash_of_text(response.cause), hash_of_text(upstream_at_fault(response)));
  const auto set_reason = [&](Refusal& row) {
    charge != nullptr ? set_limit(row, *charge, key_hash) : set_cause(row, response);
  };
  const auto count_in = [&](RefusalTable& table, std::uint64_t client) {
    const RefusalTable::Counted counted = table.count(mix_hashes(reason, client), wall);
    if (counted.is_new) set_reason(*counted.row);
    if (counted.row != nullptr && counted.in_period <= max_requests_in_period)
      set_client(*counted.row, response);
    return counted.in_period;
  };
  std::int64_t in_period = count_in(addresses_.table, hash_of_client(response.address));
  if (!response.tenant.empty()) in_period = count_in(tenants_.table, hash_of_text(response.tenant));
  if (!keeps_id || in_period > max_requests_in_period) return;

  Clients& clients = response.tenant.empty() ? addresses_ : tenants_;
  if (clients.requests.size() < max_requests) clients.requests.emplace_back();
  auto& [id, row] = clients.requests[clients.request_count++ % max_requests];
  keep_text(id, response.id);
  set_reason(row);
  set_client(row, response);
  row.count = 1;
  row.first = row.last = wall;
}

Refusals RefusalLog::find(const RefusalQuery& query, core::Micros wall) const {
  if (query.kind == RefusalQuery::Kind::request) return find_request(query.text, wall);
  if (query.kind != RefusalQuery::Kind::search) return find_client(query, wall);
  return keys_.find([&](const Refusal& row) { return has_text(row, query.text); }, query.most, wall);
}

Refusals RefusalLog::find_request(std::string_view id, core::Micros wall) const {
  const Refusal* latest = nullptr;
  for (const Clients* clients : {&tenants_, &addresses_}) {
    for (const auto& [kept_id, row] : clients->requests) {
      if (kept_id == id && (latest == nullptr || row.last > latest->last)) latest = &row;
    }
  }
  if (latest == nullptr) return {};
  Refusals found{{*latest}, 1};
  found.rows.front().recent = wall - latest->last < RefusalTable::period ? 1 : 0;
  return found;
}

Refusals RefusalLog::find_client(const RefusalQuery& query, core::Micros wall) const {
  const bool is_network = query.kind == RefusalQuery::Kind::network;
  const std::optional<ip::Cidr> network = is_network ? ip::Cidr::parse(query.text) : std::nullopt;
  const auto is_clients = [&](const Refusal& row) {
    if (is_network) return network && row.address && network->contains(*row.address);
    return (query.kind == RefusalQuery::Kind::team ? row.team : row.tenant) == query.text;
  };
  Refusals found = (is_network ? addresses_ : tenants_).table.find(is_clients, RefusalTable::slots, wall);
  found.total = 0;
  found.merge(RefusalTable::slots);

  // A check has no client, and a shadow limit ends no request, so these are known only by their keys.
  const auto is_own_key = [&](const Refusal& row) {
    return row.cause == cause::limit && is_key_of(query, network, row.key);
  };
  for (Refusal& row : keys_.find(is_own_key, query.most, wall).rows) {
    const auto same = std::ranges::find_if(found.rows, [&](const Refusal& other) {
      return other.key_hash == row.key_hash && other.name == row.name;
    });
    if (same == found.rows.end()) found.rows.push_back(std::move(row));
  }
  found.merge(query.most);
  return found;
}

}  // namespace penstock::telemetry
