#pragma once

#include <optional>
#include <span>
#include <string>

#include "limits/ledger/ledger.hpp"
#include "server/admin/page.hpp"

// Reads what a report is to cover, from a URL's parameters or a command's options. All of these throw
// std::invalid_argument.
namespace penstock::admin {

/// With no dates it is the month of `today`.
ledger::UsageQuery read_usage_query(const ListOptions& option, std::chrono::sys_days today);
/// With no dates it is every call that is kept. It leaves `limit` to the caller.
ledger::CallQuery read_call_query(const ListOptions& option, std::chrono::sys_days today);

/// A page is read with one call to spare, which shows that there are more. If `calls` has it, this drops it,
/// moves `query` on to the next page, and returns what to give as `after` for that.
std::optional<std::string> end_page(ledger::CallQuery& query, std::vector<ledger::CallRecord>& calls);

/// Refuses a report that is too large, or is grouped by a name that is neither one of the config's `tags` nor
/// a tag of any of its calls.
void check_report(const ledger::UsageQuery& query, const ledger::UsageReport& report,
                  std::span<const std::string> tags);

}  // namespace penstock::admin
