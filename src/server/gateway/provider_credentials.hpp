#pragma once

#include <string_view>

#include "io/http/message.hpp"
#include "policy/rules/policy.hpp"

namespace penstock::gateway {

/// Puts the operator's `key` in place of the client's credentials. For a provider it also removes the headers
/// that would choose another of that key's projects or workspaces.
void replace_key(http::RequestHead& head, const policy::Upstream& upstream, std::string_view key);

/// Removes a tenant's key, and the `token` that Penstock verified, from the headers and the query of a
/// request to a provider, even if the upstream has no key of its own to put there. Any other credential
/// stays, since it may be the client's for that provider.
void remove_tenant_credentials(http::RequestHead& head, const policy::Tenants& tenants,
                               std::string_view token);

/// For a metered call to Gemini: removes the options that could leave the usage out of the response, or
/// have it sent in a form that Penstock does not read.
void remove_google_response_options(http::RequestHead& head);

}  // namespace penstock::gateway
