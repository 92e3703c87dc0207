#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// Owning wrappers for SQLite's C interface. A failure throws std::runtime_error, naming the file and the
// cause.
namespace penstock::store::sqlite {

/// Any bytes, as opposed to text.
struct Blob {
  std::string_view bytes;
};

class Database {
 public:
  /// `resume` writes to a file that another process has checked and has just closed.
  enum class Access { read, write, resume };

  Database(const std::filesystem::path& file, Access access);

  void execute(const char* sql);
  /// The first column of the first row.
  std::int64_t number(const char* sql);

  /// How many rows the last statement changed.
  std::int64_t changed_rows() const;
  /// Makes any statement fail soon after `flag`, which outlives this, is set.
  void stop_when(std::atomic<bool>& flag);
  /// Adds `capped_sum(x)`, which is `sum(x)` but never fails by overflowing.
  void define_capped_sum();

  /// Runs `work` as one transaction, which is undone if it throws.
  template <class Work>
  void transact(Work work) {
    execute("BEGIN");
    try {
      work();
      execute("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

  [[noreturn]] void fail(std::string_view cause) const;
  [[noreturn]] void fail_damaged() const;

 private:
  friend class Statement;

  void check(int status) const;
  void roll_back() noexcept;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  Statement(Database& database, const char* sql);

  /// Starts again with these parameters, which must last while rows are read.
  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    int index = 0;
    (bind(++index, values), ...);
    return *this;
  }
  /// Sets one parameter, after `with`. The first is number 1.
  void bind(int index, std::string_view text);
  /// Runs to the next row; false at the end.
  bool step();

  std::int64_t number(int column) const;
  /// Lasts until the next step.
  std::string_view bytes(int column) const;

 private:
  void reset();
  void bind(int index, std::int64_t number);
  void bind(int index, Blob blob);

  Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace penstock::store::sqlite
