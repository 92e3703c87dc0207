#include <fmt/format.h>

#include "base/text/escape.hpp"
#include "base/text/plural.hpp"
#include "policy/config/config.hpp"
#include "policy/rules/descriptors.hpp"
#include "server/admin/tenant_registry.hpp"
#include "store/sqlite/data_dir.hpp"
#include "tools/cli/commands.hpp"

namespace penstock::cli {
namespace {

using text::counted;

std::size_t limit_count(const policy::Policy& policy) {
  std::size_t count = policy.limits.size();
  for (const auto& [domain, tree] : policy.domains->trees) count += tree.limit_count();
  return count;
}

/// A shared store is never contacted, since a config is often checked far from it.
bool run_time_changes_fit(const config::Config& config) {
  if (config.store) return true;
  std::vector<ledger::Record> records;
  try {
    records = store::sqlite::read_records(config.data_dir);
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "warning: changes made at run time were not checked: {}\n",
               text::printable(error.what()));
  }
  const auto misfits = admin::TenantRegistry::misfits(records, config.policy);
  for (const auto& [account, cause] : misfits) {
    fmt::print(stderr, "{} {} was changed at run time and does not fit this config; change it first: {}\n",
               admin::name_of(account.first), text::printable(account.second), text::printable(cause));
  }
  return misfits.empty();
}

Exit validate_file(const Arguments& arguments) {
  const auto config = config::load(arguments.at("FILE"));
  for (const auto& warning : config.warnings) fmt::print(stderr, "warning: {}\n", warning.to_string());
  if (!run_time_changes_fit(config)) return Exit::failed;

  const policy::Policy& policy = *config.policy;
  fmt::print("{} is valid: {}, {}, {}, {}\n", text::printable(config.file.string()),
             counted(limit_count(policy), "limit"), counted(policy.plans.size(), "plan"),
             counted(policy.tenants.all().size(), "tenant"), counted(policy.routes.all().size(), "route"));
  return Exit::done;
}

}  // namespace

Command validate_command() {
  return {
      .name = "validate",
      .summary = "Check a config: file, line, cause and remedy for each error",
      .options = {{.name = "FILE", .help = "The config", .required = true}},
      .run = validate_file,
  };
}

}  // namespace penstock::cli
