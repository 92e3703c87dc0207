#include "library/limiters/open_request.hpp"

#include <penstock/decision.hpp>
#include <utility>

namespace penstock::detail {

void EndRequest::operator()(OpenRequest* request) const {
  request->end();
}

void OpenRequest::open(std::span<const engine::Charge> charges, engine::AcquireOptions options,
                       const std::stop_token& stop) {
  if (stop.stop_requested()) return;
  engine_.adopt_thread();
  due_ = core::never;
  asked_under_ = options.pin;
  permit_ = engine_.acquire(charges, std::move(options), *this);
  follow_change();
}

void OpenRequest::poll(const std::stop_token& stop) {
  if (stop.stop_requested() && permit_.waiting()) return close_permit();
  follow_change();
  due_ = core::never;
  engine_.poll();
  follow_change();
}

// Moves a waiting request to the limits that are now in force. `set_rate` wakes only the requests that are in
// line at that moment, so one that was about to join the line notices the change here.
void OpenRequest::follow_change() {
  if (!permit_ || !permit_.waiting()) return;
  const auto changed = shared_.limits.changed();
  if (changed == asked_under_) return;
  asked_under_ = changed;
  permit_.replace_limits(changed->limits, changed);
}

void OpenRequest::close_permit() {
  engine_.adopt_thread();
  if (std::exchange(refunds_, false)) permit_.cancel();
  permit_ = {};
}

}  // namespace penstock::detail
