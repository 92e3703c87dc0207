#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/check/owner_thread.hpp"
#include "io/runtime/file_watch.hpp"
#include "limits/engine/wait_lines.hpp"
#include "server/admin/fleet.hpp"
#include "server/admin/tenant_registry.hpp"
#include "server/alerts/monitor.hpp"
#include "server/bans/records.hpp"
#include "server/gateway/id_secrets.hpp"
#include "server/process/budget_reader.hpp"
#include "server/process/holds_handover.hpp"
#include "server/process/immediate_store.hpp"
#include "server/process/jwks_fetcher.hpp"
#include "server/process/key_renewal.hpp"
#include "server/process/worker.hpp"
#include "server/telemetry/telemetry.hpp"
#include "server/upgrade/inheritance.hpp"
#include "server/upgrade/predecessor.hpp"
#include "server/upgrade/successor.hpp"

namespace penstock::process {

class WorkerThread;

/// The serving process: its store, its listeners and its workers. The main thread owns it, and handles
/// signals, reloads and periodic tasks; only `storage`, `bans`, `id_secrets`, `wait_lines`, `holds` and
/// `loop().post` are for other threads.
class Server {
 public:
  /// Opens the store and the listeners, and begins to serve. `pid_file`, if given, then names this process.
  explicit Server(config::Config config, std::filesystem::path pid_file = {});
  ~Server();

  /// Serves until SIGTERM or SIGINT, or until a new process takes over after SIGUSR2, and then drains.
  /// Returns false if some data could not be saved.
  bool run();

  /// Is given the reason if the config cannot be used, in which case nothing has changed.
  using OnReload = std::function<void(const std::optional<std::string>& failure)>;
  /// Begins to read the config file again.
  void reload(OnReload done = {});
  bool last_reload_failed() const { return last_reload_failed_; }

  const config::Config& config() const { return settings_.config; }
  /// Where a listener is bound: the first place, if it has several.
  std::optional<ip::Endpoint> endpoint_of(std::string_view listener) const;
  bool draining() const { return draining_; }

  net::Loop& loop() { return loop_; }
  Storage& storage() { return storage_; }
  engine::WaitLines& wait_lines() { return wait_lines_; }
  service::HoldDirectory& holds() { return holds_; }
  ledger::RecordMirror& records() { return *records_; }
  admin::TenantRegistry& registry() { return *registry_; }
  bans::List& bans() { return bans_; }
  gateway::IdSecrets& id_secrets() { return id_secrets_; }
  bans::Records& ban_records() { return *ban_records_; }
  alerts::Monitor& alert_monitor() { return *alerts_; }
  telemetry::Telemetry& telemetry() { return telemetry_; }
  /// Whether this node's admin listener, or another's, can show what it counts.
  bool is_observed() const { return config().listen.admin || config().store; }
  /// For a worker's engine. Null unless `is_observed`.
  telemetry::Recorder* new_recorder() { return is_observed() ? &telemetry_.add_recorder() : nullptr; }
  /// Only if `is_observed`.
  admin::Fleet& fleet() { return *fleet_; }

 private:
  struct Reload {
    std::vector<OnReload> waiting;
    std::future<config::Config> read;
    std::jthread reader;
    std::optional<config::Config> config;  ///< Once it has been read.
  };

  static config::Config require_listener(config::Config config);
  void follow_records();
  void load_records();
  void join_fleet();
  void refresh_records();
  void start_workers();
  void listen();
  void wait_for_stores(bool (WorkerStore::*done)());
  void use_alerts(std::shared_ptr<const config::Alerts> settings);
  void extend_expiry(const engine::ExpiryExtension& extension);
  void adopt_config();
  void run_periodic_tasks();
  void on_stop_signal();
  void keep_accepting_for(core::Micros delay);
  void stop_accepting();
  void drain();
  void store_last_bans();
  bool on_every_thread(const std::function<bool(Worker&)>& holds);
  /// Runs the main loop until `done` holds, `limit` passes, or a second stop signal arrives. Returns whether
  /// `done` held.
  bool wait_until(core::Micros limit, const std::function<bool()>& done);

  // Reloads.
  void begin_reload();
  void continue_reload();
  void end_reload(const std::optional<std::string>& failure);
  /// Makes every worker serve under `config` before it returns. If it throws, nothing has changed.
  void apply(config::Config config);

  // Upgrades and restarts.
  void load_records_early();
  /// Stores them, or passes them to the process that now has `data_dir`.
  void save_new_bans();
  store::handover::OpenSlots take_over(const upgrade::Inheritance& inheritance);
  upgrade::KeptCounts restore_counts(const upgrade::Inheritance& inheritance);
  void leave_counts_with_systemd();
  /// Tells the pid file and systemd that this is the process that serves.
  void announce() const;
  void start_successor();
  void finish_upgrade();
  /// If it throws, this process still has the counts and `data_dir`.
  void hand_over_counts();
  void take_back_data_dir(bool was_open);

  check::OwnerThread main_thread_;
  net::Loop loop_;
  Settings settings_;
  bans::List bans_;
  gateway::IdSecrets id_secrets_;
  std::filesystem::path pid_file_;
  std::vector<OpenPort> ports_;
  Storage storage_;
  engine::WaitLines wait_lines_;
  service::HoldDirectory holds_;
  telemetry::Telemetry telemetry_;
  runtime::FileWatch watch_;
  KeyRenewal key_renewal_;
  JwksFetcher jwks_fetcher_{loop_};
  unsigned ticks_ = 0;
  bool draining_ = false;
  bool stop_now_ = false;     ///< A second stop signal came, so the drain does not wait.
  bool handed_over_ = false;  ///< `successor_` serves in this process's place.
  bool last_reload_failed_ = false;

  net::Timer periodic_timer_{loop_, [this] { run_periodic_tasks(); }};
  net::Timer reload_timer_{loop_, [this] { continue_reload(); }};
  net::Signal on_terminate_;
  net::Signal on_interrupt_;
  net::Signal on_hang_up_;
  net::Signal on_upgrade_;
  std::optional<upgrade::Successor> successor_;
  std::unique_ptr<Worker> main_worker_;
  std::optional<ledger::RecordMirror> records_;
  bool refreshing_records_ = false;
  /// In an upgrade, until the old process has handed over the keys that these are for.
  std::optional<std::vector<engine::ExpiryExtension>> early_extensions_;
  std::optional<admin::TenantRegistry> registry_;
  std::optional<BudgetReader> budget_reader_;
  std::optional<bans::Records> ban_records_;
  std::unique_ptr<alerts::Monitor> alerts_;
  std::optional<admin::Fleet> fleet_;
  std::optional<ImmediateStore> immediate_store_;
  std::optional<HoldsHandover> holds_handover_;
  std::optional<upgrade::Predecessor> predecessor_;
  std::vector<std::unique_ptr<WorkerThread>> threads_;
  std::optional<Reload> reload_;
  std::vector<OnReload> awaiting_reload_;  ///< For the reload after this one.
  std::future<void> freeing_;              ///< Of the policy that the last reload replaced.
};

}  // namespace penstock::process
