#include "store/sqlite/schema.hpp"

#include <fmt/format.h>

#include "base/log/log.hpp"

namespace penstock::store::sqlite {
namespace {

constexpr std::int64_t application_id = 0x506e736b;  // "Pnsk"

// Times are microseconds and days since 1970, and money is nano-dollars.
constexpr const char* tables_since_format_1 = R"(
  CREATE TABLE progress (journal_part INTEGER NOT NULL, records_version INTEGER NOT NULL);
  INSERT INTO progress VALUES (0, 0);
  CREATE TABLE allowances (
    allowance INTEGER, key BLOB, entry INTEGER,  -- entry: the time of a sliding log's entry, else 0
    used INTEGER, carry INTEGER, stamp INTEGER, expires INTEGER,
    algorithm INTEGER, amount INTEGER, period INTEGER, span INTEGER, capacity INTEGER, tenant INTEGER,
    PRIMARY KEY (allowance, key, entry)) WITHOUT ROWID;
  CREATE TABLE holds (id INTEGER PRIMARY KEY, orphaned INTEGER NOT NULL, record BLOB NOT NULL);
)";

// A key's columns come first and in its order. Otherwise the check of SQLite 3.40 can take a sound table for
// a damaged one.
constexpr const char* tables_since_format_2 = R"(
  CREATE TABLE usage (
    day INTEGER, basis INTEGER, tenant TEXT, team TEXT, model TEXT, key_id TEXT, tags TEXT, prompt_band INTEGER,
    requests INTEGER, input_tokens INTEGER, cached_input_tokens INTEGER, cache_write_tokens INTEGER,
    output_tokens INTEGER, nano_usd INTEGER,
    PRIMARY KEY (day, basis, tenant, team, model, key_id, tags, prompt_band)) WITHOUT ROWID;
  CREATE TABLE calls (
    admitted_at INTEGER, tenant TEXT, model TEXT, basis INTEGER, id INTEGER PRIMARY KEY,
    requests INTEGER, input_tokens INTEGER, cached_input_tokens INTEGER, cache_write_tokens INTEGER,
    output_tokens INTEGER, nano_usd INTEGER, team TEXT, key_id TEXT, tags TEXT,
    request_id TEXT, provider_request_id TEXT, status INTEGER, duration INTEGER);
  CREATE TABLE records (
    version INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT,  -- NULL if deleted
    expires INTEGER NOT NULL, kept_until INTEGER NOT NULL, UNIQUE (kind, name));
  CREATE INDEX records_to_forget ON records (kept_until) WHERE kept_until < 0x7fffffffffffffff;
  PRAGMA user_version = 2;
)";

/// The table that has `usage` summed by month, and the triggers that keep it so.
std::string monthly_usage_schema() {
  const auto trigger = [](std::string_view event, std::string_view figures) {
    return fmt::format(R"(
      CREATE TRIGGER monthly_usage_after_{0} AFTER {0} ON usage BEGIN
        INSERT INTO monthly_usage VALUES (
          strftime('%s', new.day * 86400, 'unixepoch', 'start of month') / 86400, new.basis, new.tenant, new.team,
          new.model, new.key_id, new.tags, {1})
        ON CONFLICT DO UPDATE SET requests = requests + excluded.requests,
          input_tokens = input_tokens + excluded.input_tokens,
          cached_input_tokens = cached_input_tokens + excluded.cached_input_tokens,
          cache_write_tokens = cache_write_tokens + excluded.cache_write_tokens,
          output_tokens = output_tokens + excluded.output_tokens, nano_usd = nano_usd + excluded.nano_usd;
      END;)",
                       event, figures);
  };
  return R"(
    CREATE TABLE monthly_usage (
      day INTEGER,  -- The month's first.
      basis INTEGER, tenant TEXT, team TEXT, model TEXT, key_id TEXT, tags TEXT,
      requests INTEGER, input_tokens INTEGER, cached_input_tokens INTEGER, cache_write_tokens INTEGER,
      output_tokens INTEGER, nano_usd INTEGER,
      PRIMARY KEY (day, basis, tenant, team, model, key_id, tags)) WITHOUT ROWID;)" +
         trigger("insert", R"(new.requests, new.input_tokens, new.cached_input_tokens, new.cache_write_tokens,
          new.output_tokens, new.nano_usd)") +
         trigger("update", R"(new.requests - old.requests, new.input_tokens - old.input_tokens,
          new.cached_input_tokens - old.cached_input_tokens, new.cache_write_tokens - old.cache_write_tokens,
          new.output_tokens - old.output_tokens, new.nano_usd - old.nano_usd)");
}

void migrate_from_format_1(Database& database) {
  database.transact([&] {
    database.execute(R"(
      ALTER TABLE usage RENAME TO old_usage;
      ALTER TABLE progress RENAME COLUMN tenants_version TO records_version)");
    database.execute(tables_since_format_2);
    database.execute(monthly_usage_schema().c_str());
    // Each tenant took one change at least, so these versions end at or below the count of changes.
    database.execute(R"(
      INSERT INTO usage SELECT day, basis, tenant, '', model, '', '', prompt_band, requests, input_tokens,
        cached_input_tokens, cache_write_tokens, output_tokens, nano_usd FROM old_usage;
      INSERT INTO records SELECT (SELECT records_version FROM progress) + 1 - row_number() OVER (),
        'tenant', name, record, 0x7fffffffffffffff, 0x7fffffffffffffff FROM tenants;
      DROP TABLE old_usage;
      DROP TABLE tenants)");
  });
  log::info("data_dir is now in format {}, which earlier releases cannot open", format_version);
}

/// Temporary views hide the tables of the same name, on this connection alone. Records have the versions
/// that the migration will give them.
void read_format_1(Database& database) {
  database.execute(R"(
    PRAGMA temp_store = MEMORY;
    CREATE TEMP VIEW usage AS SELECT *, '' AS team, '' AS key_id, '' AS tags FROM main.usage;
    CREATE TEMP VIEW records AS SELECT
      (SELECT tenants_version FROM progress) + 1 - row_number() OVER () AS version, 'tenant' AS kind, name,
      record AS value, 0x7fffffffffffffff AS expires, 0x7fffffffffffffff AS kept_until FROM tenants)");
}

}  // namespace

void create_schema(Database& database) {
  database.execute(
      fmt::format("PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = {}; {} {} {} COMMIT",
                  application_id, tables_since_format_1, tables_since_format_2, monthly_usage_schema())
          .c_str());
}

void open_schema(Database& database, Database::Access access) {
  if (database.number("PRAGMA application_id") != application_id) database.fail_damaged();
  const std::int64_t version = database.number("PRAGMA user_version");
  if (version != 1 && version != format_version) {
    database.fail(
        fmt::format("its format version is {} and this program reads 1 to {}; run the release that wrote it",
                    version, format_version));
  }
  if (access == Database::Access::read) {
    if (version == 1) read_format_1(database);
    return;
  }
  // The check reads the whole file, which an upgrade's pause cannot wait for.
  if (access != Database::Access::resume &&
      database.number("SELECT quick_check = 'ok' FROM pragma_quick_check(1)") == 0)
    database.fail_damaged();
  database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  if (version == 1) migrate_from_format_1(database);
}

}  // namespace penstock::store::sqlite
