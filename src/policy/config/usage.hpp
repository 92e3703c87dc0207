#pragma once

#include "policy/config/node.hpp"
#include "policy/rules/usage_tags.hpp"

namespace penstock::config {

policy::UsageSettings read_usage(const Node& node);

}  // namespace penstock::config
