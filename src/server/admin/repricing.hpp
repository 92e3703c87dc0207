#pragma once

#include <set>
#include <string>

#include "limits/ledger/usage.hpp"
#include "llm/prices.hpp"

namespace penstock::admin {

/// What the row's tokens cost at `prices`. Where that cannot be exact, it adds to `notes`.
core::Money reprice(const ledger::UsageRow& row, const llm::PriceList& prices, std::set<std::string>& notes);

}  // namespace penstock::admin
