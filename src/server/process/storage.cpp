#include "server/process/storage.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <csignal>
#include <stdexcept>
#include <utility>

#include "base/log/log.hpp"
#include "base/text/plural.hpp"
#include "limits/engine/system_clock.hpp"
#include "policy/rules/slower_limits.hpp"
#include "server/process/shared_store.hpp"
#include "store/local/local_store.hpp"
#include "store/sqlite/contents.hpp"
#include "store/sqlite/ledger.hpp"

namespace penstock::process {
namespace {

namespace sqlite = store::sqlite;

class LocalWorkerStore final : public WorkerStore {
 public:
  LocalWorkerStore(sqlite::DataDir& data, net::Loop& loop)
      : data_(data),
        turn_end_(loop,
                  [this] {
                    needs_flush_ = false;
                    store_.flush();
                  }),
        store_(data,
               [this] {
                 needs_flush_ = true;
                 turn_end_.schedule();
               }),
        ledger_(data, [&loop](net::Task task) { loop.post(std::move(task)); }) {}

  engine::Store& store() override { return store_; }
  ledger::Ledger& ledger() override { return ledger_; }
  void extend_expiries(const engine::DurationsByAllowance& spans) override {
    if (sqlite::DatabaseWriter* writer = data_.writer()) writer->extend_expiry(spans);
  }
  void flush() override {
    // A request that completes may start another.
    while (std::exchange(needs_flush_, false)) store_.flush();
  }
  void forward_to(engine::Store& successor) override { store_.forward_to(successor); }

 private:
  sqlite::DataDir& data_;
  bool needs_flush_ = false;
  net::Deferred turn_end_;
  store::local::LocalStore store_;
  sqlite::Ledger ledger_;
};

bool has_durable_size(const std::vector<policy::AssignedLimit>& limits) {
  return std::ranges::any_of(limits, [](const policy::AssignedLimit& limit) {
    return limit.resized && engine::is_durable(*limit.resized);
  });
}

bool writes_to_disk(const policy::Policy& policy) {
  return std::ranges::any_of(policy.limits, engine::is_durable) ||
         std::ranges::any_of(policy.limits, [](const policy::Limit& limit) { return !limit.ban.empty(); }) ||
         std::ranges::any_of(policy.upstreams, &policy::Upstream::is_provider) ||
         std::ranges::any_of(policy.plans, has_durable_size, &policy::Plan::limits) ||
         std::ranges::any_of(policy.tenants.teams(), has_durable_size, &policy::Team::limits) ||
         std::ranges::any_of(policy.tenants.all(), [](const policy::Tenant& tenant) {
           return has_durable_size(tenant.limits) ||
                  std::ranges::any_of(tenant.keys, has_durable_size, &policy::ApiKey::limits);
         });
}

/// Whether an existing folder may hold usage, run-time records or keys that this config would use. The
/// clients of the decision service can name limits that the config does not.
bool reads_from_disk(const config::Config& config) {
  const policy::Policy& policy = *config.policy;
  return config.listen.admin || config.listen.api || config.listen.resp || config.listen.grpc ||
         !policy.plans.empty() || !policy.tenants.is_empty() ||
         std::ranges::any_of(policy.routes.all(), &policy::Route::auth);
}

}  // namespace

Storage::Storage(const config::Config& config) : Storage(config, Unprepared{}) {
  prepare(config);
}

Storage::Storage(const config::Config& config, Unprepared /*tag*/)
    : memory_(config.max_keys),
      keep_calls_(config.policy->usage.keep_calls),
      data_dir_({.folder = config.data_dir,
                 .max_keys = config.max_keys,
                 .rules = policy::slowest_durable_rules(*config.policy),
                 .keep_calls = [this] { return keep_calls_.load(); }},
                memory_) {
  // A limit on the size of files then fails a write, as a full disk does, and does not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  if (!config.store) return;
  // Until the import, budgets would be unspent and revoked keys valid. And what was spent meanwhile would not
  // be added to what is imported.
  if (sqlite::Contents::awaits_copy(config.data_dir)) {
    throw std::runtime_error{fmt::format(
        "{} has a single node's tenants, budgets and usage, which the store lacks; run penstock store import "
        "first or, to do without them, move that folder away or set another data_dir",
        config.data_dir.string())};
  }
  node_ = std::make_shared<redis::Node>(redis::settings_of(*config.store), config.max_keys, config.data_dir);
}

void Storage::prepare(const config::Config& config) {
  keep_calls_ = config.policy->usage.keep_calls;
  if (node_) node_->keep_calls_for(keep_calls_);
  if (config.store)
    return node_->settings().target.renew_credentials(redis::settings_of(*config.store).target);
  if (data_dir_.writer() == nullptr && needs_data_dir(config)) data_dir_.open();
}

bool Storage::needs_data_dir(const config::Config& config) const {
  return config.alerts || writes_to_disk(*config.policy) || (reads_from_disk(config) && data_dir_.exists());
}

std::vector<ledger::Record> Storage::copy_records(const config::Config& config) const {
  if (config.store || !needs_data_dir(config)) return {};
  return sqlite::read_records(config.data_dir);
}

std::unique_ptr<WorkerStore> Storage::open(net::Loop& loop) {
  if (node_) return open_shared_store(loop, node_);
  return std::make_unique<LocalWorkerStore>(data_dir_, loop);
}

bool Storage::close() {
  if (node_) return !node_->has_lost_usage();
  const std::string problem = data_dir_.writer() != nullptr ? data_dir_.writer()->close() : "";
  if (!problem.empty()) log::error("usage and limits that data_dir could not take are lost: {}", problem);
  return problem.empty();
}

engine::MemoryStore& Storage::memory() {
  return node_ ? node_->local().store : memory_;
}

void Storage::sweep() {
  memory().sweep(engine::system_now());
  const engine::MemoryStore::Counts counts = memory().counts();
  if (counts.evictions != reported_.evictions || counts.overflows != reported_.overflows) {
    log::warning(
        "max_keys reached: evicted {}, and {} from new keys shared one "
        "allowance; raise max_keys if this is ordinary traffic",
        text::counted(counts.evictions - reported_.evictions, "little-used key"),
        text::counted(counts.overflows - reported_.overflows, "request"));
  }
  reported_ = counts;
  trim_heap(counts.keys);
}

// The allocator keeps the small blocks of freed keys, so one flood would set the process's size for good.
void Storage::trim_heap(std::size_t keys) {
  constexpr std::size_t worth_a_trim = 10'000;
  peak_keys_ = std::max(peak_keys_, keys);
  if (peak_keys_ < worth_a_trim || keys > peak_keys_ / 2) return;
  peak_keys_ = keys;
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

ledger::UsageReport read_stored_usage(const config::Config& config, const ledger::UsageQuery& query) {
  if (config.store) return read_shared_usage(*config.store, query);
  return sqlite::read_usage(config.data_dir, query);
}

std::vector<ledger::CallRecord> read_stored_calls(const config::Config& config,
                                                  const ledger::CallQuery& query) {
  if (config.store) return read_shared_calls(*config.store, query);
  return sqlite::read_calls(config.data_dir, query);
}

}  // namespace penstock::process
