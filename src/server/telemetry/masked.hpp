#pragma once

#include <string>
#include <string_view>

namespace penstock::telemetry {

/// Stands for what `masked` has cut.
inline constexpr std::string_view mask_mark = "…";

/// A key with whatever looks like a credential cut to its first four characters. A policy has already
/// hashed the values of facts named like credentials; this covers keys that clients send in checks.
std::string masked(std::string_view key);

}  // namespace penstock::telemetry
