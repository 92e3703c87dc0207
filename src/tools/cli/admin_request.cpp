#include "tools/cli/admin_request.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <utility>

#include "io/http/fetch.hpp"
#include "server/admin/audit.hpp"
#include "server/admin/blocks_api.hpp"
#include "server/admin/own_figures.hpp"
#include "server/admin/tenants_api.hpp"
#include "server/process/storage.hpp"
#include "server/process/wait_for.hpp"
#include "tools/cli/config_option.hpp"

namespace penstock::cli {
namespace {

using AdminRequest = admin::Client::Request;

/// Nothing was sent, so the request can safely be served from the store instead.
struct NoServer : std::runtime_error {
  using std::runtime_error::runtime_error;
};

admin::Response send_to_server(http::Url url, const std::string& token, const AdminRequest& request) {
  if (url.target.ends_with('/')) url.target.pop_back();
  url.target += request.target;
  http::RequestHead head{.method = request.method};
  if (!token.empty()) head.headers.add("Authorization", "Bearer " + token);
  http::FetchResult response =
      http::fetch(url, std::move(head), request.body, {.max_body = std::size_t{256} << 20});
  if (!response.failure) return {.status = response.head.status, .body = std::move(response.body)};
  const std::string cause =
      fmt::format("the admin listener at {}: {}", url.authority(), response.failure->message);
  if (response.failure->cause == http::Failure::Cause::unreachable) throw NoServer{cause};
  throw std::runtime_error{cause};
}

/// Serves the request in this process, from the store itself.
admin::Response serve_from_store(const config::Config& config, const AdminRequest& request) {
  // A server with neither a store nor an admin listener may never read its `data_dir`, so a block that was
  // written there would do nothing.
  if (!config.store && !config.listen.admin && request.target.starts_with("/v1/blocks")) {
    throw std::invalid_argument{
        "blocks need an admin listener; add one, as in listen: {admin: 127.0.0.1:9090}"};
  }
  log::configure(log::Level::warning, config.log.format);
  net::Loop loop;
  std::optional<process::Storage> storage;
  try {
    storage.emplace(config);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error{fmt::format(
        "no admin listener answered (see listen.admin, or --admin), and the store cannot be used: {}",
        error.what())};
  }
  const std::unique_ptr<process::WorkerStore> store = storage->open(loop);
  static bool has_warned = false;  // One command may make several requests.
  if (!config.store && request.method != "GET" && !std::exchange(has_warned, true)) {
    fmt::print(stderr,
               "No admin listener answered, so this takes effect when the server next starts or reloads.\n");
  }
  ledger::RecordMirror records{store->ledger(), [] { return engine::system_now().wall; }};
  admin::TenantRegistry registry{records, config.policy, [](const auto& /*extension*/) {}};
  bans::List list;
  bans::Records blocks{records, list};
  const auto audit = std::make_shared<admin::AuditList>(records, admin::host_name(),
                                                        [] { return engine::system_now().wall; });
  const admin::ApiRequest call{request.method, request.target, request.body};
  return process::wait_for<admin::Response>(loop, [&](const admin::Respond& reply) {
    const admin::AuditList::Recording audited = audit->recording(call, "command line", reply);
    const admin::Respond& respond = audited.respond;
    admin::respond_on_error(respond, [&] {
      if (call.is("GET", "/v1/audit")) return audit->serve(call, respond);
      if (admin::serve_blocks(blocks, config.policy, call, engine::system_now(), respond, audited.draft))
        return;
      if (admin::serve_tenants(registry, call, engine::system_now(), respond, audited.draft)) return;
      throw admin::ApiError{503, "This needs a running server with an admin listener."};
    });
  });
}

}  // namespace

admin::Response send_admin_request(const Arguments& arguments, const AdminRequest& request) {
  if (const std::optional<std::string> address = arguments.find("--admin")) {
    const auto url =
        http::Url::parse(address->find("://") == std::string::npos ? "http://" + *address : *address);
    if (!url) throw std::invalid_argument{"--admin: write a URL, such as http://127.0.0.1:9090"};
    const char* token = std::getenv("PENSTOCK_ADMIN_TOKEN");
    return send_to_server(*url, token != nullptr ? token : "", request);
  }
  const config::Config config = load_given_config(arguments);
  if (const auto& listener = config.listen.admin; listener && !listener->address.has_any_port()) {
    if (listener->network.tls)
      throw std::invalid_argument{"the admin listener has TLS; give --admin https://NAME:PORT"};
    try {
      const ip::ListenAddress& address = listener->address;
      const std::string url = (address.is_unix() ? "" : "http://") + address.to_string();
      return send_to_server(*http::Url::parse_upstream(url), listener->token, request);
    } catch (const NoServer&) {
      return serve_from_store(config, request);
    }
  }
  return serve_from_store(config, request);
}

Command admin_command(std::string name, std::string summary, std::vector<Option> options,
                      std::string (*action)(const admin::Client&, const Arguments&)) {
  options.push_back({"--config", "FILE", "The server's config (default penstock.yaml)"});
  options.push_back({"--admin", "URL", "Its admin listener, in place of a config; set PENSTOCK_ADMIN_TOKEN"});
  const auto run = [action](const Arguments& given) {
    const admin::Client client{
        [&](const AdminRequest& request) { return send_admin_request(given, request); }};
    print_output(action(client, given));
    return Exit::done;
  };
  return {std::move(name), std::move(summary), std::move(options), run};
}

}  // namespace penstock::cli
