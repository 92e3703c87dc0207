#include "store/sqlite/database.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <stdexcept>
#include <system_error>

#include "limits/ledger/usage.hpp"

namespace penstock::store::sqlite {
namespace {

constexpr int busy_timeout_ms = 2000;

/// SQLite takes a null pointer for NULL, even with a size of zero.
const char* never_null(std::string_view text) {
  return text.empty() ? "" : text.data();
}

void add_to_capped_sum(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  auto* const sum = static_cast<std::int64_t*>(sqlite3_aggregate_context(context, sizeof(std::int64_t)));
  if (sum == nullptr) return sqlite3_result_error_nomem(context);
  *sum = ledger::capped_sum(*sum, sqlite3_value_int64(*values));
}

void end_capped_sum(sqlite3_context* context) {
  const auto* const sum = static_cast<std::int64_t*>(sqlite3_aggregate_context(context, 0));
  sqlite3_result_int64(context, sum != nullptr ? *sum : 0);
}

}  // namespace

Database::Database(const std::filesystem::path& file, Access access)
    : file_(file), handle_(nullptr, sqlite3_close) {
  sqlite3* handle = nullptr;
  const int flags = access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  const int status = sqlite3_open_v2(file.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(status);
  sqlite3_busy_timeout(handle, busy_timeout_ms);
  if (access != Access::read && sqlite3_db_readonly(handle, "main") != 0) fail("the file is read-only");
}

void Database::execute(const char* sql) {
  check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

std::int64_t Database::number(const char* sql) {
  Statement statement{*this, sql};
  if (!statement.step()) fail_damaged();
  return statement.number(0);
}

std::int64_t Database::changed_rows() const {
  return sqlite3_changes(handle_.get());
}

void Database::stop_when(std::atomic<bool>& flag) {
  constexpr int steps_between_looks = 100'000;
  const auto is_set = [](void* given) { return static_cast<std::atomic<bool>*>(given)->load() ? 1 : 0; };
  sqlite3_progress_handler(handle_.get(), steps_between_looks, is_set, &flag);
}

void Database::define_capped_sum() {
  check(sqlite3_create_function(handle_.get(), "capped_sum", 1, SQLITE_UTF8, nullptr, nullptr,
                                add_to_capped_sum, end_capped_sum));
}

void Database::fail(std::string_view cause) const {
  throw std::runtime_error{fmt::format("{}: {}", file_.string(), cause)};
}

void Database::fail_damaged() const {
  fail("the file is damaged; restore it from a backup, or move the folder away to start from nothing");
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) fail_damaged();
  const int number = sqlite3_system_errno(handle_.get());
  if (number == 0 || (status != SQLITE_IOERR && status != SQLITE_CANTOPEN))
    fail(sqlite3_errmsg(handle_.get()));
  fail(fmt::format("{} ({})", sqlite3_errstr(status), std::generic_category().message(number)));
}

void Database::roll_back() noexcept {
  sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

Statement::Statement(Database& database, const char* sql)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* handle = nullptr;
  database.check(sqlite3_prepare_v2(database.handle_.get(), sql, -1, &handle, nullptr));
  handle_.reset(handle);
}

bool Statement::step() {
  const int status = sqlite3_step(handle_.get());
  database_.check(status);
  return status == SQLITE_ROW;
}

std::int64_t Statement::number(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

std::string_view Statement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

void Statement::reset() {
  sqlite3_reset(handle_.get());
}

void Statement::bind(int index, std::int64_t number) {
  database_.check(sqlite3_bind_int64(handle_.get(), index, number));
}

void Statement::bind(int index, std::string_view text) {
  database_.check(
      sqlite3_bind_text64(handle_.get(), index, never_null(text), text.size(), SQLITE_STATIC, SQLITE_UTF8));
}

void Statement::bind(int index, Blob blob) {
  database_.check(
      sqlite3_bind_blob64(handle_.get(), index, never_null(blob.bytes), blob.bytes.size(), SQLITE_STATIC));
}

}  // namespace penstock::store::sqlite
