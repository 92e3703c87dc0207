#include "limits/ledger/calls.hpp"

#include <iterator>
#include <utility>

namespace penstock::ledger {

CallPosition CallQuery::position_of(const CallRecord& call) const {
  return {dearest_first ? call.usage.usd.count() : 0, call.sequence, call.id};
}

void CallPicker::add(CallRecord call) {
  const engine::Usage& usage = call.usage;
  const auto& id = query_.request_id;
  if (!query_.filter.matches(day_of(call.admitted_at), usage) || (query_.over && usage.usd <= *query_.over) ||
      (id && *id != usage.request_id && *id != usage.provider_request_id)) {
    return;
  }
  CallPosition position = query_.position_of(call);
  if (query_.after && position >= *query_.after) return;
  page_.insert_or_assign(std::move(position), std::move(call));
  if (page_.size() > query_.limit) page_.erase(std::prev(page_.end()));
}

const CallRecord* CallPicker::last() const {
  return page_.empty() || page_.size() < query_.limit ? nullptr : &page_.rbegin()->second;
}

std::vector<CallRecord> CallPicker::finish() {
  std::vector<CallRecord> calls;
  calls.reserve(page_.size());
  for (auto& [position, call] : page_) calls.push_back(std::move(call));
  return calls;
}

}  // namespace penstock::ledger
