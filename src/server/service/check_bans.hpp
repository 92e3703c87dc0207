#pragma once

#include <optional>
#include <span>

#include "server/responses/text.hpp"
#include "server/service/context.hpp"

// Bans and blocks for checks. A check has no request behind it, so they go by its charges' keys: those that
// are one address or one tenant. Every charge's limit must be a `policy::Limit`.
namespace penstock::service {

/// The ban or block of one of the keys, if there is any. The check must then be refused with no charge.
/// A key that is a network stands for the one of `clients` that is in it, since a block may be narrower.
std::optional<bans::Refusal> find_barred_key(ServiceContext& context, std::span<const engine::Charge> charges,
                                             std::span<const ip::Address> clients);

/// Bans the keys that have earned it by this verdict.
void ban_spent_keys(ServiceContext& context, const engine::Verdict& verdict);

/// The members of a decision that `find_barred_key` refused.
void write_barred_members(responses::Text& out, const bans::Refusal& refusal);

}  // namespace penstock::service
