#include "server/upgrade/carried_holds.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "limits/engine/system_clock.hpp"

namespace penstock::upgrade {

CarriedHolds::CarriedHolds(net::Loop& loop, engine::Store& store)
    : loop_(loop), store_(store), timer_(loop, [this] { expire_until(loop_.now()); }) {}

void CarriedHolds::keep(store::handover::Hold hold) {
  if (next_ != nullptr) return next_->keep(std::move(hold));
  const auto lifetime = std::chrono::ceil<net::Millis>(std::max(hold.lifetime, core::Micros{}));
  const auto expiry = expiries_.emplace(loop_.now() + lifetime, hold.id);
  if (expiry == expiries_.begin()) timer_.start(lifetime);
  by_id_.emplace(std::move(hold.id), Kept{std::move(hold.settlement), expiry});
}

std::optional<store::handover::Hold> CarriedHolds::take(const std::string& id) {
  if (next_ != nullptr) return next_->take(id);
  if (!by_id_.contains(id)) return std::nullopt;
  return remove(id);
}

void CarriedHolds::forward_to(HoldKeeper& next) {
  next_ = &next;
  while (!by_id_.empty()) next.keep(remove(by_id_.begin()->first));
}

store::handover::Hold CarriedHolds::remove(std::string id) {
  Kept kept = std::move(by_id_.extract(id).mapped());
  const net::Millis lifetime = kept.expiry->first - loop_.now();
  expiries_.erase(kept.expiry);
  return {std::move(id), lifetime, std::move(kept.settlement)};
}

void CarriedHolds::expire_until(net::Millis time) {
  while (!expiries_.empty() && expiries_.begin()->first <= time) {
    store::handover::ReceivedRequest request{remove(expiries_.begin()->second).settlement};
    store_.settle(request, engine::system_now());
  }
  if (!expiries_.empty()) timer_.start(expiries_.begin()->first - time);
}

}  // namespace penstock::upgrade
