#include "store/local/local_store.hpp"

#include <algorithm>
#include <array>

#include "limits/engine/verdict.hpp"
#include "store/sqlite/recording.hpp"

namespace penstock::store::local {
namespace {

using core::Cost;
using core::Instant;
using engine::Charge;
using engine::Completion;
using engine::StoreRequest;
using sqlite::Event;

bool touches_disk(const StoreRequest& request) {
  return request.usage != nullptr ||
         std::ranges::any_of(request.charges, [](const Charge& charge) { return is_durable(*charge.limit); });
}

bool spends_dollars(const Charge& charge) {
  return charge.limit->unit == engine::Unit::usd && is_durable(*charge.limit) && charge.cost > Cost{};
}

/// Whether the request must be refused unless its charges can be written.
bool needs_disk(const StoreRequest& request) {
  return std::ranges::any_of(request.charges, [](const Charge& charge) {
    return spends_dollars(charge) && !charge.limit->shadow &&
           charge.limit->on_failure == engine::OnFailure::deny;
  });
}

}  // namespace

LocalStore::LocalStore(sqlite::DataDir& data, const std::function<void()>& request_flush)
    : data_(data), memory_(data.memory()), batcher_(memory_, request_flush), uncommitted_(request_flush) {}

Completion LocalStore::decide(StoreRequest& request, Instant now) {
  if (successor_ != nullptr) [[unlikely]]
    return successor_->decide(request, now);
  if (!touches_disk(request)) return batcher_.decide(request, now);
  sqlite::DatabaseWriter* const writer = data_.try_open(now);
  if (writer == nullptr && needs_disk(request)) {
    request.unavailable = true;
    return Completion::done;
  }
  memory_.decide(request, now);
  if (writer == nullptr || request.intent == engine::Intent::peek) return Completion::done;
  if (request.intent == engine::Intent::reset)
    return complete_after_commit(*writer, {&request, Event::reset}, now);
  if (!engine::verdict_of(request).allowed) return Completion::done;
  if (std::ranges::any_of(request.charges, spends_dollars)) {
    return complete_after_commit(*writer, {&request, Event::admitted}, now);
  }
  writer->append(Event::admitted, request, now);
  return Completion::done;
}

Completion LocalStore::settle(StoreRequest& request, Instant now) {
  if (successor_ != nullptr) [[unlikely]]
    return successor_->settle(request, now);
  memory_.settle(request, now);
  if (!request.settle_state.journaled) return Completion::done;
  sqlite::DatabaseWriter& writer = *data_.writer();
  if (request.usage != nullptr || std::ranges::any_of(request.charges, spends_dollars)) {
    const bool is_orphaned = request.usage != nullptr && request.usage->releasable;
    return complete_after_commit(writer, {&request, is_orphaned ? Event::orphaned : Event::settled}, now);
  }
  writer.append(Event::settled, request, now);
  return Completion::done;
}

Completion LocalStore::complete_after_commit(sqlite::DatabaseWriter& writer, Uncommitted change,
                                             Instant now) {
  const sqlite::DatabaseWriter::Mark mark =
      writer.append(change.event, *change.request, now, sqlite::DatabaseWriter::Urgency::awaited);
  if (uncommitted_.empty()) mark_ = mark;
  uncommitted_.push(change);
  return Completion::pending;
}

void LocalStore::flush() {
  batcher_.flush();
  if (uncommitted_.empty()) return;
  const bool committed = data_.writer()->commit(mark_);
  uncommitted_.flush([&](const Uncommitted& each) {
    if (!committed && each.event == Event::admitted && needs_disk(*each.request)) take_back(*each.request);
    each.request->on_complete();
  });
}

/// Turns an admission that could not be written into a refusal that costs nothing.
void LocalStore::take_back(StoreRequest& request) {
  const std::array<Cost, engine::max_charges> no_costs{};
  const engine::Usage no_usage;
  StoreRequest undoing = request;
  undoing.final_costs = std::span{no_costs}.first(request.charges.size());
  undoing.usage = &no_usage;
  const Instant now = data_.now();
  memory_.settle(undoing, now);
  data_.writer()->append(Event::settled, undoing, now);
  request.unavailable = true;
}

}  // namespace penstock::store::local
