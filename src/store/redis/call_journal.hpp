#pragma once

#include <map>

#include "limits/sharing/interceptor.hpp"
#include "store/redis/call_outbox.hpp"
#include "store/redis/lua_store.hpp"

namespace penstock::redis {

/// Keeps the ledger's entry for each of one loop's metered calls. A Cluster cannot change a limit and the
/// ledger in one script, so the ledger is always told first: of a dollar hold before it is taken, and of the
/// usage before the hold is settled. Whenever the node dies, the entry explains what the limits have.
/// If it dies during a decision, the limits tell whether the entry counts: see `SharedLedger`.
///
/// Decisions come through it twice. As the outermost store it sees every call, also one that was decided
/// without the shared store. Through `write_ahead` it sees only those that are about to be sent there.
class CallJournal final : public engine::Store {
 public:
  /// `write_ahead` leads to `script`, and `inner` must lead to `write_ahead`.
  CallJournal(net::Loop& loop, Link& link, LuaStore& lua_store, engine::Store& script, engine::Store& inner);

  engine::Completion decide(engine::StoreRequest& request, core::Instant now) override;
  engine::Completion settle(engine::StoreRequest& request, core::Instant now) override;
  engine::Store& write_ahead() { return write_ahead_; }

  /// Removes the entry of an orphaned hold whose refunds have been made.
  void release(const std::string& id, const UnsettledCall& call, net::Task saved);
  /// Call it a few times a second, before the holds' own tick.
  void tick();
  CallOutbox& outbox() { return outbox_; }

 private:
  class WriteAhead final : public engine::Store {
   public:
    WriteAhead(CallJournal& journal, engine::Store& script);

    engine::Completion decide(engine::StoreRequest& request, core::Instant now) override;
    engine::Completion settle(engine::StoreRequest& request, core::Instant now) override {
      return script_.settle(request, now);
    }

   private:
    CallJournal& journal_;
    engine::Store& script_;
    sharing::Interceptor<> interceptor_;
  };

  struct Settlement final : engine::StoreRequest {
    void on_complete() override { journal->on_settled(*this); }

    CallJournal* journal = nullptr;
    engine::StoreRequest* outer = nullptr;
    std::optional<std::string> last_entry;  ///< What the entry becomes once the limits are settled.
  };

  struct OpenCall {
    std::string entry;
    std::vector<KeyOperation> holds;
  };

  /// The refunds of the dollar holds that a decision is about to ask for.
  std::vector<KeyOperation> expected_refunds(const engine::StoreRequest& request);
  std::vector<KeyOperation> refunds_of(const engine::StoreRequest& request,
                                       std::span<const Cost> final_costs);
  void open_call(const engine::StoreRequest& request);
  void on_settled(Settlement& settlement);
  /// Writes a call's last entry, once the store has had every settlement.
  void close_call(std::int64_t id, std::string last_entry, bool is_in_doubt);
  void redo_holds_since(Micros intact_until);
  std::string call_name(std::int64_t id) const;

  Link& link_;
  LuaStore& lua_store_;
  engine::Store& inner_;
  WriteAhead write_ahead_;
  sharing::Interceptor<> interceptor_;
  pool::Pool<Settlement> settlements_;
  std::string name_;
  CallOutbox outbox_;
  std::int64_t last_call_ = 0;
  std::map<std::int64_t, OpenCall> open_;
  std::map<std::int64_t, std::string> to_close_;
  std::uint64_t losses_seen_ = 0;
};

}  // namespace penstock::redis
