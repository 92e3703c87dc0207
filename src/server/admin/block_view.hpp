#pragma once

#include <span>

#include "server/admin/json.hpp"
#include "server/bans/list.hpp"

// Bans and blocks as responses show them. For this folder's sources only.
namespace penstock::admin {

json::object json_block(bans::Kind kind, const bans::Entry& entry);
/// At most `most` of those in force that apply to any of the targets, or lie within one. Blocks come first.
json::array json_blocks_of(bans::List& list, std::span<const bans::Target> targets, std::size_t most,
                           core::Micros now);

bool covers(const bans::Target& outer, const bans::Target& inner);

}  // namespace penstock::admin
