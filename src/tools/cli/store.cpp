#include <fmt/format.h>

#include <thread>

#include "server/process/shared_store.hpp"
#include "server/process/store_import.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/config_option.hpp"

namespace penstock::cli {
namespace {

Exit accept_loss_of_data(const Arguments& arguments) {
  const config::Config config = load_given_config(arguments);
  if (!config.store) throw std::invalid_argument{"this config has no `store`, so nothing puts data back"};
  process::accept_store_loss(*config.store);
  // Every node reads the store several times a second, and must have heard before the data goes.
  std::this_thread::sleep_for(std::chrono::seconds{1});
  fmt::print("The nodes will not undo the store's next loss of data, if it comes within {} minutes.\n",
             redis::acceptance_lasts.count());
  return Exit::done;
}

Exit import_into_store(const Arguments& arguments) {
  const config::Config config = load_given_config(arguments);
  if (!config.store) throw std::invalid_argument{"this config has no `store` to import into"};
  const std::filesystem::path folder =
      arguments.has("--data-dir") ? std::filesystem::path{arguments.at("--data-dir")} : config.data_dir;
  const process::Imported imported = process::import_data_dir(folder, *config.store);
  fmt::print("Imported. Run-time records: {}. Levels of limits: {}. Rows of usage: {}.\n", imported.records,
             imported.levels, imported.usage_rows);
  return Exit::done;
}

}  // namespace

Command store_command() {
  return {
      .name = "store",
      .summary = "Move data into a shared store, or tell the nodes of a change to it",
      .subcommands =
          {{
               .name = "accept",
               .summary =
                   "Run it before you restore or empty the store, or the nodes put back what they know",
               .options = {{"--config", "FILE", "A node's config (default penstock.yaml)"}},
               .run = accept_loss_of_data,
           },
           {
               .name = "import",
               .summary =
                   "Copy a stopped node's tenants, keys, budgets and usage from its data_dir to the store",
               .options = {{"--config", "FILE", "A config that names the store (default penstock.yaml)"},
                           {"--data-dir", "DIR", "The folder to copy (default the config's data_dir)"}},
               .run = import_into_store,
           }},
      .examples = "Examples:\n  penstock store import\n  penstock store accept --config penstock.yaml",
  };
}

}  // namespace penstock::cli
