#include "store/sqlite/tables.hpp"

#include "base/files/file.hpp"
#include "store/sqlite/schema.hpp"

namespace penstock::store::sqlite {
namespace {

// The columns of `allowances`, as `SELECT *` gives them.
struct KeyColumn {
  enum {
    allowance,
    key,
    entry,
    used,
    carry,
    stamp,
    expires,
    algorithm,
    amount,
    period,
    span,
    capacity,
    tenant
  };
};

ledger::OrphanedHold hold_in(std::string_view bytes) {
  Record record;
  ledger::OrphanedHold hold;
  read_record(bytes, record, hold.usage);
  hold.id = std::to_string(record.hold);
  hold.held_at = record.admitted_at;
  return hold;
}

}  // namespace

std::filesystem::path database_file(const std::filesystem::path& folder) {
  return folder / "penstock.db";
}

void Tables::create(const std::filesystem::path& folder) {
  const std::filesystem::path draft = folder / "new.db";
  {
    const files::File emptied{draft, O_WRONLY | O_CREAT | O_TRUNC};
  }
  {
    Database database{draft, Database::Access::write};
    create_schema(database);
  }
  std::filesystem::rename(draft, database_file(folder));
}

Tables::Tables(const std::filesystem::path& folder, Database::Access access)
    : database_(database_file(folder), access) {
  open_schema(database_, access);
}

std::int64_t Tables::journal_part() {
  return database_.number("SELECT journal_part FROM progress");
}

void Tables::write(const Changes& changes, std::int64_t journal_part) {
  write_keys(changes);
  usage_.add(changes);
  if (keep_calls_ > Micros{}) calls().add(changes.calls);
  write_holds(changes);
  Statement{database_, "UPDATE progress SET journal_part = ?"}.with(journal_part).step();
}

// A settlement has the rule of its hold, which may be outdated. So an expiry is never brought forward.
void Tables::write_keys(const Changes& changes) {
  Statement forget{database_, "DELETE FROM allowances WHERE allowance = ? AND key = ?"};
  Statement put{database_, R"(
    INSERT INTO allowances VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13) ON CONFLICT DO UPDATE
    SET used = iif(?3, used, 0) + ?4, carry = ?5, stamp = ?6, expires = max(expires, ?7),
        amount = ?9, period = ?10, span = ?11, capacity = ?12, tenant = ?13)"};
  for (const auto& [name, key] : changes.keys) {
    const auto allowance = static_cast<std::int64_t>(key.allowance);
    if (key.reset) forget.with(allowance, Blob{key.key}).step();
    for (const KeyImage& image : key.images) {
      const core::State& state = image.state;
      put.with(allowance, Blob{key.key}, image.is_log_entry() ? state.stamp.count() : 0, state.used.count(),
               state.carry, state.stamp.count(), std::max(key.kept_until, image.kept_until()).count(),
               static_cast<int>(image.algorithm), image.amount.count(), image.period.count(), image.span,
               image.capacity.count(), image.tenant)
          .step();
    }
  }
}

void Tables::write_holds(const Changes& changes) {
  Statement close{database_, "DELETE FROM holds WHERE id = ?"};
  for (const std::int64_t hold : changes.closed) close.with(hold).step();
  Statement open{database_, "INSERT INTO holds VALUES (?, FALSE, ?)"};
  for (const auto& [hold, record] : changes.opened) open.with(hold, Blob{record}).step();
  Statement orphan{database_, "INSERT INTO holds VALUES (?, TRUE, ?)"};
  for (const auto& [hold, record] : changes.orphaned) orphan.with(hold, Blob{record}).step();
}

void Tables::extend_expiry(const engine::DurationsByAllowance& spans) {
  Statement extend{
      database_, "UPDATE allowances SET expires = stamp + ?2 WHERE allowance = ?1 AND expires < stamp + ?2"};
  for (const auto& [allowance, span] : spans)
    extend.with(static_cast<std::int64_t>(allowance), span.count()).step();
}

engine::DurationsByAllowance Tables::slowdowns(const engine::RulesByAllowance& rules) {
  engine::DurationsByAllowance spans;
  Statement sizes{
      database_,
      "SELECT DISTINCT amount, period, capacity FROM allowances WHERE allowance = ? AND period > 0"};
  for (const auto& [allowance, rule] : rules) {
    for (sizes.with(static_cast<std::int64_t>(allowance)); sizes.step();) {
      const core::Rule stored{
          rule.algorithm, {Cost{sizes.number(0)}, Micros{sizes.number(1)}}, Cost{sizes.number(2)}};
      if (const Micros span = engine::slowed_recovery(stored, rule); span > Micros{})
        spans[allowance] = std::max(spans[allowance], span);
    }
  }
  return spans;
}

void Tables::sweep(Micros wall, std::size_t max_keys) {
  Statement{database_, "DELETE FROM allowances WHERE expires <= ?"}.with(wall.count()).step();
  records().sweep(wall);
  usage_.forget_cached_names();
  Statement forget_holds{database_, R"(
    DELETE FROM holds WHERE id IN (SELECT id FROM holds WHERE orphaned ORDER BY id DESC LIMIT -1 OFFSET ?))"};
  forget_holds.with(static_cast<std::int64_t>(ledger::max_orphaned_holds)).step();
  const std::int64_t excess = database_.number("SELECT count(*) FROM allowances WHERE entry = 0") -
                              static_cast<std::int64_t>(max_keys);
  if (excess <= 0) return;
  Statement evict{database_, R"(
    DELETE FROM allowances WHERE (allowance, key, entry) IN (
      SELECT allowance, key, entry FROM allowances WHERE entry = 0 AND NOT tenant
      ORDER BY 1.0 * used / capacity LIMIT ?))"};
  evict.with(excess).step();
}

bool Tables::forget_old_calls(Micros wall) {
  return calls().forget_until(keep_calls_ > Micros{} ? wall - keep_calls_ : core::never);
}

void Tables::for_each_key(const KeyVisitor& visit) {
  Statement rows{database_,
                 "SELECT * FROM allowances WHERE used > 0 OR carry > 0 ORDER BY allowance, key, entry"};
  bool more = rows.step();
  while (more) {
    const std::int64_t allowance = rows.number(KeyColumn::allowance);
    const std::string key{rows.bytes(KeyColumn::key)};
    KeyImage image;
    engine::SavedKey saved;
    do {
      image = {.allowance = static_cast<engine::AllowanceId>(allowance),
               .amount = Cost{rows.number(KeyColumn::amount)},
               .period = Micros{rows.number(KeyColumn::period)},
               .capacity = Cost{rows.number(KeyColumn::capacity)},
               .state = {Cost{rows.number(KeyColumn::used)}, rows.number(KeyColumn::carry),
                         Micros{rows.number(KeyColumn::stamp)}},
               .algorithm = static_cast<core::Algorithm>(rows.number(KeyColumn::algorithm)),
               .span = static_cast<std::int16_t>(rows.number(KeyColumn::span)),
               .tenant = static_cast<std::int16_t>(rows.number(KeyColumn::tenant))};
      if (image.period <= Micros{}) database_.fail_damaged();
      saved.state = {saved.state.used + image.state.used, image.state.carry, image.state.stamp};
      const Micros expires{rows.number(KeyColumn::expires)};
      saved.kept_until = expires > image.expiry() ? expires : Micros{};
      if (image.is_log_entry()) saved.log.push_back({image.state.stamp, image.state.used});
      more = rows.step();
    } while (more && rows.number(KeyColumn::allowance) == allowance && rows.bytes(KeyColumn::key) == key);
    visit(image, key, saved);
  }
}

std::size_t Tables::orphan_open_holds(Changes& changes) {
  Statement rows{database_, "UPDATE holds SET orphaned = TRUE WHERE NOT orphaned RETURNING record"};
  std::size_t count = 0;
  for (; rows.step(); ++count) {
    const ledger::OrphanedHold hold = hold_in(rows.bytes(0));
    changes.add_call(rows.bytes(0), hold.held_at, hold.usage);
  }
  return count;
}

std::int64_t Tables::last_hold() {
  return std::max(database_.number("SELECT max(id) FROM holds"),
                  database_.number("SELECT max(id) FROM calls"));
}

std::vector<ledger::OrphanedHold> Tables::orphaned_holds() {
  Statement rows{database_, "SELECT record FROM holds WHERE orphaned ORDER BY id LIMIT ?"};
  rows.with(static_cast<std::int64_t>(ledger::max_listed_holds));
  std::vector<ledger::OrphanedHold> holds;
  while (rows.step()) holds.push_back(hold_in(rows.bytes(0)));
  return holds;
}

std::vector<std::string> Tables::orphaned_records() {
  Statement rows{database_, "SELECT record FROM holds WHERE orphaned"};
  std::vector<std::string> records;
  while (rows.step()) records.emplace_back(rows.bytes(0));
  return records;
}

std::optional<std::string> Tables::orphaned_record(std::int64_t hold) {
  Statement row{database_, "SELECT record FROM holds WHERE orphaned AND id = ?"};
  if (!row.with(hold).step()) return std::nullopt;
  return std::string{row.bytes(0)};
}

}  // namespace penstock::store::sqlite
