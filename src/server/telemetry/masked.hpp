#pragma once

#include <string>
#include <string_view>

namespace penstock::telemetry {

/// Stands for what `masked` has cut.
inline constexpr std::string_view mask_mark = "…";

/// A key with whatever looks like a credential cut to its first four characters. A policy has already
/// hashed the values of facts named like credentials; this covers keys that clients send in checks.
std::string masked(std::string_view key);

/// A key as it is shown: masked, unless it is of an account and has no part that a client chose.
std::string shown_key(std::string_view key, bool is_account);

}  // namespace penstock::telemetry
