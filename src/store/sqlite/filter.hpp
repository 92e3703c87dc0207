#pragma once

#include <string>

#include "limits/ledger/usage.hpp"
#include "store/sqlite/database.hpp"

// A filter's names, as conditions on a table of usage or of calls. They take parameters 11 to 14.
namespace penstock::store::sqlite {

/// Each begins with ` AND`.
inline std::string name_conditions(const ledger::Filter& filter) {
  return std::string{filter.tenant ? " AND tenant = ?11" : ""} + (filter.team ? " AND team = ?12" : "") +
         (filter.key_id ? " AND key_id = ?13" : "") + (filter.model ? " AND model = ?14" : "");
}

inline void bind_names(Statement& statement, const ledger::Filter& filter) {
  int index = 11;
  for (const auto* name : {&filter.tenant, &filter.team, &filter.key_id, &filter.model}) {
    if (*name) statement.bind(index, **name);
    ++index;
  }
}

}  // namespace penstock::store::sqlite
