#pragma once

#include <unordered_map>

#include "limits/ledger/ledger.hpp"
#include "store/sqlite/record.hpp"

namespace penstock::store::sqlite {

/// Whether these are the negated figures of a released hold.
bool takes_call_out(const engine::Usage& usage);

/// The net effect of a run of records, so that a row is written once however often it changed.
class Changes {
 public:
  struct Key {
    engine::AllowanceId allowance{};
    std::string key;
    bool reset = false;            ///< Delete what is stored for the key before writing `images`.
    std::vector<KeyImage> images;  ///< The latest, or a log's entries.
    Micros kept_until{};           ///< The latest of the images that the last one replaced.
  };

  /// Takes in records as `write_record` left them.
  void add(std::string_view records);
  /// `record` is the one that `usage` was read from. Negative figures take the call out of the usage.
  void add_call(std::string_view record, Micros admitted_at, const engine::Usage& usage);
  bool empty() const {
    return keys.empty() && rows.empty() && opened.empty() && closed.empty() && orphaned.empty();
  }
  void clear();

  std::unordered_map<std::string, Key> keys;
  std::unordered_map<std::string, ledger::UsageRow> rows;
  std::string calls;  ///< The record of each call that `rows` count or take out, end to end.
  std::unordered_map<std::int64_t, std::string> opened;    ///< The record of each hold still open.
  std::vector<std::int64_t> closed;                        ///< Holds that an earlier run opened.
  std::unordered_map<std::int64_t, std::string> orphaned;  ///< The record of each new orphaned hold.

 private:
  void add_key(Event event, const RecordedKey& recorded);

  std::string name_;
};

}  // namespace penstock::store::sqlite
