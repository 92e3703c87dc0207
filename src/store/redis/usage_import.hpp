#pragma once

#include <span>
#include <string>

#include "limits/ledger/usage.hpp"
#include "store/redis/link.hpp"

namespace penstock::redis {

/// Adds rows of usage that were summed elsewhere. The store remembers what each `source` gave, and takes only
/// what a row has gained since, so this can be repeated.
void import_usage(Link& link, const std::string& source, std::span<const ledger::UsageRow> rows,
                  resp::OnReply on_reply);

}  // namespace penstock::redis
