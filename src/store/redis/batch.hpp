#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/resp/client.hpp"
#include "limits/engine/store.hpp"
#include "store/redis/key_operation.hpp"

namespace penstock::redis {

/// The script's results, positioned at the next operation's.
struct Results {
  Unpacker fields;
  Micros now{};  ///< On the store's clock.
};
/// Reads exactly its operation's results. They are null if it failed, though it may yet have run.
using OnResults = std::function<void(Results*)>;

/// What was learned, later, of an operation that failed.
struct LateResults {
  Results* results = nullptr;  ///< Null unless it is known to have run.
  bool surely_did_not_run = false;
};
/// Reads exactly its operation's results, if there are any.
using OnLateResults = std::function<void(const LateResults&)>;

/// Where the script leaves a copy of its reply, which ends with `serial`. See `Receipts`.
struct Receipt {
  /// Where the key is. Each time that the server refuses it, the call is sent again with the next.
  enum class Place : std::uint8_t {
    usual,       ///< A key that earlier calls used. The others are for one call.
    own_slot,    ///< For a call that is sent on to its slot's next owner, or that a proxy keeps to one slot.
    other_slot,  ///< Of the same server, which takes no new key in a slot that it is giving away.
    after_move,  ///< In the call's own slot, once that has moved. It is not checked.
  };

  std::string key;  ///< Empty for no copy.
  resp::Slot slot = 0;
  std::uint64_t serial = 0;
  Place place = Place::usual;
};

/// The byte after the time in the reply of operations.lua.
enum class BatchFate : std::uint8_t { not_run, ran, bounced, receipt_refused };

/// When, on the store's clock, a batch may run.
struct RunWindow {
  Micros earliest{};
  Micros deadline{};
  Micros test_time{-1};
};

/// The edges of the calendar window that holds `wall`. Zeros for a rule that follows no calendar.
WindowEdges calendar_edges(const core::Rule& rule, Micros wall);

/// The operations of one script call, whose keys share a server.
class Batch {
 public:
  static const resp::Script& script();

  Batch(KeyLayout& keys, bool in_cluster) : layout_(keys), in_cluster_(in_cluster) {}

  /// Begins a decision, whose `charges` follow. `late_reader` may be called just before a failure is
  /// delivered.
  void decide(engine::Intent intent, std::size_t charges, OnResults on_results,
              std::function<OnLateResults()> late_reader);
  void charge(const engine::Charge& charge, const KeyLocation& location, const ChargeId& id);
  void add(const KeyOperation& operation, OnResults on_results, OnLateResults on_late = {});

  /// Whether it is as large as one call should be: the server does nothing else while it runs.
  bool full() const;
  /// The slot of the first key, which picks the server.
  resp::Slot slot() const { return in_cluster_ ? keys_.front().first.slot() : 0; }

  /// Whether its keys are in several slots of a Cluster. The server then runs it only if it has them all.
  /// Otherwise the batch bounces: each operation must be sent again, in another batch.
  bool spans_slots() const;
  bool may_bounce() const { return in_cluster_; }
  /// If the batch `may_bounce`, each operation needs one.
  void on_bounce(std::function<void()> resend) { resends_.push_back(std::move(resend)); }
  void bounce() const;
  std::size_t key_count() const { return keys_.size(); }
  /// The slots of the keys whose numbers the script gave.
  std::vector<resp::Slot> slots_of(Unpacker numbers) const;

  std::string command(const RunWindow& window, Micros hold_ttl) const;
  void deliver(Results* results) const;

  /// Whether some operation must learn its outcome even if the reply is lost.
  bool needs_receipt() const { return needs_receipt_; }
  /// Whether it has a refund that would count again if it were sent again.
  bool has_plain_refund() const { return has_plain_refund_; }
  Receipt& receipt() { return receipt_; }
  const KeyLocation& first_key() const { return keys_.front().first; }
  /// Call it before delivering a failure.
  std::vector<OnLateResults> late_readers() const;

 private:
  /// How an operation uses the key's open set (see key_records.lua): not at all, only to expire leases, or to
  /// keep a hold or slot in it.
  enum class OpenSetUse : std::uint8_t { plain, expires_leases, holds };
  /// What the script must know of a limit besides its rule.
  struct LimitFlags {
    Micros lease{};
    OpenSetUse set_use = OpenSetUse::plain;
    bool shadow = false;
    bool overdraws = false;
    bool never_evicted = false;
    WindowEdges edges{};

    bool operator==(const LimitFlags&) const = default;
  };

  static OpenSetUse set_use_of(const core::Rule& rule, Micros lease, bool is_hold);
  /// Writes the numbers of the place's log and open set.
  Packer write_set_numbers(const core::Rule& rule, OpenSetUse set_use, const KeyLocation& location);
  /// Each rule and key is sent once. Operations name it by its number, which counts from 1.
  std::uint16_t number_of(const core::Rule& rule, const LimitFlags& flags);
  std::uint16_t number_of(const KeyLocation& location, KeyPart part = KeyPart::state);
  /// The two forms of the command: see states.lua.
  void write_declaring_keys(resp::Writer& writer, std::string_view request) const;
  void write_across_slots(resp::Writer& writer, std::string_view request) const;

  KeyLayout& layout_;
  bool in_cluster_;
  std::vector<std::pair<core::Rule, LimitFlags>> rules_;
  std::vector<std::pair<KeyLocation, KeyPart>> keys_;
  std::size_t key_uses_ = 0;
  engine::Intent intent_ = engine::Intent::charge;
  std::size_t charges_to_come_ = 0;
  std::string operations_;
  std::vector<OnResults> readers_;
  std::vector<std::function<OnLateResults()>> late_readers_;
  std::vector<std::function<void()>> resends_;
  bool needs_receipt_ = false;
  bool has_plain_refund_ = false;
  Receipt receipt_;
};

}  // namespace penstock::redis
