#pragma once

#include <optional>
#include <string>

#include "limits/ledger/record_mirror.hpp"

// When a store goes back in time, a node that had not seen a lost change may change the same tenant or team.
// So each record says when each of its settings last changed, and two versions are merged setting by setting.
namespace penstock::admin {

/// A revocation is a record of its own, named by the key's id and holding its tenant's name. A merge can
/// bring back a tenant's earlier list of keys, but it cannot undo this.
inline constexpr const char* revoked_key_kind = "revoked_key";

/// `text`, from `TenantRecord::write`, with the times of its settings. It replaces `before`, which may be
/// null.
std::string with_change_times(const std::string& text, const ledger::Record* before, core::Micros now);

/// What adds the keys, the later settings or the deletion in `lost` to the version that has replaced it. None
/// if that lacks nothing, or is no tenant or team.
std::optional<ledger::RecordChange> change_that_restores(const ledger::Record& lost,
                                                         const ledger::RecordMirror& mirror);

}  // namespace penstock::admin
