#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/net/expiring_map.hpp"
#include "limits/engine/sip_hash.hpp"
#include "limits/ledger/shared_holds.hpp"
#include "server/service/context.hpp"
#include "server/service/costs.hpp"

namespace penstock::service {

class Holds;

/// How the settling of a hold went.
struct HoldResult {
  int status = 204;
  std::string problem;

  static HoldResult no_such_hold();
};

/// Finds each worker's `Holds`, and bounds their total. It outlives them, and is safe across threads.
class HoldDirectory {
 public:
  explicit HoldDirectory(std::size_t capacity = 100'000) : capacity_(capacity) {}

  // For upgrades and restarts. Both callbacks are called on workers' threads.
  /// Settles a hold that no worker has. It may report from any thread.
  using Fallback =
      std::function<void(const std::string& id, const Costs&, std::function<void(const HoldResult&)> report)>;
  /// Takes a hold, with the settlement to make if it expires.
  using Heir = std::function<void(const std::string& id, const engine::StoreRequest&, core::Micros lifetime)>;

  /// Call it before any worker serves.
  void set_fallback(Fallback fallback) { fallback_ = std::move(fallback); }
  /// Posts a task to each worker, which gives `heir` its open holds, and from then on each new one.
  void pass_holds_to(const Heir& heir);

 private:
  friend class Holds;
  using HoldsTask = std::function<void(Holds&)>;

  std::size_t join(Holds& holds);
  void leave(std::size_t worker);
  Holds* find(std::size_t worker);
  /// Runs the task on that worker's loop. False if there is no such worker.
  bool send(std::size_t worker, HoldsTask task);

  const std::size_t capacity_;
  std::atomic<std::size_t> open_ = 0;
  std::mutex mutex_;
  std::vector<Holds*> workers_;
  Fallback fallback_;
};

/// One worker's admitted checks that await their true cost. A permit stays on its worker, so a hold's
/// id names the worker and a settlement travels there. A hold that expires keeps the cost that it held.
/// With a shared store the hold goes there instead, unless the store is away, and its id names no worker.
class Holds {
 public:
  using Result = HoldResult;
  using OnResult = std::function<void(const Result&)>;
  /// There is no id if too many holds are open.
  using OnKept = std::function<void(engine::Permit&, const std::optional<std::string>& id)>;

  /// `shared` is null without a shared store.
  Holds(net::Loop& loop, HoldDirectory& directory, ledger::SharedHolds* shared = nullptr);
  /// The holds that only it has expire.
  ~Holds();
  Holds(const Holds&) = delete;
  Holds& operator=(const Holds&) = delete;

  /// Takes ownership of `pending` and returns an unguessable id. Does neither if too many holds are open.
  /// After an upgrade, the hold goes to the heir, and `pending` stays with the caller.
  std::optional<std::string> keep(std::unique_ptr<PendingCheck>& pending, core::Micros lifetime);
  bool can_share() const { return shared_ != nullptr; }
  /// As `keep`, for a hold that any node can settle. `done` may be called before this returns.
  void share(std::unique_ptr<PendingCheck> pending, core::Micros lifetime, OnKept done);

  /// Settles any worker's hold, or a shared one. `done` is called on this worker, once the store has it.
  void settle(std::string_view id, const Costs& costs, OnResult done);

 private:
  friend class HoldDirectory;

  /// Counts one more open hold, unless there are too many.
  bool count_one();
  std::string next_secret();
  void settle_shared(std::string_view id, const Costs& costs, OnResult done);
  void settle_here(const std::string& id, const Costs& costs, const OnResult& done);
  void pass_to(HoldDirectory::Heir heir);

  net::Loop& loop_;
  HoldDirectory& directory_;
  ledger::SharedHolds* shared_;
  HoldDirectory::Heir heir_;
  /// Tells the shared store's callbacks whether this object still exists.
  std::shared_ptr<Holds*> self_ = std::make_shared<Holds*>(this);
  engine::SipKey secret_ = engine::SipKey::random();
  std::uint64_t issued_ = 0;
  net::ExpiringMap<std::unique_ptr<PendingCheck>> open_;
  std::list<std::unique_ptr<PendingCheck>> settling_;
  std::list<std::unique_ptr<PendingCheck>> being_shared_;
  std::map<std::uint64_t, OnResult>
      result_callbacks_;  ///< Callbacks stay here, so that none crosses a thread.
  std::size_t worker_;
};

}  // namespace penstock::service
