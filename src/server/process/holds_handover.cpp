#include "server/process/holds_handover.hpp"

#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/log/log.hpp"
#include "limits/engine/system_clock.hpp"
#include "server/process/wait_for.hpp"

namespace penstock::process {
namespace {

constexpr const char* saved_holds_kind = "saved";
constexpr const char* saved_holds_name = "holds";

store::handover::Hold hold_to_pass(const std::string& id, const engine::StoreRequest& settlement,
                                   core::Micros lifetime) {
  return {
      id, lifetime,
      store::handover::write_request(store::handover::Operation::settle, settlement, engine::system_now())};
}

}  // namespace

HoldsHandover::HoldsHandover(net::Loop& loop, service::HoldDirectory& directory, engine::Store& store)
    : loop_(loop), directory_(directory), store_(store), carried_(loop, store) {
  directory.set_fallback([this, &loop](const std::string& id, const service::Costs& costs, auto report) {
    loop.post([this, id, costs, report = std::move(report)] { report(settle(id, costs)); });
  });
}

void HoldsHandover::pass_to(upgrade::HoldKeeper& successor) {
  carried_.forward_to(successor);
  directory_.pass_holds_to([&successor](const auto&... hold) { successor.keep(hold_to_pass(hold...)); });
}

void HoldsHandover::gather() {
  directory_.pass_holds_to([this](const auto&... hold) {
    loop_.post([this, passed = hold_to_pass(hold...)] { carried_.keep(passed); });
  });
}

void HoldsHandover::save(ledger::RecordMirror& records) {
  // This comes after the tasks that bring the workers' holds.
  wait_for<bool>(loop_, [this](auto reply) { loop_.post([reply] { reply(true); }); });
  const std::vector<store::handover::Hold> holds = carried_.take_all();
  if (holds.empty()) return;
  const core::Instant now = engine::system_now();
  for (const store::handover::Hold& hold : holds) carried_.keep(hold);
  carried_.expire_all();
  const std::string error = write(records, {.kind = saved_holds_kind,
                                            .name = saved_holds_name,
                                            .value = upgrade::write_saved_holds(holds, now),
                                            .expires = now.wall + holds.back().lifetime});
  if (!error.empty()) log::warning("{} open holds keep the cost that they held: {}", holds.size(), error);
}

void HoldsHandover::reopen(ledger::RecordMirror& records, engine::MemoryStore& memory,
                           upgrade::KeptCounts kept) {
  const ledger::Record* saved = records.find(saved_holds_kind, saved_holds_name);
  if (saved == nullptr) return;
  const std::string bytes = saved->value.value_or("");
  try {
    // They are deleted first, so that none can be settled again after a crash.
    const std::string error = write(records, {.kind = saved_holds_kind, .name = saved_holds_name});
    if (!error.empty()) throw std::runtime_error{error};
    for (store::handover::Hold& hold : upgrade::reopen_saved_holds(bytes, memory, kept, engine::system_now()))
      carried_.keep(std::move(hold));
  } catch (const std::runtime_error& error) {
    log::warning("the holds that were open at the last stop keep the cost that they held: {}", error.what());
  }
}

std::string HoldsHandover::write(ledger::RecordMirror& records, const ledger::RecordChange& change) {
  const auto start = [&](auto reply) { records.change({change}, ledger::Durability::stored, reply); };
  return wait_for<ledger::Result<ledger::ChangeResult>>(loop_, start).error;
}

service::HoldResult HoldsHandover::settle(const std::string& id, const service::Costs& costs) {
  auto hold = carried_.take(id);
  if (!hold) return service::HoldResult::no_such_hold();
  store::handover::ReceivedRequest request{hold->settlement};
  try {
    request.set_final_costs([&costs](std::span<engine::Charge> charges) { costs.apply_to(charges); });
  } catch (const std::invalid_argument& error) {
    carried_.keep(std::move(*hold));
    return {400, error.what()};
  }
  store_.settle(request, engine::system_now());
  return {};
}

}  // namespace penstock::process
