#include "server/responses/identity_headers.hpp"

#include <string>

#include "server/responses/text.hpp"

namespace penstock::responses {
namespace {

void add_encoded_name(http::Headers& headers, std::string_view header, std::string_view name) {
  if (needs_no_escape(name) && !name.starts_with(' ') && !name.ends_with(' '))
    return headers.add_unchecked(header, name);
  std::string encoded = percent_encoded(name);
  if (encoded.ends_with(' ')) encoded.replace(encoded.size() - 1, 1, "%20");
  if (encoded.starts_with(' ')) encoded.replace(0, 1, "%20");
  headers.add_unchecked(header, encoded);
}

}  // namespace

void add_caller_headers(http::Headers& headers, const Caller& caller, IfEmpty if_empty) {
  const bool sends_all = if_empty == IfEmpty::send;
  if (sends_all || !caller.tenant.empty()) add_encoded_name(headers, "Penstock-Tenant", caller.tenant);
  if (sends_all || !caller.plan.empty()) add_encoded_name(headers, "Penstock-Plan", caller.plan);
  if (sends_all || !caller.team.empty()) add_encoded_name(headers, "Penstock-Team", caller.team);
}

void adopt_request_id(http::Exchange& exchange) {
  if (const auto id = exchange.request().headers.find("x-request-id")) exchange.adopt_id(*id);
}

}  // namespace penstock::responses
