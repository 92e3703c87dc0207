#include <stdexcept>

#include "base/text/ascii.hpp"
#include "io/http/proxy.hpp"
#include "io/http/url.hpp"
#include "io/net/tls.hpp"
#include "llm/api.hpp"
#include "policy/config/request_rules.hpp"
#include "policy/config/sections.hpp"

namespace penstock::config {
namespace {

void read_socket_url(const Node& node, std::string_view written, policy::Upstream& upstream) {
  const auto url = http::Url::parse_upstream(written);
  if (!url) {
    return node.fail("this is not the absolute path of a socket, in 107 bytes or fewer",
                     "write it like unix:/run/app.sock");
  }
  upstream.url = written;
  upstream.tls = false;
  upstream.host = url->host;
  upstream.port = url->port;
  upstream.base_path.clear();
  upstream.socket = url->socket;
}

/// Whether the upstream looks like the operator's own service. A third party's server accepts only its own
/// name in `Host`, so it is not sent the client's.
bool is_own_service(const policy::Upstream& upstream) {
  return !upstream.tls && !upstream.is_provider() && !upstream.has_key();
}

policy::Upstream read_upstream(const Entry& entry, const llm::PriceList& prices) {
  policy::Upstream upstream{.name = std::string{entry.name}};
  if (entry.value && !entry.value.is_map()) {
    read_base_url(entry.value, upstream);
    upstream.preserve_host = is_own_service(upstream);
    return upstream;
  }
  Fields fields{entry.value};
  read_servers(fields.required("url"), upstream);
  upstream.api = fields["api"].choice<Api>(llm::api_names);
  upstream.provider = read_price_provider(fields["provider"], upstream, prices);
  read_upstream_key(fields, upstream);
  upstream.isolates_tenants = fields["isolate_tenants"].flag().value_or(true);
  if (fields["isolate_tenants"] && !upstream.is_provider())
    fields["isolate_tenants"].fail("this is about what an LLM provider stores", "give an api, or remove it");
  upstream.ca_file = read_ca_file(fields["ca_file"]);
  if (fields["ca_file"] && !upstream.url.empty() && !upstream.tls) {
    fields["ca_file"].fail("an http upstream has no certificate to check", "use https, or remove ca_file");
  }
  upstream.preserve_host = fields["preserve_host"].flag().value_or(is_own_service(upstream));
  upstream.headers = read_header_rules(fields["headers"], upstream);
  if (upstream.is_provider()) upstream.timeout = std::chrono::minutes{10};
  upstream.connect_timeout = read_timeout(fields["connect_timeout"], upstream.connect_timeout);
  upstream.timeout = read_timeout(fields["timeout"], upstream.timeout);
  read_pacing(fields, upstream);
  return upstream;
}

}  // namespace

std::string read_url(const Node& node, policy::Upstream& upstream) {
  const auto written = node.text();
  if (!written) return {};
  const auto url = http::Url::parse(text::trim(*written));
  if (!url) {
    node.fail("this is not an http or https URL", "write it like http://127.0.0.1:3000");
    return {};
  }
  if (!url->credentials.empty())
    node.fail("a password in a URL would reach logs", "remove it; an upstream takes api_key");
  try {
    http::proxy_from_environment(*url);
  } catch (const std::invalid_argument& error) {
    node.fail(error.what(), "set it like http://proxy:3128, or name this host in NO_PROXY");
  }
  upstream.url = text::trim(*written);
  upstream.tls = url->tls;
  upstream.host = url->host;
  upstream.port = url->port;
  return url->target;
}

void read_base_url(const Node& node, policy::Upstream& upstream) {
  const auto written = node.text();
  if (!written) return;
  if (text::trim(*written).starts_with("unix:")) return read_socket_url(node, text::trim(*written), upstream);
  if (written->find("://unix:/") != std::string::npos)
    return node.fail("this is how nginx names a Unix socket", "write it like unix:/run/app.sock");
  upstream.socket.clear();
  upstream.base_path = read_url(node, upstream);
  if (upstream.base_path.find('?') != std::string::npos)
    node.fail("an upstream's URL has no query", "remove it");
  upstream.base_path.erase(upstream.base_path.find_last_not_of('/') + 1);
}

std::string read_ca_file(const Node& node) {
  std::string file = node.file().value_or("").string();
  try {
    if (!file.empty()) const net::TlsClient trial{{.ca_file = file}};
  } catch (const std::runtime_error& error) {
    node.fail(error.what(), "give a file of PEM certificates");
  }
  return file;
}

void read_upstreams(const Node& node, const llm::PriceList& prices, policy::Policy& policy) {
  for (const Entry& entry : node.entries()) {
    check_name(entry);
    policy.upstreams.push_back(read_upstream(entry, prices));
  }
  link_fallbacks(node, policy);
}

}  // namespace penstock::config
