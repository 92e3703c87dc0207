// How a server takes a new config. The main thread also answers health checks, so it never works at a reload
// for long: another thread reads the files, and the run-time tenants are carried over in slices.
#include <chrono>
#include <future>
#include <stdexcept>
#include <utility>

#include "base/log/log.hpp"
#include "base/text/ascii.hpp"
#include "server/process/ports.hpp"
#include "server/process/server.hpp"
#include "server/process/worker_thread.hpp"
#include "store/redis/settings.hpp"

namespace penstock::process {
namespace {

constexpr std::chrono::milliseconds reload_slice{10};
constexpr std::chrono::milliseconds between_reload_slices{1};

/// Puts back what `next` cannot change in a running process, and returns the names of those settings.
std::vector<std::string> keep_fixed_settings(const config::Config& running, config::Config& next) {
  std::vector<std::string> kept;
  const auto keep = [&](const char* name, auto setting) {
    if (next.*setting != running.*setting) kept.emplace_back(name);
    next.*setting = running.*setting;
  };
  keep("workers", &config::Config::workers);
  keep("max_keys", &config::Config::max_keys);
  std::optional<redis::Options> store = running.store;
  if (store && next.store) store = redis::with_credentials_of(*store, *next.store);
  if (next.store != store) kept.emplace_back("store");
  next.store = std::move(store);
  keep("data_dir", &config::Config::data_dir);
  keep_open_sockets(running.listen, next.listen, kept);
  return kept;
}

}  // namespace

void Server::reload(OnReload done) {
  main_thread_.verify();
  awaiting_reload_.push_back(std::move(done));
  if (!reload_) begin_reload();
}

void Server::begin_reload() {
  reload_.emplace().waiting.swap(awaiting_reload_);
  std::packaged_task<config::Config()> read{[file = config().file] {
    if (file.empty()) throw std::invalid_argument{"it was started without a config file"};
    return require_listener(config::load(file));
  }};
  reload_->read = read.get_future();
  try {
    reload_->reader = std::jthread{[this, read = std::move(read)]() mutable {
      read();
      loop_.post([this] { continue_reload(); });
    }};
  } catch (const std::exception& error) {
    end_reload(error.what());
  }
}

void Server::continue_reload() {
  try {
    if (handed_over_) throw std::runtime_error{"a new process has taken over; try again"};
    std::optional<config::Config>& next = reload_->config;
    if (!next) registry_->begin_reload(next.emplace(reload_->read.get()).policy);
    const auto end_of_slice = std::chrono::steady_clock::now() + reload_slice;
    while (!registry_->advance_reload()) {
      if (std::chrono::steady_clock::now() >= end_of_slice) return reload_timer_.start(between_reload_slices);
    }
    registry_->grants().require_balances_in(*next->policy);
    const std::vector<std::string> kept = keep_fixed_settings(config(), *next);
    apply(std::move(*next));
    adopt_config();
    if (!kept.empty()) log::warning("only a restart can change {}", fmt::join(kept, ", "));
  } catch (const std::exception& error) {
    return end_reload(error.what());
  }
  end_reload(std::nullopt);
}

void Server::end_reload(const std::optional<std::string>& failure) {
  registry_->abandon_reload();
  last_reload_failed_ = failure.has_value();
  if (failure) {
    for (std::string_view lines = *failure; !lines.empty();) log::error("{}", text::take_until(lines, '\n'));
    log::error("config not reloaded; the last good one stays in force");
  } else {
    log::info("config reloaded");
  }
  const std::vector<OnReload> waiting = std::move(reload_->waiting);
  reload_.reset();
  // The files may have been read too early for those who asked meanwhile.
  if (!awaiting_reload_.empty()) begin_reload();
  for (const OnReload& done : waiting) {
    if (done) done(failure);
  }
}

void Server::apply(config::Config config) {
  main_thread_.verify();
  storage_.prepare(config);
  config.policy->awaits_tenants = !records_->loaded();
  Settings next{std::move(config)};
  std::vector<net::PortOptions> options;
  options.reserve(ports_.size());
  for (const OpenPort& bound : ports_)
    options.push_back(port_options(next.config, *bound.kind, bound.index, bans_));

  jwks_fetcher_.follow(next.config);

  // `next` keeps the old settings until the workers have let go, so that no worker spends time freeing them.
  std::swap(settings_, next);
  for (std::size_t i = 0; i < ports_.size(); ++i) ports_[i].port.configure(std::move(options[i]));
  main_worker_->use(settings_);
  for (const auto& thread : threads_) thread->call([this](Worker& worker) { worker.use(settings_); });
  use_alerts(settings_.config.alerts);
  registry_->finish_reload();
  // Tenants that the new policy does not share may be millions.
  next.gateway.reset();
  freeing_ = std::async([policy = std::move(next.config.policy)]() mutable { policy.reset(); });
}

}  // namespace penstock::process
