#pragma once

#include "limits/engine/usage.hpp"
#include "server/responses/text.hpp"

namespace penstock::responses {

/// Adds to a JSON object the members that only a call to a provider has, each after a comma. A call's record
/// and its line in the access log share them.
void write_call_fields(Text& out, const engine::Usage& usage);

}  // namespace penstock::responses
