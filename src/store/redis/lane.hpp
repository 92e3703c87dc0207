#pragma once

#include "limits/sharing/fallback.hpp"
#include "limits/sharing/leasing_store.hpp"
#include "limits/sharing/refusal_cache.hpp"
#include "store/redis/call_journal.hpp"
#include "store/redis/level_observer.hpp"
#include "store/redis/outage_costs.hpp"

namespace penstock::redis {

/// One loop's way to the store, for decisions that wait equally long. Each passes through, in order: the call
/// journal, `on_failure`, leases, remembered refusals, the memory of levels and the store's script.
class Lane {
 public:
  /// It connects in the background. Throws std::runtime_error if a certificate file cannot be used.
  Lane(net::Loop& loop, const std::shared_ptr<Node>& node, Micros timeout);

  engine::Store& store() { return journal_; }
  Link& link() { return link_; }
  OpenHolds& holds() { return lua_store_.holds(); }

  /// Records that an orphaned hold's refunds have been made.
  void release(const std::string& id, const UnsettledCall& call, net::Task saved);
  /// Renews holds, and sends again what the store has not taken. Call it a few times a second.
  void tick();

  void return_leases() { leases_.tick(core::never); }
  /// Whether the store has taken everything.
  bool idle();
  /// For a node that stops. Returns whether all usage is in the store or on disk, and logs any that is not.
  bool save_or_log();

 private:
  /// The journal is above the refusals and also below them, so one of them must be made before its store.
  class ToWriteAhead final : public engine::Store {
   public:
    explicit ToWriteAhead(Lane& lane) : lane_(lane) {}
    engine::Completion decide(engine::StoreRequest& request, core::Instant now) override {
      return lane_.journal_.write_ahead().decide(request, now);
    }
    engine::Completion settle(engine::StoreRequest& request, core::Instant now) override {
      return lane_.journal_.write_ahead().settle(request, now);
    }

   private:
    Lane& lane_;
  };

  void tick_leases();

  Link link_;
  LuaStore lua_store_{link_};
  LevelObserver observer_{link_, lua_store_};
  ToWriteAhead to_write_ahead_{*this};
  sharing::RefusalCache refusals_{to_write_ahead_};
  sharing::LeasingStore leases_;
  OutageCosts outage_costs_{link_};
  sharing::Fallback fallback_;
  CallJournal journal_;
  net::Timer lease_timer_;
};

}  // namespace penstock::redis
