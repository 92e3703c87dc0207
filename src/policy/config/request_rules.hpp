#pragma once

#include <cstdint>

#include "policy/config/node.hpp"
#include "policy/rules/routes.hpp"
#include "policy/rules/upstream.hpp"

// The settings that shape a request on its way to an upstream.
namespace penstock::config {

/// The longest body that the gateway reads whole: the same as its `BodyBuffer::max_metered`.
inline constexpr std::uint64_t largest_buffered_body = std::uint64_t{64} << 20;

/// An upstream's or a fallback's `headers`, after its `api` has been read.
policy::HeaderRules read_header_rules(const Node& node, const policy::Upstream& upstream);

/// A route's `max_body`, `buffer` and `timeout`.
void read_relay_settings(Fields& fields, policy::Route& route);

/// `otherwise` if none is given.
core::Micros read_timeout(const Node& node, core::Micros otherwise);

}  // namespace penstock::config
