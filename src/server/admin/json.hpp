#pragma once

#include <boost/json.hpp>

#include "base/calendar/dates.hpp"
#include "base/text/escape.hpp"
#include "limits/core/spelling.hpp"
#include "limits/engine/limit.hpp"
#include "server/admin/api_request.hpp"

// For this folder's sources only, since Boost.JSON is slow to compile.
namespace penstock::admin {

namespace json = boost::json;

/// One row of a table.
using Cells = std::vector<std::string>;

/// Untrusted bytes as a JSON string, which must be UTF-8.
inline json::value json_text(std::string_view bytes) {
  return json::string{text::printable(bytes)};
}

inline json::value json_text_or_null(std::string_view text) {
  return text.empty() ? json::value{} : json_text(text);
}

/// Dollars are exact decimal strings.
inline json::value json_dollars(core::Money amount) {
  return json::string{core::format_dollars(amount)};
}

inline json::value json_amount(const engine::Limit& limit, core::Cost amount) {
  return limit.unit == engine::Unit::usd ? json_dollars(core::as_money(amount)) : json::value(amount.count());
}

/// A limit's settings.
inline json::object json_limit(const engine::Limit& limit) {
  json::object shown{{"limit", limit.name},
                     {"algorithm", core::name_of(limit.rule.algorithm)},
                     {"unit", engine::name_of(limit.unit)},
                     {"capacity", json_amount(limit, limit.rule.capacity)},
                     {"shadow", limit.shadow}};
  if (core::has_rate(limit.rule.algorithm)) {
    shown["rate"] = core::format_rate(limit.rule.rate, engine::scale_of(limit.unit));
  }
  return shown;
}

inline Response json_response(const json::object& body, int status = 200) {
  return {.status = status, .body = json::serialize(body) + '\n'};
}

/// Requests, tokens and dollars.
inline json::object json_usage(const ledger::Figures& usage) {
  return {{"requests", usage.requests},
          {"input_tokens", usage.input_tokens},
          {"cached_input_tokens", usage.cached_input_tokens},
          {"cache_write_tokens", usage.cache_write_tokens},
          {"output_tokens", usage.output_tokens},
          {"usd", json_dollars(usage.usd)}};
}

}  // namespace penstock::admin
