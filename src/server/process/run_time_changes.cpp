#include "server/process/run_time_changes.hpp"

#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "limits/engine/system_clock.hpp"
#include "server/admin/tenant_registry.hpp"
#include "server/bans/records.hpp"
#include "server/process/shared_store.hpp"
#include "server/process/wait_for.hpp"
#include "store/redis/settings.hpp"
#include "store/sqlite/ledger.hpp"

namespace penstock::process {
namespace {

std::string load_from(net::Loop& loop, ledger::Ledger& ledger, std::vector<ledger::Record> copied,
                      const config::Config& config, bans::List& bans) {
  ledger::RecordMirror records{ledger, [] { return engine::system_now().wall; }};
  admin::TenantRegistry tenants{records, config.policy, [](const auto& /*extension*/) {}};
  bans::Records blocks{records, bans};
  records.preload(std::move(copied));
  return wait_for<ledger::Result<bool>>(loop, [&](auto reply) { records.refresh(reply); }).error;
}

}  // namespace

std::string load_run_time_changes(const config::Config& config, bans::List& bans) {
  net::Loop loop;
  try {
    if (config.store) {
      const auto store =
          open_shared_store(loop, std::make_shared<redis::Node>(redis::settings_of(*config.store)));
      return load_from(loop, store->ledger(), {}, config, bans);
    }
    // A server may have the folder, so it is left unopened, and its records are copied.
    engine::MemoryStore memory;
    store::sqlite::DataDir unopened{{.folder = config.data_dir}, memory};
    store::sqlite::Ledger empty{unopened, [](const auto& /*task*/) {}};
    return load_from(loop, empty, store::sqlite::read_records(config.data_dir), config, bans);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace penstock::process
