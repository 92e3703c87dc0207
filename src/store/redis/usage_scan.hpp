#pragma once

#include "limits/ledger/ledger.hpp"
#include "store/redis/link.hpp"

namespace penstock::redis {

/// Sums the rows of the days asked for, and any that are still in format 1, as they arrive.
/// `orphans` are the rows of the orphaned holds.
void scan_usage(Link& link, ledger::UsageQuery query, std::vector<ledger::UsageRow> orphans,
                ledger::Reply<ledger::UsageReport> reply);

}  // namespace penstock::redis
