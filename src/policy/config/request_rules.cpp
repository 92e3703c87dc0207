#include "policy/config/request_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <stdexcept>
#include <utility>

#include "base/text/ascii.hpp"
#include "io/http/url.hpp"

namespace penstock::config {
namespace {

constexpr std::size_t max_header_rules = 64;
constexpr std::size_t max_set_value_bytes = 8 << 10;

/// These say where a message ends, how its body is coded, or what becomes of the connection.
constexpr std::array<std::string_view, 10> framing_headers{
    "connection", "content-encoding", "content-length",    "expect", "keep-alive", "proxy-connection",
    "te",         "trailer",          "transfer-encoding", "upgrade"};

bool is_field_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'+-.^_`|~";
  return !name.empty() && name.find_first_not_of(allowed) == std::string_view::npos;
}

/// Checks a header's name and adds it to `rules.removed`.
void add_rule_name(const Node& place, std::string_view written, const policy::Upstream& upstream,
                   policy::HeaderRules& rules) {
  std::string name = text::to_lower(written);
  std::ranges::replace(name, '_', '-');
  if (!is_field_name(name)) {
    place.fail("this is not a header's name", "write one whole name, like X-Env");
  } else if (std::ranges::find(framing_headers, name) != framing_headers.end()) {
    place.fail(fmt::format("a rule for {} would break the request's framing", name), "remove it");
  } else if (name == "accept-encoding" && upstream.is_provider()) {
    place.fail("Penstock asks a provider for the codings that it can meter", "remove it");
  } else if (std::ranges::find(rules.removed, name) != rules.removed.end()) {
    place.fail(fmt::format("{} has two rules", name), "keep one; set replaces the client's header");
  }
  rules.removed.push_back(std::move(name));
}

void read_set_header(const Entry& entry, const policy::Upstream& upstream, policy::HeaderRules& rules) {
  add_rule_name(entry.value, entry.name, upstream, rules);
  if (!entry.value) return entry.value.fail("this header has no value", "give one, or list it under remove");
  const auto value = entry.value.secret();
  if (!value) return;
  if (value->size() > max_set_value_bytes) entry.value.fail("this value is too long", "give at most 8 KB");
  if (!text::equal_ignoring_case(entry.name, "host")) {
    rules.set.push_back({std::string{entry.name}, *value});
  } else if (value->find_first_of("/?#@") == std::string::npos && http::Url::parse("http://" + *value)) {
    rules.host = *value;
  } else {
    entry.value.fail("this is not a host", "write it like app.internal or app.internal:8000");
  }
}

/// `512`, `64KB`, `100 MiB`, or nginx's `100m`. Each unit is 1,024 of the one before it.
std::uint64_t parse_byte_size(std::string_view written) {
  const std::string lower = text::to_lower(text::trim(written));
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789"), lower.size());
  const auto count = text::to_number<std::uint32_t>(std::string_view{lower}.substr(0, digits));
  std::string_view unit = text::trim(std::string_view{lower}.substr(digits));
  std::size_t shift = 0;
  if (const auto step = std::string_view{"kmg"}.find(unit.empty() ? ' ' : unit.front());
      step != std::string_view::npos) {
    shift = 10 * (step + 1);
    unit.remove_prefix(unit.substr(1) == "ib" ? 2 : 1);
  }
  if (!count || (!unit.empty() && unit != "b"))
    throw std::invalid_argument("this is not a size; write a whole number, like 64KB, 100MB or 2GB");
  // In nginx zero means no bound, but it reads as no body. Guessing either could be wrong.
  if (*count == 0) throw std::invalid_argument("no body fits in zero bytes; for no bound, remove max_body");
  return std::uint64_t{*count} << shift;
}

}  // namespace

policy::HeaderRules read_header_rules(const Node& node, const policy::Upstream& upstream) {
  Fields fields{node};
  policy::HeaderRules rules;
  const auto set = fields["set"].entries();
  const auto removed = fields["remove"].items();
  if (set.size() + removed.size() > max_header_rules) {
    node.fail("there are too many rules", "give at most 64");
    return rules;
  }
  for (const Entry& entry : set) read_set_header(entry, upstream, rules);
  for (const Node& item : removed) {
    const auto name = item.text();
    if (!name) continue;
    add_rule_name(item, *name, upstream, rules);
    if (text::equal_ignoring_case(*name, "host"))
      item.fail("every request has a Host", "set it, or use preserve_host: false");
  }
  return rules;
}

void read_relay_settings(Fields& fields, policy::Route& route) {
  route.max_body = fields["max_body"].parse(parse_byte_size).value_or(route.max_body);
  route.buffer = fields["buffer"].flag();
  if (route.buffer.value_or(false) && route.max_body != policy::Route::any_size &&
      route.max_body > largest_buffered_body) {
    fields["max_body"].warn(fmt::format("with buffer, a body of unknown length may still be {}MB at most",
                                        largest_buffered_body >> 20),
                            "lower max_body, or have clients send Content-Length with longer bodies");
  }
  if (fields["timeout"]) route.timeout = read_timeout(fields["timeout"], std::chrono::seconds{1});
  for (const std::string_view name : {"max_body", "buffer", "timeout"}) {
    if (fields[name] && !fields["upstream"])
      fields[name].warn("only the gateway applies this, and the route has no upstream", "remove it");
  }
}

core::Micros read_timeout(const Node& node, core::Micros otherwise) {
  const auto timeout = node.duration().value_or(otherwise);
  if (timeout < std::chrono::milliseconds{1})
    node.fail("nothing could finish in that time", "give 1ms or more");
  return timeout;
}

}  // namespace penstock::config
