// How a server stops: it drains its connections, and waits for its stores.
#include <algorithm>
#include <utility>

#include "base/log/log.hpp"
#include "server/process/server.hpp"
#include "server/process/worker_thread.hpp"
#include "server/upgrade/systemd.hpp"

namespace penstock::process {
namespace {

/// How long the store has, at the end, to record the last settlements.
constexpr std::chrono::seconds settle_timeout{2};
/// How long a shared store has to answer at the start, and to take what is unsent at the end.
constexpr std::chrono::seconds store_wait_timeout{3};
/// How long a connection that was just accepted has for its PROXY header.
constexpr std::chrono::milliseconds last_proxy_headers{250};

}  // namespace

void Server::on_stop_signal() {
  stop_now_ = std::exchange(draining_, true);
  loop_.stop();
}

void Server::keep_accepting_for(core::Micros delay) {
  if (delay == core::Micros{}) return;
  log::info("unready: connections are accepted until drain_delay has passed");
  wait_until(delay, [] { return false; });
}

void Server::stop_accepting() {
  bool expects_headers = false;
  for (OpenPort& bound : ports_) {
    // The admin listener goes on answering probes, unless a new process does that.
    if (handed_over_ || !bound.kind->on_main_thread) bound.port.stop_accepting();
    expects_headers = expects_headers || bound.setting(settings_).network.proxy_protocol;
  }
  // A worker may be passing a connection to another. Once each has made this call, all are on their way, and
  // will arrive before the order to drain.
  for (const auto& thread : threads_) thread->call([](Worker& /*worker*/) {});
  if (expects_headers) wait_until(last_proxy_headers, [] { return false; });
}

void Server::drain() {
  stop_accepting();
  for (const auto& thread : threads_) thread->call(&Worker::drain);
  if (handed_over_) main_worker_->drain();
  log::info("draining: no new connections are accepted");
  // A process that this one has replaced needs it until its own requests are over.
  const auto is_alone = [this] { return !predecessor_ || predecessor_->has_ended(); };
  const bool is_drained = wait_until(config().drain_timeout, [&] {
    return on_every_thread(&Worker::drained) && main_worker_->drained() && is_alone();
  });
  if (!is_drained) log::warning("closing the connections whose requests are still in flight");
  const bool saves_holds = !handed_over_ && !config().store &&
                           (storage_.data_dir().writer() != nullptr || upgrade::systemd::is_present());
  if (saves_holds) holds_handover_->gather();
  for (const auto& thread : threads_) thread->call(&Worker::close);
  main_worker_->close();
  stop_now_ = false;
  wait_until(settle_timeout, [&] {
    return on_every_thread([](Worker& worker) { return worker.engine().idle(); }) && is_alone();
  });
  if (saves_holds) holds_handover_->save(*records_);
  if (fleet_) fleet_->leave();
  store_last_bans();
  // After an upgrade, the records in `data_dir` belong to the new process.
  if (!handed_over_ || config().store) wait_until(settle_timeout, [this] { return !alerts_->is_busy(); });
  wait_for_stores(&WorkerStore::closed);
}

void Server::store_last_bans() {
  wait_until(settle_timeout, [this] {
    save_new_bans();
    return !ban_records_->is_writing();
  });
}

void Server::wait_for_stores(bool (WorkerStore::*done)()) {
  const auto is_done = [done](Worker& worker) { return (worker.store().*done)(); };
  // The first call starts the work, so start it on every worker before waiting for any.
  is_done(*main_worker_);
  for (const auto& thread : threads_) thread->call(is_done);
  wait_until(store_wait_timeout, [&] { return on_every_thread(is_done); });
}

bool Server::on_every_thread(const std::function<bool(Worker&)>& holds) {
  return std::ranges::all_of(threads_, [&](const auto& thread) { return thread->call(holds); });
}

bool Server::wait_until(core::Micros limit, const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  net::Timer pause{loop_, [this] { loop_.stop(); }};
  while (!done()) {
    if (stop_now_ || std::chrono::steady_clock::now() >= deadline) return false;
    pause.start(std::chrono::milliseconds{10});
    loop_.run();
  }
  return true;
}

}  // namespace penstock::process
