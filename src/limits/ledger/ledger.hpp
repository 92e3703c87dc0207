#pragma once

#include <functional>
#include <string>
#include <vector>

#include "limits/engine/expiry_extension.hpp"
#include "limits/ledger/calls.hpp"
#include "limits/ledger/record.hpp"
#include "limits/ledger/usage_report.hpp"

namespace penstock::ledger {

/// A value or, if `error` is not empty, why the store could not give it.
template <class Value>
struct Result {
  Value value{};
  std::string error;
};

/// Called once, on the caller's thread, perhaps before the call returns. It is never called if the ledger is
/// destroyed first.
template <class Value>
using Reply = std::function<void(Result<Value>)>;

/// A metered call whose fate is unknown: it was cut off, or its node died before settling it. It counts as
/// spent, and its usage is on record, until it is released.
struct OrphanedHold {
  std::string id;
  core::Micros held_at{};  ///< Wall time.
  engine::Usage usage;
};

/// The most orphaned holds in one reply.
inline constexpr std::size_t max_listed_holds = 1000;
/// Past this many orphaned holds, some stay spent and can no longer be released.
inline constexpr std::size_t max_orphaned_holds = 20'000;

struct Health {
  std::string store;                    ///< `memory`, `sqlite` or `redis`.
  std::string problem;                  ///< Empty while the store works. Never holds a secret.
  std::uint64_t rollbacks = 0;          ///< How often the store was found to have lost data.
  std::vector<std::string> warnings{};  ///< Settings of the store under which it will lose data.
};

/// What a store keeps besides the limits' counts: usage, calls, run-time records and orphaned holds. One
/// object serves one thread, and never blocks it.
class Ledger {
 public:
  virtual ~Ledger() = default;

  // These two are at most a second behind.
  virtual void usage(UsageQuery query, Reply<UsageReport> reply) = 0;
  virtual void calls(CallQuery query, Reply<std::vector<CallRecord>> reply) = 0;

  // Use these three through a `RecordMirror`.
  /// The next records after `cursor.read`. It is cheap if there are none.
  virtual void records_after(Cursor cursor, Reply<RecordPage> reply) = 0;
  /// Makes all of the changes or none. No two may name the same record.
  virtual void change_records(Cursor cursor, std::vector<RecordChange> changes, Durability durability,
                              Reply<ChangeResult> reply) = 0;
  /// After a rollback: stores each record unless the store has a newer version.
  virtual void put_back(std::vector<Record> records, Reply<bool> reply) = 0;

  /// For a store that can lose data: reads its next few keys, so that this node can put back those that are
  /// under `rules`. Replies whether more follow; if not, the next call starts again. One call at a time.
  virtual void remember_some_levels(const engine::RulesByAllowance& /*rules*/, const Reply<bool>& reply) {
    reply({false});
  }

  /// Oldest first.
  virtual void orphaned_holds(Reply<std::vector<OrphanedHold>> reply) = 0;
  /// Gives the hold's dollars back to its limits and takes it out of the usage, once. False if
  /// there is no such hold.
  virtual void release_hold(std::string id, Reply<bool> reply) = 0;

  virtual Health health() const = 0;
};

}  // namespace penstock::ledger
