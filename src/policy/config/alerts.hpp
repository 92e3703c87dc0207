#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "policy/config/node.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::config {

/// Where alerts are posted, and for which limits. Never log `webhook` or `signing_key`.
struct Alerts {
  std::string webhook;
  std::string signing_key;  ///< The secret's bytes. Empty if alerts are not signed.
  std::string ca_file;
  /// Percentages, the lowest first.
  std::map<engine::AllowanceId, std::vector<int>> thresholds;
};

/// Reads the `alerts` section, and the `alerts` of each of `limits`. Null without the section.
std::shared_ptr<const Alerts> read_alerts(const Node& section, const Node& limits,
                                          const policy::Policy& policy);

}  // namespace penstock::config
