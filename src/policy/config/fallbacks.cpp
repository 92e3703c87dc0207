#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "llm/api.hpp"
#include "policy/config/files.hpp"
#include "policy/config/request_rules.hpp"
#include "policy/config/sections.hpp"

namespace penstock::config {
namespace {

constexpr std::size_t max_fallbacks = 63;

/// A field of a map that `Fields` has already checked.
std::optional<Node> field_of(const Node& map, std::string_view name) {
  if (!map.is_map()) return std::nullopt;
  for (const Entry& entry : map.entries()) {
    if (entry.name == name && entry.value) return entry.value;
  }
  return std::nullopt;
}

/// Returns whether the fallback has a key of its own.
bool read_fallback_fields(const Node& node, policy::Upstream& fallback) {
  Fields fields{node};
  if (fields["url"]) read_base_url(fields["url"], fallback);
  const bool has_key = read_upstream_key(fields, fallback);
  fallback.model = read_model_name(fields["model"], &fallback);
  if (fields["headers"]) fallback.headers = read_header_rules(fields["headers"], fallback);
  if (fields["upstream"] && (fields["url"] || has_key || fields["headers"])) {
    node.fail("another upstream brings its own url, key and headers", "give only upstream and model");
  } else if (!fields["upstream"] && !fields["url"] && !has_key && !fields["model"]) {
    node.fail("this fallback is the same as its upstream", "give a url, an api_key, an upstream or a model");
  }
  return has_key;
}

policy::Upstream read_fallback(const Node& node, const policy::Upstream& first) {
  policy::Upstream fallback = first;
  const bool has_key = node.is_map() && read_fallback_fields(node, fallback);
  if (!node.is_map()) read_base_url(node, fallback);
  const bool is_elsewhere = fallback.host != first.host || fallback.socket != first.socket;
  const bool sets_headers = !first.headers.set.empty() || !first.headers.host.empty();
  if (is_elsewhere && sets_headers && !field_of(node, "headers")) {
    node.fail("the headers that the upstream sets would go to another host",
              "give this fallback its own headers, even if they are the same");
  }
  if (!has_key && first.has_key() && is_elsewhere) {
    node.fail("the upstream's key would go to another host",
              "give this fallback an api_key, even if it is the same");
  }
  fallback.preserve_host = first.preserve_host && fallback.tls == first.tls;
  return fallback;
}

void link_fallback(const Node& link, const policy::Policy& policy, policy::Upstream& first,
                   policy::Upstream& fallback) {
  const auto name = link.text();
  if (!name) return;
  const auto other = std::ranges::find(policy.upstreams, *name, &policy::Upstream::name);
  if (other == policy.upstreams.end())
    return link.fail_unknown("upstream", *name, names_of(policy.upstreams));
  if (other->name == first.name && fallback.model.empty())
    return link.fail("this fallback is the same as its upstream", "name another, or give a model");
  const bool is_same_api =
      first.api && other->api ? llm::same_dialect(*first.api, *other->api) : first.api == other->api;
  if (!is_same_api) {
    return link.fail(
        fmt::format("{} and {} have different APIs, and Penstock does not translate", first.name, *name),
        "fall back to an upstream with the same api");
  }
  policy::Upstream linked = *other;
  linked.fallbacks.clear();
  linked.model = fallback.model;
  fallback = std::move(linked);
  first.pacing->one_quota |= fallback.has_key();
}

}  // namespace

bool read_upstream_key(Fields& fields, policy::Upstream& upstream) {
  const Node written = fields["api_key"];
  const Node file = fields["api_key_file"];
  if (!written && !file) return false;
  if (written && file) file.fail("the key is given twice", "remove api_key or api_key_file");
  upstream.api_key = written.secret().value_or("");
  upstream.key_file = nullptr;
  // Not `Node::file`, which would make `watch` reload the whole config at each renewal.
  if (const auto path = file.path()) {
    upstream.key_file = policy::KeyFile::shared_for(*path);
    try {
      upstream.key_file->renew(read_file(*path));
    } catch (const std::invalid_argument& error) {
      file.fail(fmt::format("cannot take a key from \"{}\": {}", file.text().value_or(""), error.what()),
                "a relative path starts at the config's folder");
    }
  }
  return true;
}

std::string read_model_name(const Node& node, const policy::Upstream* upstream) {
  constexpr std::size_t max_size = 256;
  const auto written = node.text();
  if (!written) return {};
  std::string name{text::trim(*written)};
  if (upstream == nullptr || !upstream->is_provider()) {
    node.fail("only a call to an LLM provider has a model to change", "use an upstream with an api");
  } else if (name.empty() || name.size() > max_size || name.find('*') != std::string::npos ||
             text::printable(name) != name) {
    node.fail("this is the one model that serves the call",
              "give its name; to match names, use when: {model: ...}");
  }
  return name;
}

void read_fallbacks(const Node& node, policy::Upstream& upstream) {
  std::vector<policy::Upstream> fallbacks;
  for (const Node& item : node.items()) fallbacks.push_back(read_fallback(item, upstream));
  if (fallbacks.size() > max_fallbacks) node.fail("there are too many", "give at most 63");
  upstream.fallbacks = std::move(fallbacks);
}

void link_fallbacks(const Node& upstreams, policy::Policy& policy) {
  auto upstream = policy.upstreams.begin();
  for (const Entry& entry : upstreams.entries()) {
    policy::Upstream& first = *upstream++;
    const auto list = field_of(entry.value, "fallback");
    if (!list) continue;
    auto fallback = first.fallbacks.begin();
    for (const Node& item : list->items()) {
      if (const auto link = field_of(item, "upstream")) link_fallback(*link, policy, first, *fallback);
      ++fallback;
    }
  }
}

}  // namespace penstock::config
