#include "server/admin/billing_days.hpp"

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/log/log.hpp"

namespace penstock::admin {
namespace {

/// By then the window of the change has ended, and so have the two that an excess or a hold can reach.
constexpr std::chrono::days billing_change_lifetime{100};
constexpr std::size_t max_billing_changes = 100;

void add_earlier_day(unsigned day, core::Micros now, TenantRecord& record) {
  std::erase_if(record.earlier_billing_days, [now](const core::BillingDays::Earlier& earlier) {
    return now - earlier.changed_at > billing_change_lifetime;
  });
  if (record.earlier_billing_days.size() >= max_billing_changes)
    throw ApiError{409, "This tenant's billing day has been changed too often in the last 100 days."};
  record.earlier_billing_days.push_back({day, now});
}

}  // namespace

void note_billing_change(const policy::Tenant& tenant, core::Micros now, TenantRecord& record) {
  add_earlier_day(tenant.billing_day(), now, record);
}

void note_billing_changes(const std::map<std::string, unsigned>& changed, core::Micros now,
                          TenantRegistry& registry) {
  for (const auto& each : changed) {
    const Respond warn = [name = each.first](const Response& failure) {
      log::warning(
          "the new billing day of {} applies at once, since the change could not be stored (status {})", name,
          failure.status);
    };
    const auto edit = [day = each.second, now](std::optional<TenantRecord>& record) {
      add_earlier_day(day, now, record ? *record : record.emplace());
    };
    respond_on_error(warn, [&] {
      registry.change({TenantRegistry::Kind::tenant, each.first}, edit, warn, [](auto /*replicated*/) {});
    });
  }
}

}  // namespace penstock::admin
