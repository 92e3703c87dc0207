#pragma once

#include "server/admin/json.hpp"
#include "server/telemetry/refusal.hpp"

// Refusals as responses show them, and as nodes tell each other of them. For this folder's sources only.
namespace penstock::admin {

json::array json_refusals(const std::vector<telemetry::Refusal>& rows);

/// Keys are masked, so that no client's secret reaches the store.
json::value pack_refusals(const telemetry::Refusals& refusals);
/// Throws if `packed` is of another form.
telemetry::Refusals unpack_refusals(const json::value& packed, const std::string& node);

}  // namespace penstock::admin
