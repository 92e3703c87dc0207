#include "server/process/holds_handover.hpp"

#include <span>
#include <stdexcept>
#include <utility>

#include "limits/engine/system_clock.hpp"

namespace penstock::process {

HoldsHandover::HoldsHandover(net::Loop& loop, service::HoldDirectory& directory, engine::Store& store)
    : directory_(directory), store_(store), carried_(loop, store) {
  directory.set_fallback([this, &loop](const std::string& id, const service::Costs& costs, auto report) {
    loop.post([this, id, costs, report = std::move(report)] { report(settle(id, costs)); });
  });
}

void HoldsHandover::pass_to(upgrade::HoldKeeper& successor) {
  carried_.forward_to(successor);
  directory_.pass_holds_to(
      [&successor](const std::string& id, const engine::StoreRequest& settlement, core::Micros lifetime) {
        using store::handover::Operation;
        successor.keep({id, lifetime,
                        store::handover::write_request(Operation::settle, settlement, engine::system_now())});
      });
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
