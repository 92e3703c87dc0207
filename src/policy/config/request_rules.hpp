#pragma once

#include "policy/config/node.hpp"
#include "policy/rules/routes.hpp"
#include "policy/rules/upstream.hpp"

// The settings that shape a request on its way to an upstream.
namespace penstock::config {

/// An upstream's or a fallback's `headers`, after its `api` has been read.
policy::HeaderRules read_header_rules(const Node& node, const policy::Upstream& upstream);

/// A route's `max_body`, `buffer` and `timeout`.
void read_relay_settings(Fields& fields, policy::Route& route);

/// `otherwise` if none is given.
core::Micros read_timeout(const Node& node, core::Micros otherwise);

}  // namespace penstock::config
