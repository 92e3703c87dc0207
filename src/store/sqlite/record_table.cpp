#include "store/sqlite/record_table.hpp"

#include <algorithm>

namespace penstock::store::sqlite {

using core::Micros;

std::int64_t RecordTable::last_version() {
  return database_.number("SELECT records_version FROM progress");
}

ledger::RecordPage RecordTable::after(std::int64_t position) {
  Statement rows{database_, R"(
    SELECT kind, name, value IS NOT NULL, value, version, expires, kept_until FROM records
    WHERE version > ? ORDER BY version LIMIT ?)"};
  // Each page waits for the writer's thread, so pages are large.
  constexpr std::int64_t page_size = 20'000;
  rows.with(position, page_size);
  ledger::RecordPage page;
  while (rows.step()) {
    page.records.push_back({.kind = std::string{rows.bytes(0)},
                            .name = std::string{rows.bytes(1)},
                            .version = rows.number(4),
                            .expires = Micros{rows.number(5)},
                            .kept_until = Micros{rows.number(6)},
                            .position = rows.number(4)});
    if (rows.number(2) != 0) page.records.back().value = rows.bytes(3);
  }
  page.more = std::ssize(page.records) == page_size;
  return page;
}

ledger::ChangeResult RecordTable::change(std::span<const ledger::RecordChange> changes, Micros wall) {
  ledger::ChangeResult result{.stored = true};
  std::int64_t version = last_version();
  for (const ledger::RecordChange& change : changes) {
    Statement old{database_, R"(
      SELECT iif(value IS NOT NULL AND expires > ?, version, 0), kept_until FROM records
      WHERE kind = ? AND name = ?)"};
    const bool exists = old.with(wall.count(), change.kind, change.name).step();
    if (change.based_on && *change.based_on != (exists ? old.number(0) : 0)) return {};
    const Micros kept_until =
        std::max(exists ? Micros{old.number(1)} : wall, change.value ? change.expires : wall);
    ++version;
    result.records.push_back(
        {change.kind, change.name, change.value, version, change.expires, kept_until, version});
  }
  database_.transact([&] {
    Statement put{database_, "REPLACE INTO records VALUES (?, ?, ?, iif(?, ?, NULL), ?, ?)"};
    for (const ledger::Record& record : result.records) {
      const std::string_view value = record.value ? std::string_view{*record.value} : "";
      put.with(record.version, record.kind, record.name, record.value ? 1 : 0, value, record.expires.count(),
               record.kept_until.count())
          .step();
    }
    Statement{database_, "UPDATE progress SET records_version = ?"}.with(version).step();
  });
  return result;
}

void RecordTable::sweep(Micros wall) {
  // The last stays, so that a reader can always catch up with `last_version`.
  // The first term and the plus sign make SQLite use the index of records that do not last for ever.
  Statement forget{database_, R"(
    DELETE FROM records WHERE kept_until < 0x7fffffffffffffff AND kept_until <= ? AND +version < ?)"};
  forget.with(wall.count(), last_version()).step();
}

}  // namespace penstock::store::sqlite
