#include "server/process/server.hpp"

#include <malloc.h>

#include <csignal>
#include <utility>

#include "base/log/log.hpp"
#include "io/runtime/cpus.hpp"
#include "limits/engine/system_clock.hpp"
#include "policy/rules/slower_limits.hpp"
#include "server/process/alert_monitor.hpp"
#include "server/process/ports.hpp"
#include "server/process/wait_for.hpp"
#include "server/process/worker_thread.hpp"

namespace penstock::process {
namespace {

constexpr std::chrono::milliseconds periodic_interval{250};
constexpr unsigned ticks_per_sweep = 4;

/// By default the allocator hands large buffers back to the kernel as they are freed, and every large
/// body would fault their pages in again.
void keep_large_buffers() {
  ::mallopt(M_MMAP_THRESHOLD, 4 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

}  // namespace

config::Config Server::require_listener(config::Config config) {
  if (config.listen != config::Listeners{}) return config;
  throw std::invalid_argument{config.file.string() +
                              " names no listener; add one, as in listen: {gateway: 127.0.0.1:8080}"};
}

Server::Server(config::Config config, std::filesystem::path pid_file)
    : settings_(require_listener(std::move(config))),
      pid_file_(std::move(pid_file)),
      storage_(settings_.config, Storage::Unprepared{}),
      on_terminate_(loop_, SIGTERM, [this] { on_stop_signal(); }),
      on_interrupt_(loop_, SIGINT, [this] { on_stop_signal(); }),
      on_hang_up_(loop_, SIGHUP, [this] { reload(); }),
      on_upgrade_(loop_, SIGUSR2, [this] { start_successor(); }) {
  std::signal(SIGPIPE, SIG_IGN);
  net::raise_descriptor_limit();
  keep_large_buffers();
  adopt_config();
  fetch_jwks_once(settings_.config);
  jwks_fetcher_.follow(settings_.config);
  upgrade::Inheritance inheritance = upgrade::Inheritance::receive();
  ports_ = open_ports(settings_.config, inheritance, bans_);

  main_worker_ = std::make_unique<Worker>(*this, loop_);
  follow_records();
  store::handover::OpenSlots slots;
  upgrade::KeptCounts kept = upgrade::KeptCounts::all;
  if (inheritance.channel) {
    slots = take_over(inheritance);  // The old process is then paused until `predecessor_` is made.
  } else {
    kept = restore_counts(inheritance);
  }
  storage_.prepare(settings_.config);
  load_records();
  if (settings_.config.store)
    main_worker_->store().extend_expiries_if_slower(policy::slowest_durable_rules(*settings_.config.policy));
  start_workers();
  id_secrets_.store_own(*records_, *settings_.config.policy);
  use_alerts(settings_.config.alerts);
  immediate_store_.emplace(main_worker_->store(), *alerts_);
  holds_handover_.emplace(loop_, holds_, *immediate_store_);
  if (!settings_.config.store) holds_handover_->reopen(*records_, storage_.memory(), kept);
  announce();
  if (inheritance.channel) {
    predecessor_.emplace(loop_, std::move(*inheritance.channel), *immediate_store_,
                         holds_handover_->carried(), std::move(slots),
                         [this](std::string_view ban) { ban_records_->adopt(ban); });
  }
  if (alerts_->watcher() != nullptr) budget_reader_->read_some();
  listen();
  keep_through_restarts(ports_);
  if (fleet_) fleet_->start();
  periodic_timer_.start(periodic_interval);
}

Server::~Server() = default;

void Server::follow_records() {
  records_.emplace(main_worker_->store().ledger(), [] { return engine::system_now().wall; });
  if (is_observed()) join_fleet();
  ban_records_.emplace(*records_, bans_);
  id_secrets_.follow(*records_);
  registry_.emplace(*records_, config().policy, [this](const auto& extension) { extend_expiry(extension); });
  alerts_ = make_alert_monitor(loop_, main_worker_->engine(), *records_, registry_->grants());
  // The last process may have died between a call and its alert.
  const auto review = [this](const admin::Reading& reading) {
    if (reading.allowance.size_is_known) alerts_->review(reading.allowance.charge({}), reading.outcome.used);
  };
  budget_reader_.emplace(main_worker_->engine(), main_worker_->store().ledger(), registry_->grants(), review);
}

void Server::load_records() {
  const auto loaded = wait_for<ledger::Result<bool>>(loop_, [this](auto reply) { records_->refresh(reply); });
  config().policy->awaits_tenants = !records_->loaded();
  if (records_->loaded()) return;
  log::warning("tenants made at run time are unknown until the store answers, so tenants get 503: {}",
               loaded.error);
}

void Server::refresh_records() {
  if (std::exchange(refreshing_records_, true)) return;
  records_->refresh([this](const auto& /*result*/) {
    refreshing_records_ = false;
    config().policy->awaits_tenants = !records_->loaded();
  });
}

void Server::start_workers() {
  const unsigned count = config().workers.value_or(runtime::usable_cpus());
  while (threads_.size() < count) threads_.push_back(std::make_unique<WorkerThread>(*this));
  wait_for_stores(&WorkerStore::connected);
}

void Server::listen() {
  for (const OpenPort& bound : ports_) {
    const auto open = [&](Worker& worker) { worker.listen(bound, settings_); };
    if (bound.kind->on_main_thread) {
      open(*main_worker_);
    } else {
      for (const auto& thread : threads_) thread->call(open);
    }
    log::info("{} listening on {}", bound.kind->name, bound.port.address().to_string());
  }
}

std::optional<ip::Endpoint> Server::endpoint_of(std::string_view listener) const {
  for (const OpenPort& bound : ports_) {
    if (bound.kind->name == listener) return bound.port.endpoint();
  }
  return std::nullopt;
}

bool Server::run() {
  main_thread_.verify();
  log::info("ready");
  while (!draining_ && !handed_over_) {
    loop_.run();
    if (!draining_ && successor_ && successor_->has_news()) finish_upgrade();
  }
  if (!handed_over_) {
    successor_.reset();
    keep_accepting_for(config().drain_delay);
  }
  drain();
  holds_handover_->carried().expire_all();
  const bool is_saved = storage_.close();
  if (!handed_over_) {
    leave_counts_with_systemd();
    std::error_code ignored;
    std::filesystem::remove(pid_file_, ignored);
  }
  log::info("stopped");
  return is_saved;
}

void Server::adopt_config() {
  log::configure(config().log.level, config().log.format);
  for (const config::Problem& warning : config().warnings) log::warning("{}", warning.to_string());
  auto files = config().other_files;
  files.push_back(config().file);
  watch_.watch(config().watch ? files : decltype(files){});
  key_renewal_.follow(*config().policy);
}

void Server::run_periodic_tasks() {
  periodic_timer_.start(periodic_interval);
  save_new_bans();
  if (handed_over_) return;
  if (watch_.changed()) reload();
  bans_.sweep(engine::system_now().wall);
  id_secrets_.store_own(*records_, *config().policy);
  registry_->restore_overtaken();
  registry_->store_key_uses();
  registry_->grants().sweep();
  const bool reviews_alerts = alerts_->watcher() != nullptr && budget_reader_->is_in_first_round();
  if (!draining_ && (config().store || reviews_alerts)) budget_reader_->read_some();
  key_renewal_.poll();
  refresh_records();
  if (++ticks_ % ticks_per_sweep == 0) storage_.sweep();
}

void Server::use_alerts(std::shared_ptr<const config::Alerts> settings) {
  alerts_->use(std::move(settings));
  engine::SpendWatcher* const watcher = alerts_->watcher();
  for (const auto& thread : threads_)
    thread->call([watcher](Worker& worker) { worker.engine().set_watcher(watcher); });
}

void Server::extend_expiry(const engine::ExpiryExtension& extension) {
  if (early_extensions_) return early_extensions_->push_back(extension);
  storage_.memory().extend_expiry(extension, engine::system_now());
  main_worker_->store().extend_expiries(extension.by_allowance);
}

}  // namespace penstock::process
