#include "server/upgrade/predecessor.hpp"

#include <exception>
#include <utility>

#include "base/log/log.hpp"
#include "limits/engine/system_clock.hpp"
#include "store/handover/request_codec.hpp"

namespace penstock::upgrade {

Predecessor::Predecessor(net::Loop& loop, Channel channel, engine::Store& store, net::Task flush,
                         store::handover::OpenSlots slots)
    : channel_(std::move(channel)),
      store_(store),
      flush_(std::move(flush)),
      slots_(std::move(slots)),
      watch_(loop, channel_.descriptor(), [this] { on_readable(); }) {
  channel_.send(message::serving);
  watch_.want(net::Watch::readable);
}

void Predecessor::on_readable() {
  if (has_ended_) return;
  if (!channel_.is_readable()) return watch_.clear_ready(net::Watch::readable);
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
  store::handover::ReceivedRequest request{std::move(bytes)};
  if (request.operation() == store::handover::Operation::decide) {
    if (store_.decide(request, engine::system_now()) == engine::Completion::pending) flush_();
    if (!request.unavailable) slots_.note_decision(request);
  } else {
    if (store_.settle(request, engine::system_now()) == engine::Completion::pending) flush_();
    slots_.note_settlement(request);
  }
  return store::handover::write_result(request);
}

}  // namespace penstock::upgrade
