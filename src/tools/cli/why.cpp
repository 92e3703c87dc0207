#include <stdexcept>

#include "tools/cli/admin_request.hpp"
#include "tools/cli/commands.hpp"

namespace penstock::cli {

Command why_command() {
  Command command = admin_command(
      "why", "Show what has refused a tenant, an address or a request, and what it has left",
      {{"TARGET", "", "tenant:NAME, team:NAME, an address, a network or a request id (default: everyone)"},
       {"--search", "TEXT", "Without a target: only the causes, limits and keys that have this text"}},
      [](const admin::Client& client, const Arguments& given) {
        if (!given.has("TARGET")) return client.list_refusals(given.find("--search"));
        if (given.has("--search")) throw std::invalid_argument{"give a target or --search, but not both"};
        return client.why(given.at("TARGET"));
      });
  command.examples =
      "Examples:\n"
      "  penstock why tenant:acme\n"
      "  penstock why 203.0.113.7\n"
      "  penstock why 5f0c2a9e41d7b3860a1c44e2";
  return command;
}

Command audit_command() {
  return admin_command("audit", "List the changes made through the admin API, the newest first",
                       {{"TARGET", "", "Only those to this, such as tenant:NAME"},
                        {"--limit", "N", "How many (default 20)"},
                        {"--after", "NEXT", "Go on from where an earlier list ended"}},
                       [](const admin::Client& client, const Arguments& given) {
                         return client.audit(given.find("TARGET"), given.find("--limit"),
                                             given.find("--after"));
                       });
}

}  // namespace penstock::cli
