#include "policy/config/alerts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/ascii.hpp"
#include "io/http/url.hpp"
#include "policy/config/sections.hpp"
#include "policy/identity/base64.hpp"

namespace penstock::config {
namespace {

constexpr std::size_t max_thresholds = 10;
constexpr std::size_t least_signing_key_bytes = 16;

std::string read_signing_key(const Node& node) {
  const auto secret = node.secret();
  if (!secret) return {};
  constexpr std::string_view prefix = "whsec_";
  const auto key =
      identity::decode_base64url(secret->substr(secret->starts_with(prefix) ? prefix.size() : 0));
  if (key && key->size() >= least_signing_key_bytes) return *key;
  node.fail(fmt::format("the secret must be {} or more bytes in base64", least_signing_key_bytes),
            "make one with: echo whsec_$(openssl rand -base64 32)");
  return {};
}

std::vector<int> read_thresholds(const Node& node) {
  std::vector<int> percentages;
  for (const Node& item : node.items()) {
    const std::string written = item.text().value_or("");
    const int percent =
        written.ends_with('%') ? text::to_number<int>(written.substr(0, written.size() - 1)).value_or(0) : 0;
    if (percent < 1 || percent > 100) {
      item.fail("a threshold is a whole percentage from 1% to 100%", "write it like [80%, 100%]");
    } else if (std::ranges::find(percentages, percent) != percentages.end()) {
      item.fail("this threshold is listed twice", "keep one");
    }
    percentages.push_back(percent);
  }
  if (percentages.size() > max_thresholds)
    node.fail(fmt::format("a limit has at most {} thresholds", max_thresholds));
  std::ranges::sort(percentages);
  return percentages;
}

void check_can_alert(const Node& node, const policy::Limit& limit) {
  const core::Algorithm algorithm = limit.rule.algorithm;
  if (algorithm == core::Algorithm::concurrency || algorithm == core::Algorithm::leaky_bucket) {
    node.fail(fmt::format("nothing is spent under {}, so it has no alerts", core::name_of(algorithm)),
              "watch its metrics instead");
  }
  if (limit.lease > core::Micros{})
    node.fail("quota that a node has leased would count as spent", "remove the alerts or the lease");
}

}  // namespace

std::shared_ptr<const Alerts> read_alerts(const Node& section, const Node& limits,
                                          const policy::Policy& policy) {
  Fields fields{section};
  const Node webhook = fields.required("webhook");
  Alerts alerts{.webhook = webhook.secret().value_or(""),
                .signing_key = read_signing_key(fields["secret"]),
                .ca_file = read_ca_file(fields["ca_file"])};
  if (!alerts.webhook.empty() && !http::Url::parse(alerts.webhook))
    webhook.fail("the webhook is not an http or https URL", "write it like https://example.com/alerts");

  for (const Entry& entry : limits.is_map() ? limits.entries() : std::vector<Entry>{}) {
    const policy::Limit* limit = policy.find_limit(entry.name);
    if (limit == nullptr || !entry.value.is_map()) continue;
    for (const auto& [field, node] : entry.value.entries()) {
      if (field != "alerts" || node.items().empty()) continue;
      check_can_alert(node, *limit);
      if (!section) node.fail("alerts have nowhere to go", "add alerts: {webhook: URL} at the top level");
      alerts.thresholds[limit->id] = read_thresholds(node);
    }
  }
  return section ? std::make_shared<const Alerts>(std::move(alerts)) : nullptr;
}

}  // namespace penstock::config
