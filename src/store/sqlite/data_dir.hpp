#pragma once

#include "store/sqlite/database_writer.hpp"

namespace penstock::store::sqlite {

/// One server's `data_dir`, shared by its workers. Nothing is made on the disk until it is opened.
class DataDir {
 public:
  DataDir(Options options, engine::MemoryStore& memory) : options_(std::move(options)), memory_(memory) {}

  engine::MemoryStore& memory() const { return memory_; }
  Instant now() const { return options_.clock(); }
  /// Whether a server has used the folder before.
  bool exists() const;

  /// Opens the folder unless it is open. Throws std::runtime_error with the cause.
  DatabaseWriter& open();
  /// For a limit that was made at run time: as `open`, but a failure is logged and gives null, and
  /// is tried again after some seconds.
  DatabaseWriter* try_open(Instant now);
  /// Null until the folder is open.
  DatabaseWriter* writer() const { return opened_.load(std::memory_order_acquire); }

  // For an upgrade. No other thread may use the folder meanwhile.
  /// Closes the folder, which cannot be opened again except by `resume`.
  void give_up();
  /// Takes the folder that was given up, by this process or another, and opens it if it was open.
  void resume(bool was_open);
  /// Why the folder cannot be used, if it was given up. Otherwise empty.
  std::string_view why_given_up() const {
    return is_given_up_ ? "data_dir has passed to a new process; try again" : "";
  }

  ledger::Health health() const;

 private:
  DatabaseWriter& open_locked(bool resumes = false);

  const Options options_;
  engine::MemoryStore& memory_;
  std::atomic<DatabaseWriter*> opened_ = nullptr;
  bool is_given_up_ = false;
  mutable std::mutex mutex_;
  std::unique_ptr<DatabaseWriter> writer_;
  std::string problem_;
  Micros next_try_ = Micros::min();
};

// These read a folder without changing it, whether its server is running, stopped or dead.
// They throw std::runtime_error with the cause.
ledger::UsageReport read_usage(const std::filesystem::path& folder, const ledger::UsageQuery& query);
std::vector<ledger::CallRecord> read_calls(const std::filesystem::path& folder,
                                           const ledger::CallQuery& query);
/// None if the folder has never been used.
std::vector<ledger::Record> read_records(const std::filesystem::path& folder);

}  // namespace penstock::store::sqlite
