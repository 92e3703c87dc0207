#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/check/owner_thread.hpp"
#include "limits/ledger/ledger.hpp"

namespace penstock::ledger {

/// One node's copy of the ledger's records. It reads only what has changed, and puts back what the store
/// loses. For one thread; no reply may arrive after it is destroyed.
class RecordMirror {
 public:
  /// Is given the records that were made, changed, deleted or that expired. If it throws, the refresh fails,
  /// and the next one gives it those records again.
  using Follower = std::function<void(std::span<const Record* const>)>;

  RecordMirror(Ledger& ledger, std::function<core::Micros()> wall_clock)
      : ledger_(ledger), wall_clock_(std::move(wall_clock)) {}

  /// Each kind has one follower, which the next refresh tells of every record.
  void follow(const std::string& kind, Follower follower);

  /// For a kind whose versions can be merged: keeps each that the store lost and that a node has since
  /// replaced.
  void keep_overtaken(const std::string& kind) { kinds_[kind].keeps_overtaken = true; }
  std::vector<Record> take_overtaken() { return std::exchange(overtaken_, {}); }
  /// No version that this node has seen is higher.
  std::int64_t last_position() const { return cursor_.known; }

  /// Takes the store's records, read in its order by other means. The next refresh reads on from the last,
  /// and tells the followers.
  void preload(std::vector<Record> records);

  /// Whether all records have been read once.
  bool loaded() const { return loaded_; }
  /// Null unless the record has a value.
  const Record* find(const std::string& kind, const std::string& name) const;
  /// What a change to the record is `based_on`.
  std::int64_t version_of(const std::string& kind, const std::string& name) const;

  /// Reads what any node changed before this call, and tells the followers. Call it a few times a second.
  void refresh(Reply<bool> reply);
  /// Makes all of the changes or none. If they were stored, the followers are told before the reply.
  /// Calls for `replicated` that come while one is being written share the next write, and its wait.
  void change(std::vector<RecordChange> changes, Durability durability, Reply<ChangeResult> reply);

 private:
  struct Kind {
    std::unordered_map<std::string, Record> records;
    Follower follower;
    bool keeps_overtaken = false;
    std::vector<const Record*> changed;  ///< A record may be here more than once.
  };

  struct Write {
    std::vector<RecordChange> changes;
    Reply<ChangeResult> reply;
  };

  void write(std::vector<RecordChange> changes, Durability durability, Reply<ChangeResult> reply);
  void write_next_group();
  void end_group(std::vector<Write> group, const Result<ChangeResult>& result);

  void start_refresh();
  void read_page();
  void on_page(RecordPage page);
  void on_rollback(const Rollback& rollback);
  void put_back_some();
  void end_refresh(const std::string& error);

  Record& merge(Record record);
  void replace(Record& kept, Record next);
  /// Returns what a follower threw, or nothing.
  std::string tell_followers();
  void forget_old_records(core::Micros wall);

  check::OwnerThread thread_;
  Ledger& ledger_;
  std::function<core::Micros()> wall_clock_;
  std::map<std::string, Kind> kinds_;
  std::set<std::pair<core::Micros, Record*>> expiring_;
  std::set<std::pair<core::Micros, Record*>> to_forget_;
  Cursor cursor_;
  bool loaded_ = false;

  std::uint64_t rollbacks_ = 0;
  std::set<const Record*> lost_;  ///< Each stays here until it has been read from the store again.
  std::size_t lost_at_last_put_ = 0;
  std::vector<Record> overtaken_;

  std::deque<Write> queued_;
  bool writing_group_ = false;

  std::vector<Reply<bool>> refreshing_;
  std::vector<Reply<bool>> waiting_;  ///< Came during a refresh, which may have read too early for them.
};

}  // namespace penstock::ledger
