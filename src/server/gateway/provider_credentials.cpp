#include "server/gateway/provider_credentials.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/text/ascii.hpp"
#include "llm/api.hpp"
#include "policy/rules/canonical.hpp"
#include "policy/rules/credentials.hpp"
#include "server/gateway/provider_request.hpp"

namespace penstock::gateway {
namespace {

constexpr std::array<std::string_view, 5> account_headers{"openai-organization", "openai-project",
                                                          "anthropic-workspace-id",
                                                          "anthropic-user-profile-id", "x-goog-user-project"};

/// Removes each query parameter for which `unwanted(name, value)` holds. Both are decoded, and the name is in
/// lower case, without the `$` that Google allows before it.
void remove_parameters(std::string& target, auto unwanted) {
  const auto mark = target.find('?');
  if (mark == std::string::npos) return;
  std::string kept = target.substr(0, mark);
  for (std::string_view query = std::string_view{target}.substr(mark + 1); !query.empty();) {
    const std::string_view parameter = text::take_until(query, '&');
    std::string_view written = parameter;
    std::string name;
    std::string value;
    policy::append_decoded(name, text::take_until(written, '='), true);
    policy::append_decoded(value, written, true);
    if (!unwanted(text::to_lower(name).substr(name.starts_with('$') ? 1 : 0), value))
      kept.append(kept.size() == mark ? "?" : "&").append(parameter);
  }
  target = std::move(kept);
}

llm::KeyHeader key_header_for(const http::RequestHead& head, const policy::Upstream& upstream,
                              std::string_view key) {
  // Google and Azure take an OAuth token only as OpenAI takes a key. So does Google's compatible endpoint,
  // any key.
  const bool as_openai = upstream.api == Api::gemini
                             ? key.starts_with("ya29.") || is_googles_compatible_path(head.target)
                             : upstream.api == Api::azure && key.starts_with("eyJ");
  return llm::key_header(as_openai ? Api::openai : upstream.api.value_or(Api::openai));
}

}  // namespace

void replace_key(http::RequestHead& head, const policy::Upstream& upstream, std::string_view key) {
  for (const std::string_view name : policy::credential_headers) head.headers.remove(name);
  if (upstream.is_provider()) {
    for (const std::string_view name : account_headers) head.headers.remove(name);
    remove_parameters(head.target, [](std::string_view name, std::string_view /*value*/) {
      return name == "key" || name == "access_token" || name == "userproject";
    });
  }
  // These get no key: anyone may send a CORS preflight, and the response to TRACE echoes the request.
  if (head.method == "OPTIONS" || head.method == "TRACE") return;
  const auto [name, prefix] = key_header_for(head, upstream, key);
  fmt::memory_buffer value;
  value.append(prefix);
  value.append(key);
  head.headers.add(name, {value.data(), value.size()});
}

void remove_tenant_credentials(http::RequestHead& head, const policy::Tenants& tenants,
                               std::string_view token) {
  const auto is_tenants = [&](std::string_view key) {
    return (!token.empty() && key == token) || tenants.find_by_key(policy::digest_of(key)) != nullptr;
  };
  head.headers.remove_if([&](http::Header field) {
    const auto is_field = [&](std::string_view name) { return text::equal_ignoring_case(field.name, name); };
    return std::ranges::any_of(policy::credential_headers, is_field) &&
           is_tenants(policy::bearer_token(field.value).value_or(field.value));
  });
  remove_parameters(head.target, [&](std::string_view name, std::string_view value) {
    return name == "key" && is_tenants(value);
  });
}

void remove_google_response_options(http::RequestHead& head) {
  head.headers.remove("x-goog-fieldmask");
  head.headers.remove("accept");
  remove_parameters(head.target, [](std::string_view name, std::string_view value) {
    const bool is_readable = name == "alt" && (value == "sse" || text::take_until(value, ';') == "json");
    return !is_readable && name != "key" && name != "access_token";
  });
}

}  // namespace penstock::gateway
