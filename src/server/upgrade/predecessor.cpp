#include "server/upgrade/predecessor.hpp"

#include <exception>
#include <utility>

#include "base/log/log.hpp"
#include "limits/engine/system_clock.hpp"
#include "store/handover/request_codec.hpp"

namespace penstock::upgrade {

Predecessor::Predecessor(net::Loop& loop, Channel channel, engine::Store& store, HoldKeeper& holds,
                         store::handover::OpenSlots slots, OnBan on_ban)
    : channel_(std::move(channel)),
      store_(store),
      holds_(holds),
      slots_(std::move(slots)),
      on_ban_(std::move(on_ban)),
      watch_(loop, channel_.descriptor(), [this] { on_readable(); }) {
  channel_.send(message::serving);
  while (!has_passed_holds_ && !has_ended_) serve_next();
}

void Predecessor::on_readable() {
  if (has_ended_) return;
  if (!channel_.is_readable()) return watch_.clear_ready(net::Watch::readable);
  serve_next();
}

void Predecessor::serve_next() {
  auto bytes = channel_.receive();
  if (!bytes) {
    has_ended_ = true;
    watch_.want(0);
    slots_.release(store_, engine::system_now());
    return log::info("the old process has ended");
  }
  try {
    channel_.send(carry_out(std::move(*bytes)));
  } catch (const std::exception& error) {
    log::error("cannot serve the old process: {}", error.what());
    channel_.close();
  }
  watch_.want(net::Watch::readable);
}

std::string Predecessor::carry_out(std::string bytes) {
  using store::handover::Operation;
  using store::handover::ReceivedRequest;
  switch (static_cast<Operation>(bytes.at(0))) {
    case Operation::keep_hold: {
      store::handover::Hold hold = store::handover::read_hold(bytes);
      slots_.note_settlement(ReceivedRequest{hold.settlement});  // Its slots outlive the old process.
      holds_.keep(std::move(hold));
      return {};
    }
    case Operation::take_hold: {
      const auto hold = holds_.take(bytes.substr(1));
      if (!hold) return {};
      slots_.note_decision(ReceivedRequest{hold->settlement});
      return store::handover::write_hold(*hold);
    }
    case Operation::keep_ban:
      on_ban_(std::string_view{bytes}.substr(1));
      return {};
    case Operation::holds_passed:
      has_passed_holds_ = true;
      return {};
    default:
      return decide_or_settle(std::move(bytes));
  }
}

std::string Predecessor::decide_or_settle(std::string bytes) {
  store::handover::ReceivedRequest request{std::move(bytes)};
  if (request.operation() == store::handover::Operation::decide) {
    store_.decide(request, engine::system_now());
    if (!request.unavailable) slots_.note_decision(request);
  } else {
    store_.settle(request, engine::system_now());
    slots_.note_settlement(request);
  }
  return store::handover::write_result(request);
}

}  // namespace penstock::upgrade
