#pragma once

#include "server/admin/allowance_reader.hpp"
#include "server/admin/json.hpp"

// Allowances as every response shows them. For this folder's sources only.
namespace penstock::admin {

/// `limits`, and `unknown` for those that could not be read.
json::object json_allowances(const Readings& readings);

/// `notes` for figures that were read while the store had this health.
json::array json_store_notes(const ledger::Health& health);

}  // namespace penstock::admin
