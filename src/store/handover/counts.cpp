#include "store/handover/counts.hpp"

#include <bit>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "store/codec/bytes.hpp"

namespace penstock::store::handover {
namespace {

using core::Cost;

constexpr std::size_t piece_size = 1 << 20;

/// Calls `visit(index, key)` for each of the request's concurrency charges.
template <class Visit>
void for_each_slot_charge(const engine::StoreRequest& request, Visit visit) {
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    const auto* key = std::get_if<engine::Digest>(&request.outcomes[i].settle_token.charged_to);
    if (key != nullptr && request.charges[i].limit->rule.algorithm == core::Algorithm::concurrency)
      visit(i, *key);
  }
}

void require_whole(bool is_whole) {
  if (!is_whole) throw std::runtime_error{"the last process's counts are damaged"};
}

}  // namespace

void OpenSlots::add(const engine::Digest& key, Cost slots) {
  // These are the bits of a digest that the store keeps.
  const auto entry =
      by_key_.try_emplace({key.low, static_cast<std::uint32_t>(key.high)}, Slots{key, Cost{}}).first;
  entry->second.count += slots;
  if (entry->second.count <= Cost{}) by_key_.erase(entry);
}

void OpenSlots::note_decision(const engine::StoreRequest& request) {
  for_each_slot_charge(request, [&](std::size_t i, const engine::Digest& key) {
    if (request.outcomes[i].taken) add(key, request.charges[i].cost);
  });
}

void OpenSlots::note_settlement(const engine::StoreRequest& request) {
  for_each_slot_charge(request, [&](std::size_t i, const engine::Digest& key) {
    if (request.outcomes[i].allowed) add(key, request.final_costs[i] - request.charges[i].cost);
  });
}

void OpenSlots::release(engine::Store& store, core::Instant now) {
  const engine::Limit limit{.rule =
                                core::make_rule(core::Algorithm::concurrency, {}, Cost{core::max_amount})};
  const Cost none;
  for (const auto& [name, slots] : std::exchange(by_key_, {})) {
    const engine::Charge charge{.limit = &limit, .cost = slots.count};
    engine::Outcome outcome;
    outcome.settle_token.charged_to = slots.key;
    engine::StoreRequest request;
    request.charges = {&charge, 1};
    request.outcomes = {&outcome, 1};
    request.final_costs = {&none, 1};
    store.settle(request, now);
  }
}

void write_counts(const engine::MemoryStore& memory, const std::function<void(std::string_view)>& write) {
  const engine::StoreLayout layout = memory.layout();
  std::string piece;
  codec::append(piece, format_version, layout.secret, static_cast<std::uint8_t>(layout.keys_by_shard.size()));
  for (const std::uint64_t keys : layout.keys_by_shard) codec::append(piece, keys);
  memory.for_each_key([&](const engine::KeyCopy& key, engine::KeyLog log) {
    codec::append(piece, key, static_cast<std::uint32_t>(log.size()));
    for (const core::LogEntry& entry : log) codec::append(piece, entry);
    if (piece.size() < piece_size) return;
    write(piece);
    piece.clear();
  });
  write(piece);
}

OpenSlots read_counts(std::string_view bytes, engine::MemoryStore& memory, std::size_t max_keys) {
  codec::Reader reader{bytes};
  if (reader.read<std::uint32_t>() != format_version)
    throw std::runtime_error{"the last process's counts are in another release's format"};
  engine::StoreLayout layout{.secret = reader.read<engine::SipKey>()};
  layout.keys_by_shard.resize(reader.read<std::uint8_t>());
  for (std::uint64_t& keys : layout.keys_by_shard) {
    keys = reader.read<std::uint64_t>();
    require_whole(keys <= bytes.size() / sizeof(engine::KeyCopy));
  }
  require_whole(std::has_single_bit(layout.keys_by_shard.size()) && !reader.ran_out());
  memory.adopt_layout(layout, max_keys);

  OpenSlots slots;
  std::vector<core::LogEntry> log;
  for (auto left = std::reduce(layout.keys_by_shard.begin(), layout.keys_by_shard.end()); left > 0; --left) {
    const auto key = reader.read<engine::KeyCopy>();
    const auto entries = reader.read<std::uint32_t>();
    require_whole(!reader.ran_out() && entries <= reader.rest().size() / sizeof(core::LogEntry));
    log.resize(entries);
    for (core::LogEntry& entry : log) entry = reader.read<core::LogEntry>();
    memory.add_key(key, log);
    if (key.in_flight) slots.add(key.digest, key.state.used);
  }
  return slots;
}

}  // namespace penstock::store::handover
