#pragma once

#include <string_view>
#include <vector>

#include "limits/ledger/calls.hpp"
#include "store/sqlite/database.hpp"

namespace penstock::store::sqlite {

/// The record of each call. It has no index but its id, so that a call costs one append, and a search reads
/// the rows from the latest back.
class CallTable {
 public:
  explicit CallTable(Database& database) : database_(database) {}

  /// Takes `Changes::calls`.
  void add(std::string_view records);
  /// Deletes the oldest calls, if admitted by this wall time. It stops early enough not to delay the saving
  /// of quotas, and returns whether there may be more.
  bool forget_until(core::Micros wall);

  /// `unwritten` are later records, as in `Changes::calls`.
  std::vector<ledger::CallRecord> find(const ledger::CallQuery& query, std::string_view unwritten = {});

 private:
  std::vector<ledger::CallRecord> find_written(const ledger::CallQuery& query);

  Database& database_;
};

}  // namespace penstock::store::sqlite
