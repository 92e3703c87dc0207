#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "upstream/adaptive/queue_timeout.hpp"
#include "upstream/charge_set.hpp"
#include "upstream/server.hpp"

namespace penstock::upstream {

struct PoolSettings {
  std::string name;
  std::vector<http::Url> urls;  ///< At least one. Each `target` is a base path, which may be empty.
  int concurrency = 0;          ///< For each server, or zero for no fixed limit.
  bool adaptive = false;        ///< `concurrency: auto`.
  bool fleet = false;           ///< `concurrency` is for all the nodes on the store together.
  bool each_address = false;    ///< `set_addresses` applies.
  bool has_checks = false;      ///< `record_check` applies.
  /// Is told when a server is taken out or comes back. It is called under the pool's lock.
  void (*on_health)(const std::string& pool, const std::string& server, bool healthy) = nullptr;
};

struct ServerStatus {
  std::string name;
  bool healthy = true;
  int in_flight = 0;
  std::optional<int> limit;
  std::optional<core::Micros> latency{};  ///< Its usual time to a response, once it has been timed.
};

/// The servers of one upstream, shared by all threads: their health, and how many requests each has and may
/// have. It hands out slots, and leaves it to a `Pacer` to decide who waits.
class ServerPool {
 public:
  class Waiter {
   public:
    virtual ~Waiter() = default;
    /// Called once, from any thread, with no lock held.
    virtual void on_slot_free() = 0;
  };
  /// The servers that a request has tried. It gets one of them again only if there is no other.
  using Tried = std::span<const ServerId>;

  /// The process's pool with this identity, made if there is none, so that it survives a reload.
  static std::shared_ptr<ServerPool> shared_for(const std::string& identity);

  /// Call it before anything else. Servers that stay keep their state.
  void configure(PoolSettings settings, core::Instant now);
  /// Makes each of `addresses` a server, for every URL with this host. If there are none, nothing changes.
  void set_addresses(const std::string& host, std::vector<std::string> addresses);

  /// A slot at the healthy server with the fewest in flight, or an empty one if all are full.
  Slot take(core::Micros now, Tried tried = {});
  /// When `take` may succeed. Unless that is now, `waiter` is also told of the next change.
  core::Micros ready_at(core::Micros now, Tried tried, const std::weak_ptr<Waiter>& waiter);
  bool has_untried(Tried tried);
  /// A healthy server if there is one, for a request that takes no slot.
  std::shared_ptr<const Server> any_server();

  /// Adds the store's charge for `slot`, if the limit is for the whole fleet.
  void add_fleet_charge(const Slot& slot, ChargeSet& charges);
  /// The store has refused that charge.
  void on_fleet_full(const Slot& slot, core::Micros now);

  /// How long a request for a plain upstream may wait for a slot.
  core::Micros queue_timeout(core::Micros now);
  void on_shed(core::Micros now);
  /// The mean time for which a slot is held. Never zero.
  core::Micros usual_hold();

  std::vector<std::shared_ptr<const Server>> servers();
  void record_check(ServerId id, bool passed);
  /// True for one caller in each `period`, so that one worker does a round of health checks.
  bool claim_checks(core::Micros now, core::Micros period);

  std::vector<ServerStatus> status();
  std::uint64_t shed_count();

 private:
  friend class Slot;
  using Lock = std::unique_lock<std::mutex>;

  struct Choice {
    const std::shared_ptr<Server>* server = nullptr;
    core::Micros ready_at = core::never;
  };

  void record(Slot& slot, const AttemptResult& result, bool and_release);
  void release(Slot& slot, std::optional<Slot::Span> held);
  void retake(Slot& slot, core::Micros now, bool force);

  // These need the lock.
  Choice choose(core::Micros now, Tried tried) const;
  bool has_room(const Server& server) const;
  core::Micros room_at(const Server& server, core::Micros now) const;
  bool is_silent(const Server& server, core::Micros now) const;
  std::optional<int> limit_of(const Server& server) const;
  void occupy(Slot& slot, core::Micros now);
  void vacate(Slot& slot, std::optional<Slot::Span> held);
  bool may_eject() const;
  void report_change(const Server& server, bool was_healthy) const;
  std::shared_ptr<Server> find_or_make(const http::Url& url, const std::string& address) const;
  /// Releases the lock.
  void wake_waiters(Lock& lock);

  std::mutex mutex_;
  PoolSettings settings_;
  core::Micros wall_offset_{};
  std::shared_ptr<const engine::Limit> fleet_limit_;
  std::vector<std::shared_ptr<Server>> servers_;
  std::size_t turn_ = 0;  ///< Where the search for a server starts, so that idle ones take turns.
  std::vector<std::weak_ptr<Waiter>> waiters_;
  QueueTimeout timeout_;
  core::Micros usual_hold_{};
  core::Micros checked_at_{};
  std::uint64_t shed_ = 0;
};

}  // namespace penstock::upstream
