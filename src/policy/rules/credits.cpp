#include "policy/rules/credits.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "policy/rules/name_map.hpp"

namespace penstock::policy {
namespace {

std::uint64_t credit_hash(engine::AllowanceId allowance, std::string_view key) {
  return NameHash{}(key) ^ static_cast<std::uint64_t>(allowance);
}

auto is_credit_of(engine::AllowanceId allowance, std::string_view key) {
  return
      [allowance, key](const Credit& credit) { return credit.allowance == allowance && credit.key == key; };
}

/// A team's window, or an address's, is shared with others who may have other billing days.
bool is_tenants_own_month(const Limit& limit) {
  using Kind = Fact::Kind;
  return limit.rule.rate.span == core::CalendarSpan::month &&
         (limit.is_keyed_by(Kind::tenant) || limit.is_keyed_by(Kind::caller) ||
          limit.is_keyed_by(Kind::api_key) || limit.is_keyed_by(Kind::user));
}

}  // namespace

const Limit& Credits::Reader::limit_for(const Limit& limit, std::string_view key,
                                        const BillingPointer& billing) {
  const Limit& plain = billing && is_tenants_own_month(limit)
                           ? variant({&limit, billing.get(), core::Cost{}, core::never, nullptr, {}}, billing)
                           : limit;
  if (!credits_.has_any_.load(std::memory_order_acquire)) return plain;
  const Credit* credit = index_.find(credit_hash(limit.id, key), is_credit_of(limit.id, key));
  if (credit == nullptr) return plain;

  const Limit* next = nullptr;
  core::Cost sum;
  core::Micros until = core::never;
  for (const Credit::Part& part : credit->parts) {
    if (part.until != core::never)
      next = &variant({&plain, nullptr, sum, until, next, {part.amount, part.until}});
    sum = std::clamp(sum + part.amount, core::Cost{-core::max_amount}, core::Cost{core::max_amount});
    until = part.until;
  }
  return variant({&plain, nullptr, sum, until, next, credit->lapsed});
}

const Limit& Credits::Reader::variant(const Variant& wanted, const BillingPointer& billing) {
  const Limit*& known = known_[wanted];
  if (known != nullptr) return *known;

  const auto& [plain, days, granted, until, next, lapsed] = wanted;
  const std::lock_guard lock{credits_.variants_mutex_};
  const auto [place, is_new] = credits_.variants_.try_emplace(wanted, *plain);
  Limit& made = place->second;
  if (is_new) {
    if (days != nullptr) made.rule.billing = billing;
    made.rule.capacity = std::clamp(made.rule.capacity + granted, core::Cost{}, core::Cost{core::max_amount});
    made.rule.lapsed_grant = lapsed;
    made.lapses_at = until;
    made.after_lapse = next;
  }
  known = &made;
  return made;
}

void Credits::put(Credit credit) {
  const auto made = std::make_shared<const Credit>(std::move(credit));
  const bool is_empty = made->parts.empty() && made->lapsed.amount == core::Cost{};
  index_.set(credit_hash(made->allowance, made->key), is_credit_of(made->allowance, made->key),
             is_empty ? nullptr : made);
  if (!is_empty) has_any_.store(true, std::memory_order_release);
}

void Credits::copy_from(const Credits& other) {
  index_.copy_from(other.index_);
  has_any_ = other.has_any_.load();
}

std::shared_ptr<const core::BillingDays> make_billing_days(core::BillingDays days) {
  if (!days.earlier.empty()) return std::make_shared<const core::BillingDays>(std::move(days));
  // Tenants with the same day share one of these, and so share their limits.
  static const auto unchanged = [] {
    std::array<std::shared_ptr<const core::BillingDays>, core::last_billing_day + 1> each;
    for (unsigned day = 2; day < each.size(); ++day)
      each.at(day) = std::make_shared<const core::BillingDays>(core::BillingDays{.day = day});
    return each;
  }();
  return unchanged.at(days.day);
}

}  // namespace penstock::policy
