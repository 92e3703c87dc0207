#include "server/admin/grant_registry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <stdexcept>

#include "base/log/log.hpp"
#include "limits/engine/system_clock.hpp"
#include "server/admin/json.hpp"

namespace penstock::admin {
namespace {

constexpr const char* grant_kind = "grant";
/// A window's grant is kept this long after it lapses, so that a late repeat of its id is known.
constexpr std::chrono::days lapsed_grant_lifetime{90};

core::Cost sum_within_range(core::Cost a, core::Cost b) {
  return std::clamp(a + b, core::Cost{} - core::max_level, core::max_level);
}

}  // namespace

Grant Grant::read(std::string id, std::string_view text) {
  try {
    const json::value stored = json::parse(text);
    const auto number = [&](const char* name) { return stored.at(name).as_int64(); };
    const auto* unit = std::ranges::find(engine::unit_names, std::string_view{stored.at("unit").as_string()});
    const core::Cost amount{number("amount")};
    if (unit == engine::unit_names.end() || amount > core::max_level ||
        amount < core::Cost{} - core::max_level)
      throw std::invalid_argument{"out of range"};
    return {.id = std::move(id),
            .limit = std::string{stored.at("limit").as_string()},
            .allowance = static_cast<engine::AllowanceId>(number("allowance")),
            .key = std::string{stored.at("key").as_string()},
            .unit = static_cast<engine::Unit>(unit - engine::unit_names.begin()),
            .amount = amount,
            .granted_at = core::Micros{number("granted_at")},
            .until = core::Micros{number("until")}};
  } catch (const std::exception&) {
    throw std::invalid_argument{"its record is damaged, or was written by a later release"};
  }
}

std::string Grant::write() const {
  return json::serialize(json::object{{"limit", limit},
                                      {"allowance", static_cast<std::int64_t>(allowance)},
                                      {"key", key},
                                      {"unit", engine::name_of(unit)},
                                      {"amount", amount.count()},
                                      {"granted_at", granted_at.count()},
                                      {"until", until.count()}});
}

GrantRegistry::GrantRegistry(ledger::RecordMirror& mirror, PolicyPointer policy)
    : mirror_(mirror), policy_(std::move(policy)) {
  mirror.follow(grant_kind, [this](auto changed) { load(changed); });
}

const Grant* GrantRegistry::find(const std::string& id) const {
  const auto found = grants_.find(id);
  return found != grants_.end() ? &found->second : nullptr;
}

void GrantRegistry::load(std::span<const ledger::Record* const> changed) {
  std::set<Holder> holders;
  for (const ledger::Record* record : changed) {
    if (const Grant* earlier = find(record->name)) {
      const Holder& holder = *holders.emplace(earlier->key, earlier->allowance).first;
      by_holder_[holder].erase(earlier);
      if (by_holder_[holder].empty()) by_holder_.erase(holder);
      grants_.erase(record->name);
    }
    if (!record->value) continue;
    try {
      const Grant& grant =
          grants_.emplace(record->name, Grant::read(record->name, *record->value)).first->second;
      const Holder& holder = *holders.emplace(grant.key, grant.allowance).first;
      by_holder_[holder].insert(&grant);
      if (grant.until != core::never) {
        lapsing_.emplace(grant.until, holder);
      } else if (const auto [balance, is_new] = balances_.emplace(grant.allowance, grant.limit); is_new) {
        warn_if_stranded(*balance);
      }
    } catch (const std::invalid_argument& error) {
      log::error("the grant {} is left out: {}", record->name, error.what());
    }
  }
  for (const Holder& holder : holders) policy_->credits.put(credit_of(holder));
}

policy::Credit GrantRegistry::credit_of(const Holder& holder) const {
  policy::Credit credit{.allowance = holder.second, .key = holder.first};
  const auto held = by_holder_.find(holder);
  if (held == by_holder_.end()) return credit;
  const core::Micros wall = engine::system_now().wall;
  std::map<core::Micros, core::Cost, std::greater<>> sums;
  for (const Grant* grant : held->second)
    sums[grant->until] = sum_within_range(sums[grant->until], grant->amount);
  for (const auto& [until, amount] : sums) {
    if (until <= wall) {
      credit.lapsed = {amount, until};
      break;
    }
    credit.parts.push_back({until, amount});
  }
  return credit;
}

bool GrantRegistry::is_in(const policy::Policy& policy, const Balance& balance) {
  const policy::Limit* limit = policy.find_limit(balance.second);
  return limit != nullptr && limit->id == balance.first;
}

void GrantRegistry::require_balances_in(const policy::Policy& next) const {
  for (const Balance& balance : balances_) {
    if (!is_in(*policy_, balance) || is_in(next, balance)) continue;
    throw std::invalid_argument{fmt::format(
        "credit was granted under the balance {}, and no one could spend it under another name, unit or key; "
        "leave the limit as it was or, to retire it, restart",
        balance.second)};
  }
}

void GrantRegistry::warn_if_stranded(const Balance& balance) const {
  if (is_in(*policy_, balance)) return;
  log::warning(
      "credit was granted under the balance {}, which this config lacks or gives another unit or key; it is "
      "kept, and counts again once the limit is as it was",
      balance.second);
}

void GrantRegistry::adopt(PolicyPointer next) {
  policy_ = std::move(next);
  for (const Balance& balance : balances_) warn_if_stranded(balance);
}

void GrantRegistry::add(const Grant& grant, ledger::RecordChange also,
                        ledger::Reply<ledger::ChangeResult> reply) {
  mirror_.change({{.kind = grant_kind,
                   .name = grant.id,
                   .value = grant.write(),
                   .expires = core::after(grant.until, lapsed_grant_lifetime),
                   .based_on = 0},
                  std::move(also)},
                 ledger::Durability::replicated, std::move(reply));
}

void GrantRegistry::sweep() {
  const core::Micros wall = engine::system_now().wall;
  while (!lapsing_.empty() && lapsing_.begin()->first <= wall) {
    policy_->credits.put(credit_of(lapsing_.begin()->second));
    lapsing_.erase(lapsing_.begin());
  }
}

}  // namespace penstock::admin
