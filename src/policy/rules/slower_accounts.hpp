#pragma once

#include "limits/engine/expiry_extension.hpp"
#include "policy/rules/policy.hpp"
#include "policy/rules/selection.hpp"

// Each adds to `extension` what a change calls for, as `expiry_extension_between` does for a config's limits.
namespace penstock::policy {

/// What sets the sizes of one caller's limits under one policy.
struct CallerSizes {
  const core::Rule& size_of(const Limit& limit) const;

  const Policy& policy;
  Levels levels{};
};

/// For each limit that refills more slowly at the second size than at the first.
void note_slower_sizes(const CallerSizes& before, const CallerSizes& after,
                       engine::ExpiryExtension& extension);

/// `before` is null for a new tenant.
void note_tenant_change(const Policy& policy, const Tenant* before, const Tenant& after,
                        engine::ExpiryExtension& extension);
/// Either team may be null.
void note_team_change(const Policy& policy, const Team* before, const Team* after,
                      engine::ExpiryExtension& extension);
// For a reload: one tenant with its keys, or one team, under the two policies. Either may lack it.
void note_reloaded_tenant(const Policy& before, const Policy& after, std::string_view name,
                          engine::ExpiryExtension& extension);
void note_reloaded_team(const Policy& before, const Policy& after, std::string_view name,
                        engine::ExpiryExtension& extension);

}  // namespace penstock::policy
