#pragma once

#include <vector>

#include "limits/ledger/ledger.hpp"
#include "store/redis/link.hpp"

namespace penstock::redis {

/// Gives `picker` the records of finished calls, the latest first, for as long as they could be on its page.
void scan_calls(Link& link, ledger::CallPicker picker, ledger::Reply<std::vector<ledger::CallRecord>> reply);

}  // namespace penstock::redis
