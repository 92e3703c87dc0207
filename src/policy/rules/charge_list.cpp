#include "policy/rules/charge_list.hpp"

#include <algorithm>

namespace penstock::policy {
namespace {

bool names_tenant(const Fact& fact) {
  return fact.kind == Fact::Kind::tenant || fact.kind == Fact::Kind::caller;
}

/// Whether the key is safe from eviction at `max_keys`. A client can make any number of keys that have a
/// part other than its tenant, team or API key, so those are not.
bool is_tenants_key(const Limit& limit, const Caller& caller) {
  // There is only one global key, and all tenants depend on it.
  if (limit.key.empty()) return true;
  const bool is_listed_team =
      caller.team_entry != nullptr && limit.key.size() == 1 && limit.key.front().kind == Fact::Kind::team;
  return is_listed_team || (caller.authenticated && limit.counts_accounts());
}

int bits_of(IpPrefix prefix, const ip::Address& address) {
  return address.is_v4() ? prefix.v4 : prefix.v6;
}

/// The first address of a network such as `203.0.113.0/24`, if it has the length that `prefix` counts by.
std::optional<ip::Address> parse_counted_network(std::string_view text, IpPrefix prefix) {
  const auto range = ip::Cidr::parse(text);
  if (!range || range->bits != (range->network.is_v4() ? 96 + prefix.v4 : prefix.v6)) return std::nullopt;
  return range->network;
}

}  // namespace

void ChargeList::clear() {
  keys_.clear();
  charges_.clear();
  key_ranges_.clear();
}

bool ChargeList::add(const Limit& limit, core::Cost cost, Facts& facts) {
  if (!facts.has_levels_of(limit) || add_with_last_key(limit, cost)) return true;
  if (limit.key.empty()) keys_.add_verbatim("global");
  add_tenant_of_user(limit, facts.caller());
  for (const Fact& fact : limit.key) {
    if (!add_part(fact, limit.ip_prefix, facts)) return false;
  }
  push(limit, cost, keys_.finish(), is_tenants_key(limit, facts.caller()));
  return true;
}

void ChargeList::add_with_key(const Limit& limit, core::Cost cost, CheckFacts& facts, const Check& check) {
  if (!facts.reaches(limit) || add_with_last_key(limit, cost)) return;
  if (limit.key.empty()) {
    keys_.add_verbatim("global");
  } else if (check.key_is_shown) {
    keys_.add_verbatim(*check.key);
  } else if (limit.key.size() > 1 && check.facts.empty()) {
    keys_.add_value("key", *check.key, std::ranges::any_of(limit.key, &Fact::secret));
  } else {
    add_tenant_of_user(limit, facts.caller());
    for (const Fact& fact : limit.key) {
      if (!facts.states(fact) || !add_part(fact, limit.ip_prefix, facts))
        add_key_as_part(fact, limit.ip_prefix, facts);
    }
  }
  const bool is_teams_key =
      limit.key.size() == 1 && limit.key.front().kind == Fact::Kind::team && facts.team_in_key() != nullptr;
  push(limit, cost, keys_.finish(), is_teams_key || is_tenants_key(limit, facts.caller()));
}

// Each tenant names its own end users, so the same name under two tenants is two people.
void ChargeList::add_tenant_of_user(const Limit& limit, const Caller& caller) {
  if (!caller.tenant.empty() && limit.is_keyed_by(Fact::Kind::user) &&
      std::ranges::none_of(limit.key, names_tenant))
    keys_.add_value("tenant", caller.tenant, false);
}

bool ChargeList::add_part(const Fact& fact, IpPrefix prefix, Facts& facts) {
  if (const auto value = fact.kind == Fact::Kind::ip ? std::nullopt : facts.value(fact)) {
    keys_.add_value(names_tenant(fact) ? "tenant" : fact.kind_name(), *value, fact.secret);
    return true;
  }
  const auto& address = facts.caller().address;
  if (address) keys_.add_address(*address, bits_of(prefix, *address));
  return address.has_value();
}

void ChargeList::add_key_as_part(const Fact& fact, IpPrefix prefix, CheckFacts& facts) {
  const bool is_ip = fact.kind == Fact::Kind::ip;
  if (is_ip || (names_tenant(fact) && facts.caller().tenant_entry == nullptr)) {
    std::optional<ip::Address> address = facts.key_address();
    if (!address && prefix != IpPrefix{}) address = parse_counted_network(facts.key_as(fact), prefix);
    if (address) return keys_.add_address(*address, bits_of(prefix, *address));
  }
  const std::string_view kind = names_tenant(fact) ? "tenant" : fact.kind_name();
  keys_.add_value(is_ip ? "key" : kind, facts.key_as(fact), fact.secret);
}

bool ChargeList::add_with_last_key(const Limit& limit, core::Cost cost) {
  if (charges_.empty()) return false;
  const Limit& last = limit_of(charges_.back());
  if (last.key != limit.key || last.ip_prefix != limit.ip_prefix) return false;
  push(limit, cost, key_ranges_.back(), charges_.back().tenant);
  return true;
}

void ChargeList::push(const Limit& limit, core::Cost cost, KeyWriter::Range key, bool is_tenant_key) {
  charges_.push_back(
      {.limit = &limit, .cost = cost, .hold = !limit.counted_statuses.empty(), .tenant = is_tenant_key});
  key_ranges_.push_back(key);
}

void ChargeList::use_own_limit(engine::Charge& charge, const Tenant* tenant) {
  static const std::shared_ptr<const core::BillingDays> calendar_months;
  charge.limit = &credits_.limit_for(limit_of(charge), charge.key,
                                     tenant != nullptr ? tenant->billing : calendar_months);
  // A balance's key is never evicted, since that would refund what it has spent. Only a key with a grant can
  // spend, so clients cannot fill the store with such keys.
  if (charge.limit->rule.algorithm == core::Algorithm::balance) charge.tenant = true;
}

std::span<engine::Charge> ChargeList::finish(const Caller& caller) {
  for (std::size_t i = 0; i < charges_.size(); ++i) {
    engine::Charge& charge = charges_[i];
    charge.key = keys_.view(key_ranges_[i]);
    if (takes_grants(charge.limit->rule.algorithm)) use_own_limit(charge, caller.tenant_entry);
  }
  return charges_;
}

}  // namespace penstock::policy
