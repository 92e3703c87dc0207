#include "store/redis/batch.hpp"

#include <algorithm>
#include <utility>

#include "base/check/invariant.hpp"
#include "embedded/key_records_lua.hpp"
#include "embedded/operations_lua.hpp"
#include "embedded/sliding_log_lua.hpp"
#include "embedded/states_lua.hpp"
#include "embedded/steps_lua.hpp"
#include "store/redis/key_snapshot.hpp"

namespace penstock::redis {
namespace {

constexpr std::size_t key_uses_in_full_batch = 256;

bool has_log(const core::Rule& rule) {
  return rule.algorithm == core::Algorithm::sliding_log;
}

bool same_rule(const core::Rule& a, const core::Rule& b) {
  return a.algorithm == b.algorithm && a.rate == b.rate && a.capacity == b.capacity &&
         a.calendar == b.calendar && a.billing == b.billing && a.carries_excess == b.carries_excess &&
         a.lapsed_grant == b.lapsed_grant;
}

/// Keeps a cost within what a Lua double holds exactly. A larger one cannot fit and cannot raise a level
/// further, so nothing is lost.
Cost within_doubles(Cost cost) {
  return std::clamp(cost, Cost{} - core::max_level, core::max_level);
}

OnLateResults skipper_of_results(core::Algorithm algorithm) {
  return [algorithm](const LateResults& late) {
    if (late.results != nullptr) KeySnapshot{}.read({.algorithm = algorithm}, *late.results);
  };
}

}  // namespace

WindowEdges calendar_edges(const core::Rule& rule, Micros wall) {
  if (rule.rate.span == core::CalendarSpan::none) return {};
  Micros start{};
  Micros end = wall - 2 * rule.rate.period;
  while (end <= wall) start = std::exchange(end, core::window_end(rule, end));
  return {start, end, core::window_end(rule, end)};
}

const resp::Script& Batch::script() {
  static const resp::Script whole{std::string{embedded::steps_lua}
                                      .append(embedded::sliding_log_lua)
                                      .append(embedded::states_lua)
                                      .append(embedded::key_records_lua)
                                      .append(embedded::operations_lua)};
  return whole;
}

void Batch::decide(engine::Intent intent, std::size_t charges, OnResults on_results,
                   std::function<OnLateResults()> late_reader) {
  check::invariant(charges_to_come_ == 0, "a decision's charges are all added before the next decision");
  intent_ = intent;
  charges_to_come_ = charges;
  readers_.push_back(std::move(on_results));
  late_readers_.push_back(std::move(late_reader));
  needs_receipt_ = needs_receipt_ || intent == engine::Intent::charge;
}

void Batch::charge(const engine::Charge& charge, const KeyLocation& location, const ChargeId& id) {
  if (!check::invariant(charges_to_come_ > 0, "a charge follows its decision")) return;
  const engine::Limit& limit = *charge.limit;
  // A look at a budget must not count the overdrafts of a node that has died.
  const bool expires_holds = intent_ == engine::Intent::peek && limit.unit == engine::Unit::usd;
  const OpenSetUse set_use = std::max(set_use_of(limit.rule, limit.lease, charge.must_settle()),
                                      expires_holds ? OpenSetUse::expires_leases : OpenSetUse::plain);
  const LimitFlags flags{limit.lease, set_use, limit.shadow, limit.overdraws, is_never_evicted(charge)};
  Packer out{operations_};
  out.byte(intent_).byte(--charges_to_come_ > 0);
  out.raw(number_of(limit.rule, flags)).raw(number_of(location)).number(within_doubles(charge.cost));
  if (flags.set_use != OpenSetUse::plain) write_set_numbers(limit.rule, flags.set_use, location).raw(id);
  if (flags.set_use == OpenSetUse::holds) out.number(charge.overdraft);
}

void Batch::add(const KeyOperation& operation, OnResults on_results, OnLateResults on_late) {
  const core::Rule& rule = operation.rule;
  const LimitFlags flags{.lease = operation.lease,
                         .set_use = set_use_of(rule, operation.lease, operation.is_hold),
                         .never_evicted = operation.never_evicted,
                         .edges = operation.edges};
  Packer out{operations_};
  out.byte(operation.operation).byte(false);
  out.raw(number_of(rule, flags)).raw(number_of(operation.location)).number(within_doubles(operation.amount));
  write_set_numbers(rule, flags.set_use, operation.location).raw(operation.id);
  if (flags.set_use == OpenSetUse::holds) out.number(operation.overdraft);
  out.number(within_doubles(operation.change)).state(operation.after);
  if (operation.operation == Operation::put_back) out.raw(number_of(operation.location.lowering()));
  if (on_results) readers_.push_back(std::move(on_results));
  if (on_late) {
    needs_receipt_ = true;
    has_plain_refund_ = has_plain_refund_ || operation.change < Cost{};
    late_readers_.emplace_back([on_late = std::move(on_late)] { return on_late; });
  } else if (operation.operation == Operation::put_back || operation.operation == Operation::take_lease) {
    late_readers_.emplace_back([algorithm = rule.algorithm] { return skipper_of_results(algorithm); });
  }
}

Batch::OpenSetUse Batch::set_use_of(const core::Rule& rule, Micros lease, bool is_hold) {
  if (is_hold) return OpenSetUse::holds;
  // A lease stays in a log's sum until it is seen to end, even if the limit has since lost its lease.
  return lease > Micros{} || has_log(rule) ? OpenSetUse::expires_leases : OpenSetUse::plain;
}

Packer Batch::write_set_numbers(const core::Rule& rule, OpenSetUse set_use, const KeyLocation& location) {
  constexpr std::uint16_t none = 0;
  Packer out{operations_};
  out.raw(has_log(rule) ? number_of(location, KeyPart::log) : none);
  return out.raw(set_use != OpenSetUse::plain ? number_of(location, KeyPart::open) : none);
}

std::uint16_t Batch::number_of(const core::Rule& rule, const LimitFlags& flags) {
  auto known = std::ranges::find_if(
      rules_, [&](const auto& each) { return each.second == flags && same_rule(each.first, rule); });
  if (known == rules_.end()) known = rules_.insert(known, {rule, flags});
  return static_cast<std::uint16_t>(known - rules_.begin() + 1);
}

std::uint16_t Batch::number_of(const KeyLocation& location, KeyPart part) {
  ++key_uses_;
  auto known = std::ranges::find(keys_, std::pair{location, part});
  if (known == keys_.end()) known = keys_.insert(known, {location, part});
  return static_cast<std::uint16_t>(known - keys_.begin() + 1);
}

bool Batch::full() const {
  return key_uses_ >= key_uses_in_full_batch;
}

std::string Batch::command(const RunWindow& window, Micros hold_ttl) const {
  std::string request;
  Packer out{request};
  out.number(window.earliest).number(window.deadline).number(hold_ttl).number(window.test_time);
  const bool checks_receipt =
      needs_receipt_ && (in_cluster_ || has_plain_refund_) && receipt_.place != Receipt::Place::after_move;
  out.raw(receipt_.serial).text(receipt_.key).byte(checks_receipt);
  out.raw(static_cast<std::uint16_t>(rules_.size()));
  for (const auto& [rule, flags] : rules_) {
    out.byte(rule.algorithm)
        .byte(flags.set_use)
        .byte(flags.shadow)
        .byte(flags.overdraws)
        .byte(rule.carries_excess)
        .byte(flags.never_evicted);
    out.number(rule.rate.amount).number(rule.rate.period).number(rule.capacity);
    out.number(flags.lease);
    const WindowEdges edges =
        flags.edges == WindowEdges{} ? calendar_edges(rule, window.earliest) : flags.edges;
    for (const Micros edge : edges) out.number(edge);
    if (rule.carries_excess) out.number(rule.lapsed_grant.amount).number(rule.lapsed_grant.until);
  }
  request += operations_;

  std::string command;
  command.reserve(keys_.size() * 80 + request.size() + 128);
  resp::Writer writer{command};
  spans_slots() ? write_across_slots(writer, request) : write_declaring_keys(writer, request);
  return command;
}

/// While a slot is being moved, a command on a key that is not there fails, even in the middle of a script,
/// and a set is gone as soon as it is empty. So a call with sets also declares a key that never exists, which
/// makes the Cluster put it off until the move is over.
void Batch::write_declaring_keys(resp::Writer& writer, std::string_view request) const {
  const bool has_sets =
      std::ranges::any_of(keys_, [](const auto& key) { return key.second != KeyPart::state; });
  const bool awaits_moves = in_cluster_ && (has_sets || receipt_.place == Receipt::Place::after_move);
  const std::size_t count = keys_.size() + (awaits_moves ? 1 : 0);
  writer.array(4 + count).bulk("EVALSHA").bulk(script().sha).bulk(std::to_string(count));
  for (const auto& [location, part] : keys_) layout_.write_name(writer, location, part);
  if (awaits_moves) layout_.write_name(writer, keys_.front().first, KeyPart::absent);
  writer.bulk(request);
}

/// The first key is declared too, since a proxy needs one to choose the server by. A name that never exists,
/// in its place, makes the call bounce while that slot is being moved.
void Batch::write_across_slots(resp::Writer& writer, std::string_view request) const {
  std::string sets;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i].second != KeyPart::state) Packer{sets}.raw(static_cast<std::uint16_t>(i + 1));
  }
  writer.array(6 + keys_.size()).bulk("EVALSHA").bulk(script().sha).bulk("1");
  layout_.write_name(writer, keys_.front().first,
                     receipt_.place == Receipt::Place::after_move ? KeyPart::absent : KeyPart::state);
  writer.bulk(request).bulk(sets);
  for (const auto& [location, part] : keys_) layout_.write_name(writer, location, part);
}

bool Batch::spans_slots() const {
  const resp::Slot first = slot();
  return in_cluster_ &&
         std::ranges::any_of(keys_, [first](const auto& key) { return key.first.slot() != first; });
}

std::vector<resp::Slot> Batch::slots_of(Unpacker numbers) const {
  std::vector<resp::Slot> slots;
  while (!numbers.at_end()) {
    const std::size_t number = numbers.raw<std::uint16_t>();
    if (number == 0 || number > keys_.size()) break;
    slots.push_back(keys_[number - 1].first.slot());
  }
  return slots;
}

void Batch::bounce() const {
  for (const auto& resend : resends_) resend();
}

std::vector<OnLateResults> Batch::late_readers() const {
  std::vector<OnLateResults> readers;
  readers.reserve(late_readers_.size());
  for (const auto& make : late_readers_) readers.push_back(make());
  return readers;
}

void Batch::deliver(Results* results) const {
  for (const OnResults& reader : readers_) reader(results);
}

}  // namespace penstock::redis
