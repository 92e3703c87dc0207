#pragma once

#include "store/redis/link.hpp"

namespace penstock::redis {

/// Reads the key's level into the node's `LevelMemory`, if its limit is durable. Call it after sending
/// anything but a decision that changes a level, or a rollback would undo that. With `was_lowered`, the key
/// was reset or refunded on purpose, and no node may put its earlier level back.
void read_level(Link& link, const KeyOperation& key, bool was_lowered = false);

}  // namespace penstock::redis
