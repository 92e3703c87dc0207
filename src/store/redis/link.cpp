#include "store/redis/link.hpp"

#include <algorithm>
#include <set>

#include "embedded/ledger_lua.hpp"
#include "limits/engine/system_clock.hpp"
#include "store/redis/ledger_keys.hpp"

namespace penstock::redis {
namespace {

/// How far behind its estimate a server's clock may be before a batch must be sent again.
constexpr Micros clock_tolerance = std::chrono::seconds{5};
/// Long enough for the map of slots to be read again.
constexpr std::chrono::seconds bounce_remembered_for{1};

Micros since_epoch(resp::Clock::time_point time) {
  return std::chrono::duration_cast<Micros>(time.time_since_epoch());
}

const resp::Script& ledger_script() {
  static const resp::Script script{std::string{embedded::ledger_lua}};
  return script;
}

}  // namespace

Link::Link(net::Loop& loop, std::shared_ptr<Node> node, std::optional<Micros> timeout)
    : node_(std::move(node)),
      timeout_(timeout.value_or(node_->settings().timeout)),
      keys_(node_->settings().prefix),
      client_(loop, node_->settings().target),
      delay_timer_(loop, [this] { flush_.schedule(); }),
      flush_(loop, [this] { flush(); }) {}

resp::Slot Link::group_of(const KeyLocation& location) {
  const resp::Topology& topology = client_.topology();
  if (topology.has_one_primary()) return 0;
  const resp::Slot slot = location.slot();
  const resp::Connection* server = topology.primary(slot);
  if (server == nullptr || bounced_[slot]) return slot;
  const auto group =
      std::ranges::find(server_groups_, server, [&](resp::Slot each) { return topology.primary(each); });
  return group != server_groups_.end() ? *group : server_groups_.emplace_back(slot);
}

bool Link::is_down(resp::Slot group) {
  const std::string& problem = client_.problem(group);
  if (!problem.empty()) node_->failed(problem);
  return !problem.empty();
}

Batch& Link::batch_for(resp::Slot group) {
  Queued*& queued = filling_[group];
  if (queued == nullptr || queued->batch->full()) {
    const bool in_cluster = !client_.topology().has_one_primary();
    queued =
        &queue_.emplace_back(Queued{std::make_shared<Batch>(keys_, in_cluster), group, resp::Clock::now()});
  }
  ++queued->operations;
  ++queued_operations_;
  flush_.schedule();
  return *queued->batch;
}

void Link::send(const KeyOperation& operation, OnResults on_results, OnLateResults on_late) {
  Batch& batch = batch_for(group_of(operation.location));
  if (batch.may_bounce())
    batch.on_bounce([this, operation, on_results, on_late] { send(operation, on_results, on_late); });
  batch.add(operation, std::move(on_results), std::move(on_late));
}

Micros Link::store_time(resp::Slot group) {
  const auto& test_clock = node_->settings().test_clock;
  return test_clock ? test_clock() : since_epoch(resp::Clock::now()) + clock_offset(group);
}

void Link::flush() {
  const auto now = resp::Clock::now();
  while (!batch_delay_.should_wait(queued_operations_, in_flight_ > 0, now, server_groups_.size())) {
    const bool keeps_some_back =
        server_groups_.size() > 1 && queue_.size() > 1 && !forget_bounces_at_ && batch_delay_.has_time_left();
    if (!keeps_some_back) return send_queue(now + timeout_);
    send_fullest(now + timeout_);
    batch_delay_.go_on_waiting(queue_.front().since);
  }
  if (!delay_timer_.running()) delay_timer_.start(BatchDelay::longest);
}

/// Sends only the batch of the server with the most waiting operations. The other servers' batches go on
/// filling, so each script call to a Cluster carries more.
void Link::send_fullest(resp::Clock::time_point deadline) {
  const resp::Slot group = std::ranges::max_element(queue_, {}, &Queued::operations)->group;
  const auto first = std::ranges::find(queue_, group, &Queued::group);
  const BatchPtr batch = first->batch;
  queued_operations_ -= first->operations;
  if (filling_[group] == &*first) filling_.erase(group);
  queue_.erase(first);
  ++in_flight_;
  dispatch(batch, deadline);
}

void Link::send_queue(resp::Clock::time_point deadline) {
  delay_timer_.stop();
  queued_operations_ = 0;
  filling_.clear();
  server_groups_.clear();
  if (forget_bounces_at_ && resp::Clock::now() >= *forget_bounces_at_) {
    forget_bounces_at_.reset();
    bounced_.reset();
  }
  in_flight_ += queue_.size();
  for (const Queued& queued : std::exchange(queue_, {})) dispatch(queued.batch, deadline);
}

void Link::regroup(Batch& batch, const std::vector<resp::Slot>& refused, resp::Clock::time_point deadline) {
  // What is queued goes first: its groups are about to change, and its deadline is a later one.
  const auto now = resp::Clock::now();
  send_queue(now + timeout_);
  for (const resp::Slot slot : refused) bounced_.set(slot);
  // The map is far out of date, or a proxy is keeping each script to one slot.
  if (2 * refused.size() >= batch.key_count()) bounced_.set();
  if (!forget_bounces_at_) forget_bounces_at_ = now + bounce_remembered_for;
  --in_flight_;
  receipts_.give_back(std::move(batch.receipt()));
  batch.bounce();
  send_queue(deadline);
}

void Link::dispatch(const BatchPtr& batch, resp::Clock::time_point deadline) {
  const Settings& settings = node_->settings();
  const auto sent_at = resp::Clock::now();
  const Micros time = store_time(batch->slot());
  const RunWindow window =
      settings.test_clock
          ? RunWindow{time, time, time}
          : RunWindow{time - clock_tolerance, time + since_epoch(deadline) - since_epoch(sent_at)};
  if (batch->needs_receipt() && batch->receipt().key.empty()) batch->receipt() = receipts_.take(*batch);
  client_.send({batch->slot(), batch->command(window, settings.hold_ttl), deadline, &Batch::script(),
                [this, batch, sent_at, deadline](const resp::Reply& reply) {
                  on_reply(batch, reply, sent_at, deadline);
                },
                !batch->spans_slots()});
}

void Link::on_reply(const BatchPtr& batch, const resp::Reply& reply, resp::Clock::time_point sent_at,
                    resp::Clock::time_point deadline) {
  if (resp::is_redirection(reply) && batch->spans_slots()) return regroup(*batch, {batch->slot()}, deadline);
  Results results{Unpacker{reply.failed() ? std::string_view{} : reply.text}};
  results.now = results.fields.time();
  const auto fate = results.fields.raw<BatchFate>();
  const bool ran = fate == BatchFate::ran;
  if (results.now > Micros{}) {
    // The server read its clock between sending and now. The estimate of its clock is moved just enough to
    // agree with that.
    const auto replied_at = resp::Clock::now();
    Micros& offset = clock_offset(batch->slot());
    offset = std::clamp(offset, results.now - since_epoch(replied_at), results.now - since_epoch(sent_at));
    if (fate == BatchFate::receipt_refused) receipts_.replace_refused(*batch);
    if (!ran && replied_at < deadline) {
      return fate == BatchFate::bounced ? regroup(*batch, batch->slots_of(results.fields), deadline)
                                        : dispatch(batch, deadline);
    }
  }
  --in_flight_;
  if (!ran) {
    node_->failed(reply.failed() ? reply.text : "the store did not decide in time");
    return fail(*batch, results.now > Micros{}, deadline);
  }
  receipts_.give_back(std::move(batch->receipt()));
  batch->deliver(&results);
}

void Link::fail(Batch& batch, bool did_not_run, resp::Clock::time_point deadline) {
  if (did_not_run) {
    receipts_.give_back(std::move(batch.receipt()));
    for (const OnLateResults& reader : batch.late_readers()) reader({.surely_did_not_run = true});
  } else if (batch.needs_receipt()) {
    receipts_.look_up(std::move(batch.receipt()), deadline, batch.late_readers());
  }
  batch.deliver(nullptr);
}

/// Until a server has replied, its clock is taken to be this machine's wall clock.
Micros& Link::clock_offset(resp::Slot slot) {
  const auto [entry, is_new] = clock_offsets_.try_emplace(client_.topology().primary(slot));
  if (is_new) entry->second = engine::system_now().wall - since_epoch(resp::Clock::now());
  return entry->second;
}

void Link::ask(std::string command, resp::OnReply on_reply) {
  ask(KeyLayout::ledger_slot(), &ledger_script(), std::move(command), std::move(on_reply));
}

void Link::ask(resp::Slot slot, const resp::Script* script, std::string command, resp::OnReply on_reply) {
  const auto deadline = resp::Clock::now() + std::max<Micros>(ledger_timeout, timeout_);
  client_.send({slot, std::move(command), deadline, script, std::move(on_reply)});
}

void Link::ask_promptly(const resp::Script& script, std::string command, resp::OnReply on_reply) {
  client_.send({KeyLayout::ledger_slot(), std::move(command), resp::Clock::now() + timeout_, &script,
                std::move(on_reply)});
}

resp::Clock::time_point Link::connected_at(resp::Slot slot) const {
  const resp::Connection* server = client_.topology().primary(slot);
  return server != nullptr ? server->connected_at() : resp::Clock::time_point{};
}

std::vector<resp::Slot> Link::slot_of_each_server() const {
  std::set<const resp::Connection*> seen;
  std::vector<resp::Slot> slots;
  for (resp::Slot slot = 0; slot < resp::slot_count; ++slot) {
    if (seen.insert(client_.topology().primary(slot)).second) slots.push_back(slot);
  }
  return slots;
}

std::string Link::ledger_command(const std::vector<std::string>& keys,
                                 const std::vector<std::string>& arguments) {
  return script_command(ledger_script(), keys, arguments);
}

}  // namespace penstock::redis
