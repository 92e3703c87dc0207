#include "server/gateway/header_rules.hpp"

#include <algorithm>

#include "base/text/ascii.hpp"

namespace penstock::gateway {

bool is_header_name(std::string_view name, std::string_view lower_case) {
  return std::ranges::equal(name, lower_case, [](char given, char known) {
    return (given == '_' ? '-' : text::to_lower(given)) == known;
  });
}

void remove_ruled_headers(const policy::HeaderRules& rules, http::Headers& headers) {
  if (rules.removed.empty()) return;
  headers.remove_if([&](http::Header header) {
    return std::ranges::any_of(rules.removed,
                               [&](std::string_view name) { return is_header_name(header.name, name); });
  });
}

void set_ruled_headers(const policy::HeaderRules& rules, http::RequestHead& head) {
  if (!rules.host.empty()) head.authority = rules.host;
  for (const auto& [name, value] : rules.set) head.headers.set(name, value);
}

}  // namespace penstock::gateway
