#pragma once

#include <bitset>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "store/redis/batch.hpp"
#include "store/redis/batch_delay.hpp"
#include "store/redis/node.hpp"
#include "store/redis/receipts.hpp"

namespace penstock::redis {

/// How long anything but a decision waits for the store.
inline constexpr std::chrono::seconds ledger_timeout{2};

/// One loop's connection to the store. It gathers a loop iteration's operations into as few script calls as
/// the store's topology allows, and tells the node of each failure. No callback runs after it is destroyed.
class Link {
 public:
  /// Throws std::runtime_error if a certificate file cannot be used.
  /// `timeout` is for decisions, in place of the one in the settings.
  Link(net::Loop& loop, std::shared_ptr<Node> node, std::optional<Micros> timeout = {});

  Node& node() const { return *node_; }
  Micros timeout() const { return timeout_; }
  KeyLayout& keys() { return keys_; }
  Receipts& receipts() { return receipts_; }

  /// Locations of one group can be in the same batch. A group is all that one server has, named by one of its
  /// slots, except that a slot which has just bounced is a group by itself. It holds until the batches are
  /// sent.
  resp::Slot group_of(const KeyLocation& location);
  /// Whether the group's server is known to be down.
  bool is_down(resp::Slot group);
  /// The batch that is sent at the end of this loop iteration or, under load, just after. Add one operation
  /// to it.
  Batch& batch_for(resp::Slot group);
  void send(const KeyOperation& operation, OnResults on_results = {}, OnLateResults on_late = {});
  /// An estimate of the clock of the group's server.
  Micros store_time(resp::Slot group);
  /// Whether no batch is queued or in flight.
  bool idle() const { return queue_.empty() && in_flight_ == 0; }

  /// Sends a command on the ledger's keys now. `on_reply` may be called before this returns.
  void ask(std::string command, resp::OnReply on_reply);
  /// The same, for the server of any slot. `script` is what the command runs, or null.
  void ask(resp::Slot slot, const resp::Script* script, std::string command, resp::OnReply on_reply);
  /// For a script on the ledger's keys that a decision waits for. It fails as soon as a decision would.
  void ask_promptly(const resp::Script& script, std::string command, resp::OnReply on_reply);
  /// Changes whenever the slot's server, or the socket to it, does.
  resp::Clock::time_point connected_at(resp::Slot slot) const;
  /// Never empty.
  std::vector<resp::Slot> slot_of_each_server() const;
  /// A command that runs a job of ledger.lua, whose name is the first argument.
  static std::string ledger_command(const std::vector<std::string>& keys,
                                    const std::vector<std::string>& arguments);

 private:
  using BatchPtr = std::shared_ptr<Batch>;
  struct Queued {
    BatchPtr batch;
    resp::Slot group = 0;
    resp::Clock::time_point since;
    std::size_t operations = 0;
  };

  void flush();
  void send_fullest(resp::Clock::time_point deadline);
  void send_queue(resp::Clock::time_point deadline);
  /// Sends a bounced batch's operations again, with the `refused` slots in batches of their own.
  void regroup(Batch& batch, const std::vector<resp::Slot>& refused, resp::Clock::time_point deadline);
  void dispatch(const BatchPtr& batch, resp::Clock::time_point deadline);
  void on_reply(const BatchPtr& batch, const resp::Reply& reply, resp::Clock::time_point sent_at,
                resp::Clock::time_point deadline);
  /// `did_not_run` if the server said so.
  void fail(Batch& batch, bool did_not_run, resp::Clock::time_point deadline);
  Micros& clock_offset(resp::Slot slot);

  std::shared_ptr<Node> node_;
  Micros timeout_;
  KeyLayout keys_;
  resp::Client client_;
  Receipts receipts_{client_, *node_};
  std::list<Queued> queue_;
  std::unordered_map<resp::Slot, Queued*> filling_;
  std::vector<resp::Slot> server_groups_;  ///< In a Cluster, those named since batches were last sent.
  std::bitset<resp::slot_count> bounced_;  ///< Slots that are being moved, or have been.
  std::optional<resp::Clock::time_point> forget_bounces_at_;
  std::size_t queued_operations_ = 0;
  std::size_t in_flight_ = 0;
  /// Each server's clock less this machine's steady one.
  std::map<const resp::Connection*, Micros> clock_offsets_;
  BatchDelay batch_delay_;
  net::Timer delay_timer_;
  net::Deferred flush_;
};

}  // namespace penstock::redis
