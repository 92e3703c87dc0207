#pragma once

#include <vector>

#include "base/pool/pool.hpp"
#include "limits/sharing/lease_source.hpp"
#include "store/redis/key_snapshot.hpp"
#include "store/redis/open_holds.hpp"

namespace penstock::redis {

/// Exact decisions, settlements and leases, made by the Lua script on the store's clock. A request whose keys
/// are on several servers of a Cluster is decided on all of them at once, and if any refuses, the others are
/// refunded. A settlement skips the charges that have no `ChargeId`, since this store did not take them.
class LuaStore final : public engine::Store, public sharing::LeaseSource {
 public:
  explicit LuaStore(Link& link) : link_(link), holds_(link) {}

  engine::Completion decide(engine::StoreRequest& request, core::Instant now) override;
  engine::Completion settle(engine::StoreRequest& request, core::Instant now) override;

  void take_lease(const engine::Charge& wanted,
                  std::function<void(const sharing::LeaseGrant&)> on_grant) override;
  void return_lease(const engine::Charge& unspent, const sharing::LeaseGrant& grant) override;

  /// Is told of each decided charge under a durable limit, and of when it was decided on the store's clock.
  using Observer =
      std::function<void(const engine::StoreRequest&, std::size_t index, const KeyLocation&, Micros)>;
  void observe(Observer observer) { observer_ = std::move(observer); }

  OpenHolds& holds() { return holds_; }
  /// The id that the charge at `index` of a metered call gets, which can so be known before it is decided.
  ChargeId hold_id(const engine::JournalEntry& call, std::size_t index) const {
    constexpr std::uint64_t past_other_ids = std::uint64_t{1} << 63;
    return {number_, past_other_ids + static_cast<std::uint64_t>(call.call_id) * engine::max_charges + index};
  }
  /// For a charge that this store took.
  KeyOperation settlement_of(const engine::StoreRequest& request, std::size_t index);

 private:
  struct Part {
    KeyLocation location;
    resp::Slot group = 0;
    int call = 0;  ///< Which of the decision's script calls has it, from 1. Zero if none has.
    ChargeId id{};
    bool has_reply = false;
    KeySnapshot snapshot;
  };
  /// A request in flight, with one part for each charge.
  struct Decision {
    LuaStore* owner = nullptr;
    engine::StoreRequest* request = nullptr;
    std::vector<Part> parts;
    int calls = 0;
    int awaited_calls = 0;
    Micros sent_at{};  ///< On the store's clock, roughly. Set only if there are holds.
  };

  /// Sends the parts that no call has yet, in one call for each group.
  void send_parts(Decision& decision);
  void send_group(Decision& decision, resp::Slot group);
  void resend(Decision& decision, int call);
  void read_call(Decision& decision, int call, Results* results);
  void conclude(Decision& decision);
  /// What gives back the charges of a call that failed, if it turns out to have taken them.
  OnLateResults late_reader(const Decision& decision, int call);
  /// For a charge that was granted.
  static KeyOperation undoing_of(const engine::Charge& charge, const Part& part);
  /// For a hold that may or may not have been taken.
  static KeyOperation closing_of(const engine::Charge& charge, const Part& part, Micros sent_at);
  ChargeId next_id() { return {number_, ++serial_}; }

  Link& link_;
  OpenHolds holds_;
  Observer observer_;
  std::uint64_t number_ = unique_number();
  std::uint64_t serial_ = 0;
  pool::Pool<Decision> decisions_;
};

}  // namespace penstock::redis
