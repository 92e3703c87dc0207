#pragma once

#include <chrono>
#include <map>
#include <string>
#include <utility>

#include "limits/ledger/usage_report.hpp"
#include "store/sqlite/changes.hpp"
#include "store/sqlite/daily_names.hpp"
#include "store/sqlite/database.hpp"

namespace penstock::store::sqlite {

/// The sums of usage by day, and by month.
class UsageTable {
 public:
  explicit UsageTable(Database& database) : database_(database) {}

  void add(const Changes& changes);
  void forget_cached_names() { names_.clear(); }

  /// Gives `summer` the rows of `query`, already summed as far as the order of the table allows. Call it in a
  /// transaction.
  void sum(const ledger::UsageQuery& query, ledger::UsageSummer& summer);

 private:
  Database& database_;
  /// By day and tenant. Between writes it keeps only those that take long to read again.
  std::map<std::pair<std::chrono::sys_days, std::string>, DailyNames> names_;
};

}  // namespace penstock::store::sqlite
