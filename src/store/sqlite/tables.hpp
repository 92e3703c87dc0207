#pragma once

#include <functional>

#include "limits/engine/memory_store.hpp"
#include "limits/ledger/ledger.hpp"
#include "store/sqlite/call_table.hpp"
#include "store/sqlite/changes.hpp"
#include "store/sqlite/database.hpp"
#include "store/sqlite/record_table.hpp"
#include "store/sqlite/usage_table.hpp"

namespace penstock::store::sqlite {

std::filesystem::path database_file(const std::filesystem::path& folder);

/// A data folder's database, for one thread at a time.
class Tables {
 public:
  /// Makes an empty database, whole or not at all, so that an empty file is always a damaged one.
  static void create(const std::filesystem::path& folder);

  /// See `open_schema`.
  Tables(const std::filesystem::path& folder, Database::Access access);

  template <class Work>
  void transact(Work work) {
    database_.transact(work);
  }

  /// The last part of the journal that the tables include.
  std::int64_t journal_part();
  void write(const Changes& changes, std::int64_t journal_part);
  /// Puts off the expiry of keys whose limits have slowed.
  void extend_expiry(const engine::DurationsByAllowance& spans);
  /// How long to keep the keys of each limit that is slower in `rules` than when they were stored.
  engine::DurationsByAllowance slowdowns(const engine::RulesByAllowance& rules);
  /// Deletes what has expired, then the least used keys past `max_keys`.
  void sweep(Micros wall, std::size_t max_keys);

  using KeyVisitor =
      std::function<void(const KeyImage& latest, std::string_view key, engine::SavedKey& saved)>;
  void for_each_key(const KeyVisitor& visit);

  /// Marks every open hold as orphaned and adds its usage to `changes`. Returns how many there were.
  std::size_t orphan_open_holds(Changes& changes);
  std::int64_t last_hold();
  std::vector<ledger::OrphanedHold> orphaned_holds();
  std::vector<std::string> orphaned_records();
  /// The record that opened this orphaned hold.
  std::optional<std::string> orphaned_record(std::int64_t hold);

  /// With zero, no call gets a record.
  void keep_calls_for(Micros span) { keep_calls_ = span; }
  /// Deletes some of the call records that have been kept long enough. Returns whether there may be more.
  bool forget_old_calls(Micros wall);

  UsageTable& usage() { return usage_; }
  CallTable calls() { return CallTable{database_}; }
  RecordTable records() { return RecordTable{database_}; }

 private:
  void write_keys(const Changes& changes);
  void write_holds(const Changes& changes);

  Database database_;
  UsageTable usage_{database_};
  Micros keep_calls_ = ledger::default_keep_calls;
};

}  // namespace penstock::store::sqlite
