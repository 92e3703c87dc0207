#pragma once

#include <deque>
#include <functional>
#include <map>

#include "store/journal/spool.hpp"
#include "store/redis/link.hpp"
#include "store/redis/records.hpp"

namespace penstock::redis {

/// How long a node keeps the calls that the store has confirmed, to send them again after a rollback.
inline constexpr std::chrono::minutes calls_remembered_for{10};
/// The most memory that one outbox takes for confirmed events, and for unconfirmed ones.
inline constexpr std::size_t max_outbox_bytes = std::size_t{128} << 20;

/// One change to the ledger's calls.
struct CallEvent {
  /// As an `entry`: removes the call's entry, and keeps it from being written again.
  static constexpr const char* release = "-";

  std::string call;
  std::string entry;   ///< The packed `UnsettledCall`, or empty to remove it.
  std::string record;  ///< Unless empty, the packed record of a call to add to the usage.
  bool is_remembered = true;

  std::int64_t number = 0;
  Micros added_at{};  ///< Steady time.
};

/// Delivers one writer's events to the ledger, in order and once each. They are numbered, and the store keeps
/// the last number that it took, which also shows when it has lost some. What the store does not take goes to
/// the spool.
class CallOutbox {
 public:
  /// The writer has the spool's name. `on_rollback` is called when lost events are about to be sent again.
  CallOutbox(net::Loop& loop, Link& link, store::Spool spool, std::function<void()> on_rollback = {});

  /// For an abandoned spool: sends what is in it.
  void deliver_spool();
  /// `saved` is called, on a later turn of the loop, once the store has the event or has failed to take it.
  void add(CallEvent event, net::Task saved = {});
  /// Tries again after a failure, and looks for a rollback. Call it a few times a second.
  void tick();

  /// Whether new events go to the spool first, since the store is away or has a backlog to take.
  bool is_behind() const { return is_behind_; }
  bool idle() const { return unconfirmed_.empty() && !has_overflowed_; }
  /// Whether it has nothing left to send, to send again or to keep locked.
  bool is_done() const { return idle() && remembered_.empty() && !is_sending_ && !spool_.has_folder(); }
  const std::deque<CallEvent>& remembered() const { return remembered_; }
  /// For a node that stops: logs the usage that is neither in the store nor in the spool, and returns whether
  /// there is none.
  bool save_or_log();

 private:
  /// The lowest and highest numbers of the events in one part of the spool.
  struct Numbers {
    std::int64_t first = 0;
    std::int64_t last = 0;
  };

  void flush();
  void send_page();
  void on_reply(const resp::Reply& reply, std::size_t page_size);
  void on_rollback(std::int64_t last_in_store);
  void spool_unconfirmed();
  /// Whether `spooled_` now has every part. It reads only a few at a time, and deletes the delivered ones.
  bool index_spool();
  void load_from_spool();
  void release_waiters(std::int64_t up_to);

  Link& link_;
  LedgerKeys keys_;
  store::Spool spool_;
  std::function<void()> on_rollback_;

  std::map<std::int64_t, Numbers> spooled_;  ///< By part.
  std::deque<CallEvent> remembered_;
  std::deque<CallEvent> unconfirmed_;
  std::size_t remembered_bytes_ = 0;
  std::size_t unconfirmed_bytes_ = 0;
  std::deque<std::pair<std::int64_t, net::Task>> waiters_;
  // Numbers of events.
  std::int64_t last_added_ = 0;
  std::int64_t last_confirmed_ = 0;
  std::int64_t last_spooled_ = 0;

  bool is_sending_ = false;
  bool is_behind_ = false;
  bool has_overflowed_ = false;  ///< The spool has later events than `unconfirmed_`.
  bool has_lost_usage_ = false;
  // Each keeps its step from being tried again before the next tick.
  bool store_failed_ = false;
  bool spool_failed_ = false;
  net::Deferred flush_;
};

}  // namespace penstock::redis
