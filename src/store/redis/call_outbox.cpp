#include "store/redis/call_outbox.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "base/log/log.hpp"

namespace penstock::redis {
namespace {

constexpr std::size_t events_per_page = 256;
constexpr std::size_t parts_indexed_at_once = 4;

std::size_t bytes_of(const CallEvent& event) {
  return sizeof event + event.call.size() + event.entry.size() + event.record.size();
}

std::string pack_event(const CallEvent& event) {
  std::string bytes;
  Packer{bytes}.number(event.number).text(event.call).text(event.entry).text(event.record);
  return bytes;
}

void log_lost_usage(const CallEvent& event) {
  const ledger::CallRecord call = unpack_call_record(event.record);
  const engine::Usage& usage = call.usage;
  const std::chrono::year_month_day day{ledger::day_of(call.admitted_at)};
  log::warning(
      "usage not written: day={}-{:02}-{:02} tenant={} model={} requests={} input_tokens={} "
      "cached_input_tokens={} cache_write_tokens={} output_tokens={} nano_usd={}",
      static_cast<int>(day.year()), static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()),
      usage.tenant, usage.model, usage.requests, usage.input_tokens, usage.cached_input_tokens,
      usage.cache_write_tokens, usage.output_tokens, usage.usd.count());
}

}  // namespace

CallOutbox::CallOutbox(net::Loop& loop, Link& link, store::Spool spool, std::function<void()> on_rollback)
    : link_(link),
      keys_(link.node().settings().prefix),
      spool_(std::move(spool)),
      on_rollback_(std::move(on_rollback)),
      flush_(loop, [this] { flush(); }) {}

void CallOutbox::deliver_spool() {
  has_overflowed_ = true;
  flush_.schedule();
}

void CallOutbox::add(CallEvent event, net::Task saved) {
  event.number = ++last_added_;
  event.added_at = steady_time();
  if (saved) waiters_.emplace_back(event.number, std::move(saved));
  flush_.schedule();
  if (!has_overflowed_ && unconfirmed_bytes_ < max_outbox_bytes) {
    unconfirmed_bytes_ += bytes_of(event);
    unconfirmed_.push_back(std::move(event));
    return;
  }
  is_behind_ = true;
  spool_unconfirmed();
  if (!spool_failed_) spool_.append(pack_event(event));
  if (!spool_failed_ && spool_.commit()) {
    has_overflowed_ = true;
    last_spooled_ = event.number;
  } else if (!event.record.empty()) {
    has_lost_usage_ = true;
    log_lost_usage(event);
  }
}

void CallOutbox::tick() {
  store_failed_ = spool_failed_ = false;
  const Micros forget_before = steady_time() - calls_remembered_for;
  while (!remembered_.empty() &&
         (remembered_.front().added_at < forget_before || remembered_bytes_ > max_outbox_bytes)) {
    remembered_bytes_ -= bytes_of(remembered_.front());
    remembered_.pop_front();
  }
  if (!idle()) return flush();
  if (!remembered_.empty() && !is_sending_) send_page();
}

void CallOutbox::flush() {
  if (is_behind_) {
    spool_unconfirmed();
    release_waiters(last_added_);
  }
  if (is_sending_ || store_failed_) return;
  if (unconfirmed_.empty() && has_overflowed_) load_from_spool();
  if (!unconfirmed_.empty()) send_page();
}

void CallOutbox::send_page() {
  CallsJob job{keys_, {"write", spool_.name(), std::to_string(last_confirmed_)}};
  const std::size_t size = std::min(unconfirmed_.size(), events_per_page);
  const char* const finished = link_.node().keep_calls() > Micros{} ? "1" : "2";
  for (std::size_t i = 0; i < size; ++i) {
    const CallEvent& event = unconfirmed_[i];
    job.add(std::to_string(event.number));
    job.add(event.call);
    job.add(event.entry);
    job.add(event.record.empty() ? "0" : finished);
    if (!event.record.empty()) job.add_call(event.record);
  }
  is_sending_ = true;
  link_.ask_promptly(CallsJob::script(), job.command(),
                     [this, size](const resp::Reply& reply) { on_reply(reply, size); });
}

void CallOutbox::on_reply(const resp::Reply& reply, std::size_t page_size) {
  is_sending_ = false;
  flush_.schedule();
  if (reply.failed()) {
    link_.node().failed(reply.text);
    store_failed_ = is_behind_ = true;
    return;
  }
  link_.node().accept_loss_until(Micros{reply[1].integer});
  if (reply[0].integer < last_confirmed_) return on_rollback(reply[0].integer);

  for (; page_size > 0; --page_size) {
    CallEvent event = std::move(unconfirmed_.front());
    unconfirmed_.pop_front();
    unconfirmed_bytes_ -= bytes_of(event);
    last_confirmed_ = event.number;
    if (!event.is_remembered) continue;
    // An event that waited out a long outage is remembered for as long as any other.
    event.added_at = steady_time();
    remembered_bytes_ += bytes_of(event);
    remembered_.push_back(std::move(event));
  }
  if (!has_overflowed_ && unconfirmed_.size() < events_per_page) is_behind_ = false;
  if (!has_overflowed_ && last_confirmed_ >= last_spooled_) spool_.clear();
  release_waiters(last_confirmed_);
}

void CallOutbox::on_rollback(std::int64_t last_in_store) {
  last_confirmed_ = last_in_store;
  const bool must_undo = link_.node().must_undo_loss();
  for (; !remembered_.empty() && remembered_.back().number > last_in_store; remembered_.pop_back()) {
    remembered_bytes_ -= bytes_of(remembered_.back());
    if (!must_undo) continue;
    unconfirmed_bytes_ += bytes_of(remembered_.back());
    unconfirmed_.push_front(std::move(remembered_.back()));
    last_spooled_ = last_in_store;
  }
  if (unconfirmed_.size() > events_per_page) is_behind_ = true;
  if (on_rollback_) on_rollback_();
}

void CallOutbox::spool_unconfirmed() {
  if (spool_failed_ || unconfirmed_.empty() || unconfirmed_.back().number <= last_spooled_) return;
  for (auto event = std::ranges::upper_bound(unconfirmed_, last_spooled_, {}, &CallEvent::number);
       event != unconfirmed_.end(); ++event) {
    spool_.append(pack_event(*event));
  }
  spool_failed_ = !spool_.commit();
  if (!spool_failed_) last_spooled_ = unconfirmed_.back().number;
}

bool CallOutbox::index_spool() {
  std::map<std::int64_t, Numbers> known = std::exchange(spooled_, {});
  std::size_t reads_left = parts_indexed_at_once;
  for (const std::int64_t part : spool_.close_parts()) {
    if (!known.contains(part)) {
      if (reads_left-- == 0) return false;
      Numbers& numbers = known[part] = {.first = std::numeric_limits<std::int64_t>::max()};
      for (const std::string& bytes : spool_.read(part)) {
        const std::int64_t number = Unpacker{bytes}.number();
        numbers = {std::min(numbers.first, number), std::max(numbers.last, number)};
      }
      last_spooled_ = std::max(last_spooled_, numbers.last);
    }
    if (known[part].last > last_confirmed_) {
      spooled_[part] = known[part];
    } else {
      spool_.remove(part);
    }
  }
  return true;
}

/// Loads the next events, about a part's worth. After a rollback the spool can have events twice, and out of
/// order.
void CallOutbox::load_from_spool() {
  if (!index_spool()) return;
  std::vector<std::pair<std::int64_t, Numbers>> parts{spooled_.begin(), spooled_.end()};
  std::ranges::sort(parts, {}, [](const auto& part) { return part.second.first; });
  std::map<std::int64_t, std::string> by_number;
  std::size_t loaded = 0;
  std::int64_t up_to = last_confirmed_;
  has_overflowed_ = false;
  for (const auto& [part, numbers] : parts) {
    if (loaded < spool_.bounds().part_bytes) up_to = std::max(up_to, numbers.last);
    has_overflowed_ = has_overflowed_ || numbers.last > up_to;
    if (numbers.first > up_to) break;
    for (std::string& bytes : spool_.read(part)) {
      const std::int64_t number = Unpacker{bytes}.number();
      if (number <= last_confirmed_ || number > up_to) continue;
      loaded += bytes.size();
      by_number.emplace(number, std::move(bytes));
    }
  }
  for (const auto& [number, bytes] : by_number) {
    Unpacker in{bytes};
    in.number();
    unconfirmed_.push_back({.call = in.text(), .entry = in.text(), .record = in.text(), .number = number});
    unconfirmed_bytes_ += bytes_of(unconfirmed_.back());
  }
  if (by_number.empty()) spool_.clear();
}

void CallOutbox::release_waiters(std::int64_t up_to) {
  while (!waiters_.empty() && waiters_.front().first <= up_to) {
    const net::Task saved = std::move(waiters_.front().second);
    waiters_.pop_front();
    saved();
  }
}

bool CallOutbox::save_or_log() {
  spool_failed_ = false;
  spool_unconfirmed();
  for (const CallEvent& event : unconfirmed_) {
    if (event.number <= last_spooled_ || event.record.empty()) continue;
    has_lost_usage_ = true;
    log_lost_usage(event);
  }
  return !has_lost_usage_;
}

}  // namespace penstock::redis
