#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "limits/engine/memory_store.hpp"
#include "store/handover/request_codec.hpp"

// The decision service's holds, from a stop to the next start. Each is settled at the stop as if it had
// expired, so the counts are right whatever happens next. The next process can then correct its cost.
namespace penstock::upgrade {

/// Which keys a process has taken over from the last.
enum class KeptCounts { durable, all };

std::string write_saved_holds(std::span<const store::handover::Hold> holds, core::Instant now);

/// Those that have time left. Each takes its slots in `memory` again, and settles by the difference from what
/// it held. Throws std::runtime_error if the bytes are of another format.
std::vector<store::handover::Hold> reopen_saved_holds(std::string_view bytes, engine::MemoryStore& memory,
                                                      KeptCounts kept, core::Instant now);

}  // namespace penstock::upgrade
