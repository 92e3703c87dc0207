// How a server passes its sockets and counts to the next process, and takes them from the last.
// server/upgrade/channel.hpp has the steps.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <future>
#include <stdexcept>
#include <utility>

#include "base/files/file.hpp"
#include "base/log/log.hpp"
#include "limits/engine/system_clock.hpp"
#include "server/process/ports.hpp"
#include "server/process/server.hpp"
#include "server/process/worker_thread.hpp"
#include "server/upgrade/systemd.hpp"

namespace penstock::process {
namespace {

constexpr std::string_view stored_counts_name = "counts";

std::string upgrade_terms(const config::Config& config) {
  return upgrade::message::terms(config.store ? std::filesystem::path{} : config.data_dir);
}

void log_failed_upgrade(std::string_view cause) {
  log::error("not upgraded; this process carries on: {}", cause);
}

}  // namespace

/// Reads the records while the old process still serves, so that its pause has only their last changes to
/// wait for.
void Server::load_records_early() {
  records_->preload(storage_.copy_records(config()));
  load_records();
  log::info("upgrading: the new process has loaded {} tenants", config().policy->tenants.tenant_count());
}

store::handover::OpenSlots Server::take_over(const upgrade::Inheritance& inheritance) {
  early_extensions_.emplace();
  load_records_early();
  const auto reply =
      inheritance.channel->send(upgrade_terms(config())) ? inheritance.channel->receive() : std::nullopt;
  if (!reply || !inheritance.counts) throw std::runtime_error{"the old process did not hand over"};
  store::handover::OpenSlots slots = inheritance.counts->move_to(storage_.memory(), config().max_keys);
  storage_.data_dir().resume(*reply == upgrade::message::take_all);
  const auto extensions = std::exchange(early_extensions_, std::nullopt);
  for (const engine::ExpiryExtension& extension : *extensions) extend_expiry(extension);
  return slots;
}

upgrade::KeptCounts Server::restore_counts(const upgrade::Inheritance& inheritance) {
  if (!inheritance.counts) return upgrade::KeptCounts::durable;
  upgrade::systemd::keep(stored_counts_name, {});
  try {
    if (!config().store) {
      inheritance.counts->move_to(storage_.memory(), config().max_keys)
          .release(storage_.memory(), engine::system_now());
      return upgrade::KeptCounts::all;
    }
  } catch (const std::runtime_error& error) {
    log::warning("limits that data_dir does not keep start afresh: {}", error.what());
  }
  return upgrade::KeptCounts::durable;
}

void Server::leave_counts_with_systemd() {
  if (config().store || !upgrade::systemd::is_present()) return;
  try {
    const upgrade::CountsFile counts;
    counts.write(storage_.memory());
    upgrade::systemd::keep(stored_counts_name, std::array{counts.descriptor().get()});
  } catch (const std::runtime_error& error) {
    log::warning("limits that data_dir does not keep will start afresh: {}", error.what());
  }
}

void Server::announce() const {
  if (!pid_file_.empty()) {
    const std::filesystem::path draft = pid_file_.string() + ".new";
    files::File{draft, O_WRONLY | O_CREAT | O_TRUNC, 0644}.write(fmt::format("{}\n", ::getpid()));
    std::filesystem::rename(draft, pid_file_);
  }
  upgrade::systemd::announce();
}

void Server::start_successor() {
  if (draining_ || successor_) return log::warning("not upgraded: an upgrade or a stop is under way");
  try {
    successor_.emplace(loop_, descriptors_of(ports_), [this] { loop_.stop(); });
    log::info("upgrading: started process {}", successor_->pid());
  } catch (const std::runtime_error& error) {
    log_failed_upgrade(error.what());
  }
}

void Server::finish_upgrade() {
  // A reload that was asked for first may have keys to keep for longer.
  wait_until(upgrade::patience / 2, [this] { return !reload_; });
  try {
    successor_->check_terms(upgrade_terms(config()));
    if (config().store) {
      successor_->hand_over(false);
    } else {
      hand_over_counts();
      holds_handover_->pass_to(*successor_);
      for (const auto& thread : threads_) thread->call([](Worker& /*worker*/) {});  // Until each has done so.
    }
    successor_->report_holds_passed();
    handed_over_ = true;
    if (!config().store) use_alerts(nullptr);  // Their records are now the new process's.
    log::info("upgraded: process {} has taken over", successor_->pid());
  } catch (const std::exception& error) {
    successor_.reset();
    log_failed_upgrade(error.what());
    try {
      announce();  // The new process may have named itself already.
    } catch (const std::exception& failure) {
      log::warning("{}", failure.what());
    }
  }
}

void Server::hand_over_counts() {
  store::sqlite::DataDir& data_dir = storage_.data_dir();
  registry_->restore_overtaken();
  registry_->store_key_uses();
  store_last_bans();
  if (data_dir.writer() != nullptr && !data_dir.health().problem.empty())
    throw std::runtime_error{"data_dir cannot be written, and changes are waiting for it"};

  std::promise<engine::Store*> next_store;
  const auto resumed = next_store.get_future().share();
  for (const auto& thread : threads_) thread->pause_until(resumed);
  main_worker_->store().flush();
  const bool was_open = data_dir.writer() != nullptr;
  try {
    data_dir.give_up();
    successor_->counts().write(storage_.memory());
    successor_->hand_over(was_open);
  } catch (const std::exception&) {
    successor_->abandon();
    take_back_data_dir(was_open);
    next_store.set_value(nullptr);
    throw;
  }
  main_worker_->store().forward_to(*successor_);
  next_store.set_value(&*successor_);
}

void Server::save_new_bans() {
  if (!handed_over_ || config().store) return ban_records_->store_new_bans();
  for (const std::string& ban : ban_records_->take_new_bans()) successor_->keep_ban(ban);
}

void Server::take_back_data_dir(bool was_open) {
  try {
    storage_.data_dir().resume(was_open);
  } catch (const std::exception& error) {
    // The workers are paused amid requests that need the folder, so there is no orderly way to stop.
    log::error("the upgrade failed, and data_dir cannot be opened again: {}", error.what());
    std::_Exit(EXIT_FAILURE);
  }
}

}  // namespace penstock::process
