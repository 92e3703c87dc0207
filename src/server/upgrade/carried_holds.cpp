#include "server/upgrade/carried_holds.hpp"

#include <utility>

#include "limits/engine/system_clock.hpp"

namespace penstock::upgrade {
namespace {

store::handover::Hold hold_of(net::ExpiringMap<std::string>::Entry entry) {
  return {std::move(entry.id), entry.lifetime, std::move(entry.value)};
}

}  // namespace

CarriedHolds::CarriedHolds(net::Loop& loop, engine::Store& store)
    : settlements_(loop, [&store](std::string settlement) {
        store::handover::ReceivedRequest request{std::move(settlement)};
        store.settle(request, engine::system_now());
      }) {}

void CarriedHolds::keep(store::handover::Hold hold) {
  if (next_ != nullptr) return next_->keep(std::move(hold));
  settlements_.add({std::move(hold.id), hold.lifetime, std::move(hold.settlement)});
}

std::optional<store::handover::Hold> CarriedHolds::take(const std::string& id) {
  if (next_ != nullptr) return next_->take(id);
  if (settlements_.find(id) == nullptr) return std::nullopt;
  return hold_of(settlements_.take(id));
}

std::vector<store::handover::Hold> CarriedHolds::take_all() {
  std::vector<store::handover::Hold> holds;
  while (!settlements_.is_empty()) holds.push_back(hold_of(settlements_.take_soonest()));
  return holds;
}

void CarriedHolds::forward_to(HoldKeeper& next) {
  next_ = &next;
  for (store::handover::Hold& hold : take_all()) next.keep(std::move(hold));
}

}  // namespace penstock::upgrade
