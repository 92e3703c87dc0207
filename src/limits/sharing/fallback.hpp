#pragma once

#include <atomic>

#include "limits/engine/memory_store.hpp"
#include "limits/sharing/outage_write_back.hpp"

namespace penstock::sharing {

/// What a node decides with while the shared store is unavailable. Its threads share it, and it lasts between
/// outages.
struct LocalShare {
  explicit LocalShare(std::size_t max_keys = engine::default_max_keys) : store(max_keys) {}

  engine::MemoryStore store;
  std::atomic<std::int64_t> nodes{1};  ///< As last seen, this one included.
};

/// What a `Fallback` may be given, to know and to keep more of durable limits.
struct FallbackHooks {
  /// What the key had used when the store last told of it, less what has come back since.
  std::function<Cost(const Charge&, Instant now)> last_level;
  OutageWriteBack::OnOwed on_owed;
};

/// Applies each limit's `on_failure` when the inner store is unavailable. Once that store is back, it is
/// charged for what was admitted meanwhile.
class Fallback final : public engine::Store {
 public:
  /// `clock` gives the time when a pending request fails.
  Fallback(engine::Store& inner, LocalShare& share, std::function<Instant()> clock, FallbackHooks hooks = {});

  Completion decide(StoreRequest& request, Instant now) override;
  Completion settle(StoreRequest& request, Instant now) override;

  /// Call it a few times a second.
  void write_back(Instant now) { write_back_.flush(now); }
  bool idle() const { return write_back_.empty(); }

  /// Whether the request was decided without the inner store.
  static bool was_local(const StoreRequest& request) { return request.settle_state.fallback_nodes != 0; }

 private:
  void decide_locally(StoreRequest& request, Instant now);
  /// Counts against each durable share its part of what the key is known to have used.
  void start_from_last_levels(const StoreRequest& request, std::int64_t nodes, Instant now);
  /// The same request under one node's share of each limit. It is valid until the next call.
  StoreRequest& share_of(const StoreRequest& request, std::int64_t nodes);

  engine::Store& inner_;
  LocalShare& share_;
  std::function<Instant()> clock_;
  FallbackHooks hooks_;
  Interceptor<> interceptor_;
  OutageWriteBack write_back_;
  StoreRequest local_;
  std::vector<engine::Limit> limits_;
  std::vector<Charge> charges_;
  std::vector<Cost> final_costs_;
};

}  // namespace penstock::sharing
