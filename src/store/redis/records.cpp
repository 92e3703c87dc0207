#include "store/redis/records.hpp"

#include <algorithm>
#include <iterator>

#include "embedded/calls_lua.hpp"
#include "store/redis/batch.hpp"
#include "store/redis/cost_lifetime.hpp"
#include "store/redis/link.hpp"

namespace penstock::redis {
namespace {

core::Rule unpack_rule(Unpacker& in) {
  const std::int64_t last_algorithm = std::ssize(core::algorithm_names) - 1;
  core::Rule rule{.algorithm = static_cast<core::Algorithm>(std::min(in.number(), last_algorithm))};
  rule.rate = {in.cost(), in.time()};
  rule.capacity = in.cost();
  return rule;
}

}  // namespace

std::string usage_of_day(std::chrono::sys_days day) {
  return "usage:" + std::to_string(day.time_since_epoch().count());
}

std::string pack_row_name(const ledger::UsageRow& row) {
  const engine::Usage& usage = row.usage;
  std::string name;
  Packer out{name};
  out.number(row.day.time_since_epoch().count()).number(row.prompt_band).byte(usage.basis).text(usage.model);
  if (!usage.team.empty() || !usage.key_id.empty() || !usage.tags.empty())
    out.text(usage.team).text(usage.key_id).text(usage.tags);
  return name;
}

std::string pack_sums(const engine::Usage& usage) {
  std::string sums;
  Packer out{sums};
  for (const auto figure : ledger::usage_counts) out.number(usage.*figure);
  out.number(usage.usd.count());
  return sums;
}

ledger::UsageRow unpack_row(std::string tenant, std::string_view name, std::string_view sums) {
  Unpacker in{name};
  ledger::UsageRow row{std::chrono::sys_days{std::chrono::days{in.number()}}, in.number()};
  engine::Usage& usage = row.usage;
  usage.tenant = std::move(tenant);
  usage.basis = std::min(static_cast<engine::Basis>(in.raw<std::uint8_t>()), engine::Basis::kept_hold);
  for (std::string* text : {&usage.model, &usage.team, &usage.key_id, &usage.tags}) *text = in.text();
  in = Unpacker{sums};
  for (const auto figure : ledger::usage_counts) usage.*figure = in.number();
  usage.usd = core::Money{in.number()};
  return row;
}

std::string pack_call_record(Micros admitted_at, const engine::Usage& usage) {
  std::string bytes;
  Packer out{bytes};
  out.number(admitted_at).text(usage.tenant).text(pack_row_name({.usage = usage})).text(pack_sums(usage));
  out.text(usage.request_id).text(usage.provider_request_id).number(usage.status).number(usage.duration);
  return bytes;
}

ledger::CallRecord unpack_call_record(std::string_view bytes) {
  Unpacker in{bytes};
  ledger::CallRecord call{.admitted_at = in.time()};
  std::string tenant = in.text();
  const std::string name = in.text();
  call.usage = unpack_row(std::move(tenant), name, in.text()).usage;
  call.usage.request_id = in.text();
  call.usage.provider_request_id = in.text();
  call.usage.status = static_cast<std::int32_t>(in.number());
  call.usage.duration = in.time();
  return call;
}

void pack_operation(Packer& out, const KeyOperation& operation, Micros wall) {
  const core::Rule& rule = operation.rule;
  out.number(static_cast<std::int64_t>(rule.algorithm));
  out.number(rule.rate.amount).number(rule.rate.period).number(rule.capacity).byte(rule.carries_excess);
  out.byte(operation.operation == Operation::settle_releasable).byte(operation.is_hold);
  out.byte(operation.never_evicted).raw(operation.location).raw(operation.id);
  out.number(operation.amount)
      .raw(operation.change.count())
      .state(operation.after)
      .number(operation.overdraft);
  for (const Micros edge : operation.edges == WindowEdges{} ? calendar_edges(rule, wall) : operation.edges)
    out.number(edge);
}

KeyOperation unpack_operation(Unpacker& in) {
  const auto flag = [&in] { return in.raw<std::uint8_t>() != 0; };
  KeyOperation operation{.rule = unpack_rule(in)};
  operation.rule.carries_excess = flag();
  operation.operation = flag() ? Operation::settle_releasable : Operation::settle;
  operation.is_hold = flag();
  operation.never_evicted = flag();
  operation.location = in.raw<KeyLocation>();
  operation.id = in.raw<ChargeId>();
  operation.amount = in.cost();
  operation.change = Cost{in.raw<std::int64_t>()};
  operation.after = in.state();
  operation.overdraft = in.cost();
  for (Micros& edge : operation.edges) edge = in.time();
  return operation;
}

bool window_has_ended(const KeyOperation& operation, Micros wall) {
  return operation.rule.algorithm == core::Algorithm::fixed_window && operation.after.stamp <= wall;
}

bool UnsettledCall::is_past_release(Micros wall) const {
  const auto still_counts = [&](const KeyOperation& refund) {
    const bool by_window = refund.rule.algorithm == core::Algorithm::fixed_window;
    return by_window ? wall < refund.after.stamp : wall - held_at < cost_lifetime(refund.rule);
  };
  return wall - held_at > std::chrono::days{62} && std::ranges::none_of(refunds, still_counts);
}

std::string UnsettledCall::pack() const {
  std::string bytes;
  Packer out{bytes};
  out.text(node).number(held_at).byte(stage).text(stage == Stage::booked ? ""
                                                                         : pack_call_record(held_at, usage));
  for (const std::vector<KeyOperation>* operations : {&refunds, &settlements}) {
    out.byte(operations->size());
    for (const KeyOperation& operation : *operations) pack_operation(out, operation, held_at);
  }
  return bytes;
}

UnsettledCall UnsettledCall::unpack(std::string_view bytes) {
  Unpacker in{bytes};
  UnsettledCall call{in.text(), in.time()};
  call.stage = static_cast<Stage>(in.raw<std::uint8_t>());
  call.usage = unpack_call_record(in.text()).usage;
  for (std::vector<KeyOperation>* operations : {&call.refunds, &call.settlements}) {
    for (int left = in.raw<std::uint8_t>(); left > 0; --left) operations->push_back(unpack_operation(in));
  }
  return call;
}

UnsettledCall UnsettledCall::unpack_format_1(std::string_view bytes) {
  Unpacker in{bytes};
  UnsettledCall call{in.text(), in.time()};
  std::string tenant = in.text();
  const std::string name = in.text();
  call.usage = unpack_row(std::move(tenant), name, in.text()).usage;
  while (!in.at_end()) {
    KeyOperation refund{
        .location = in.raw<KeyLocation>(), .id = in.raw<ChargeId>(), .is_hold = true, .amount = in.cost()};
    refund.change = Cost{} - refund.amount;
    refund.after = in.state();
    refund.rule = unpack_rule(in);
    // The entry has no time zone, but it has the window's end, which is all that a refund needs.
    const Micros end = refund.after.stamp;
    if (refund.rule.algorithm == core::Algorithm::fixed_window)
      refund.edges = {end - refund.rule.rate.period, end, end + refund.rule.rate.period};
    call.refunds.push_back(std::move(refund));
  }
  return call;
}

const resp::Script& CallsJob::script() {
  static const resp::Script script = script_with_marks(embedded::calls_lua);
  return script;
}

CallsJob::CallsJob(const LedgerKeys& names, std::vector<std::string> arguments)
    : names_(names),
      keys_{names.marks(), names("calls"),    names.in_format_1("calls"), names("calls:released"),
            names("days"), names("finished"), names.in_format_1("usage"), names("usage:moved"),
            names.nodes(), names.absent()},
      arguments_(std::move(arguments)) {}

void CallsJob::run(Link& link, resp::OnReply on_reply) const {
  link.ask(KeyLayout::ledger_slot(), &script(), command(), std::move(on_reply));
}

void CallsJob::add_row(const ledger::UsageRow& row) {
  const std::string tenants = names_(usage_of_day(row.day));
  keys_.insert(keys_.end(),
               {tenants, tenants + ":" + row.usage.tenant, tenants + "-names:" + row.usage.tenant});
  arguments_.insert(arguments_.end(), {std::to_string(row.day.time_since_epoch().count()), row.usage.tenant,
                                       pack_row_name(row)});
}

void CallsJob::add_call(const std::string& record) {
  const ledger::CallRecord call = unpack_call_record(record);
  add_row(ledger::row_of(call.admitted_at, call.usage));
  arguments_.insert(arguments_.end(), {pack_sums(call.usage), record});
}

}  // namespace penstock::redis
