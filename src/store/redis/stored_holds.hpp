#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "limits/ledger/shared_holds.hpp"
#include "store/redis/hold_record.hpp"
#include "store/redis/open_holds.hpp"

namespace penstock::redis {

/// Keeps each hold's record in the store under its id. A settlement first stores its costs beside the record,
/// unless some are there; then applies the stored ones, which a key takes once; then deletes the record. So
/// any node can finish one that another began. The node that made a hold renews it for as long as the record
/// exists. Only that node deletes the costs: if it finds neither, the store has lost the hold, and it puts it
/// back.
class StoredHolds final : public ledger::SharedHolds {
 public:
  /// `hand_over` stops the loop from renewing a charge, whichever `OpenHolds` has it.
  StoredHolds(net::Loop& loop, Link& link, OpenHolds& open_holds,
              std::function<void(const ChargeId&)> hand_over);

  void adopt(const std::string& id, const engine::Verdict& verdict, Micros lifetime,
             std::shared_ptr<const void> pin, std::function<void(bool)> done) override;
  void settle(const std::string& id, SetCosts set_costs, OnEnding done) override;

 private:
  using RecordPtr = std::shared_ptr<const HoldRecord>;
  using Schedule = std::multimap<resp::Clock::time_point, std::string>;

  /// A hold that this loop made.
  struct Own {
    RecordPtr record;
    resp::Clock::time_point ends_at;
    std::shared_ptr<const void> pin;
    Schedule::iterator next_visit;
    std::uint64_t rollbacks = 0;  ///< The node's count at the last renewal.
  };
  struct Settlement {
    std::string id;
    RecordPtr record;
    std::string costs;  ///< Packed, one for each entry.
    OnEnding done;
  };
  using SettlementPtr = std::shared_ptr<const Settlement>;

  void try_settle(const std::string& id, const SetCosts& set_costs, const OnEnding& done);
  void choose_costs(const SettlementPtr& settlement);
  void apply_costs(const SettlementPtr& settlement, const std::string& chosen);
  void delete_record(const SettlementPtr& settlement);
  void retry_failed();

  void schedule_visit(const std::string& id, Own& hold);
  void visit_due();
  void renew_if_open(const std::string& id);
  void renew(Own& hold, bool was_lost);
  /// For a hold of this loop whose record is gone. Calls back with whether it is there again.
  void put_back_unless_settled(const std::string& id, const std::function<void(bool)>& done);
  void store_record(const std::string& id, const Own& hold, resp::OnReply on_reply);
  void expire(const std::string& id, const RecordPtr& record);
  /// Ends at their held costs whichever of the record's charges are still open.
  void close_charges(const HoldRecord& record);
  void forget(const std::string& id);

  void ask(const std::string& id, std::initializer_list<std::string_view> words, resp::OnReply on_reply);
  std::string record_key(const std::string& id) const { return link_.keys().hold_key(id); }
  std::string costs_key(const std::string& id) const { return record_key(id) + "-costs"; }

  Link& link_;
  OpenHolds& open_holds_;
  std::function<void(const ChargeId&)> hand_over_;
  std::map<std::string, Own> own_;
  Schedule visits_;
  std::deque<std::pair<std::string, SetCosts>> failed_;  ///< Settlements to try again.
  net::Timer visit_timer_;
  net::Timer retry_timer_;
};

}  // namespace penstock::redis
