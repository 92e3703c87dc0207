#pragma once

#include <string_view>

#include "io/http/message.hpp"
#include "policy/rules/upstream.hpp"

namespace penstock::gateway {

/// Whether `name` is a spelling of `lower_case`. CGI, and the frameworks that follow it, read `_` as `-`.
bool is_header_name(std::string_view name, std::string_view lower_case);

/// Takes out every header or trailer that the rules remove or replace.
void remove_ruled_headers(const policy::HeaderRules& rules, http::Headers& headers);
void set_ruled_headers(const policy::HeaderRules& rules, http::RequestHead& head);

}  // namespace penstock::gateway
