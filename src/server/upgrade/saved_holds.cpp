#include "server/upgrade/saved_holds.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <utility>

#include "limits/core/steps.hpp"
#include "store/codec/bytes.hpp"
#include "store/handover/counts.hpp"

namespace penstock::upgrade {
namespace {

engine::Outcome decide_alone(const engine::Charge& charge, engine::Intent intent, engine::MemoryStore& memory,
                             core::Instant now) {
  engine::Outcome outcome;
  engine::StoreRequest request;
  request.intent = intent;
  request.charges = {&charge, 1};
  request.outcomes = {&outcome, 1};
  memory.decide(request, now);
  return outcome;
}

/// Makes a settlement fit this process's keys and its steady clock.
std::string reopened_settlement(std::string settlement, engine::MemoryStore& memory, KeptCounts kept,
                                core::Instant saved_at, core::Instant now) {
  store::handover::ReceivedRequest request{std::move(settlement)};
  std::vector<engine::Charge> charges{request.charges.begin(), request.charges.end()};
  for (std::size_t i = 0; i < charges.size(); ++i) {
    engine::Charge& charge = charges[i];
    engine::Outcome& outcome = request.outcomes[i];
    const core::Algorithm algorithm = charge.limit->rule.algorithm;
    if (!outcome.allowed) continue;
    if (algorithm == core::Algorithm::concurrency) {
      outcome = decide_alone(charge, engine::Intent::charge, memory, now);
      continue;
    }
    const bool is_durable = engine::is_durable(*charge.limit);
    charge.hold = false;
    outcome.allowed =
        is_durable || kept == KeptCounts::all;  // A key that starts afresh has nothing to correct.
    outcome.settle_token.charged_to =
        decide_alone(charge, engine::Intent::peek, memory, now).settle_token.charged_to;
    if (!is_durable || core::follows_wall_clock(algorithm)) continue;
    core::Micros& stamp = outcome.settle_token.after.stamp;
    stamp += (now.steady - now.wall) - (saved_at.steady - saved_at.wall);
    // A log is refunded from the entries up to the stamp, which readings of two clocks may put too early.
    if (algorithm == core::Algorithm::sliding_log) stamp += std::chrono::milliseconds{1};
  }
  request.charges = charges;
  return store::handover::write_request(store::handover::Operation::settle, request, now);
}

}  // namespace

std::string write_saved_holds(std::span<const store::handover::Hold> holds, core::Instant now) {
  std::string bytes;
  store::codec::append(bytes, store::handover::format_version, now.steady, now.wall);
  for (const store::handover::Hold& hold : holds) {
    const std::string written = store::handover::write_hold(hold);
    store::codec::append(bytes, static_cast<std::uint32_t>(written.size()));
    bytes += written;
  }
  return bytes;
}

std::vector<store::handover::Hold> reopen_saved_holds(std::string_view bytes, engine::MemoryStore& memory,
                                                      KeptCounts kept, core::Instant now) {
  store::codec::Reader reader{bytes};
  if (reader.read<std::uint32_t>() != store::handover::format_version)
    throw std::runtime_error{"they are in another release's format"};
  core::Instant saved_at;
  saved_at.steady = reader.read<core::Micros>();
  saved_at.wall = reader.read<core::Micros>();
  std::vector<store::handover::Hold> holds;
  while (!reader.rest().empty()) {
    store::handover::Hold hold = store::handover::read_hold(reader.take(reader.read<std::uint32_t>()));
    hold.lifetime -= std::max(now.wall - saved_at.wall, core::Micros{});
    if (hold.lifetime <= core::Micros{}) continue;
    hold.settlement = reopened_settlement(std::move(hold.settlement), memory, kept, saved_at, now);
    holds.push_back(std::move(hold));
  }
  return holds;
}

}  // namespace penstock::upgrade
