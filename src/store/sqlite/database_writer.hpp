#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/check/owner_thread.hpp"
#include "limits/engine/system_clock.hpp"
#include "store/journal/journal.hpp"
#include "store/sqlite/folder_lock.hpp"
#include "store/sqlite/report_thread.hpp"
#include "store/sqlite/tables.hpp"

namespace penstock::store::sqlite {

struct Options {
  std::filesystem::path folder;
  std::size_t max_keys = engine::default_max_keys;
  std::function<Instant()> clock = engine::system_now;
  /// How often the journal is moved into the database.
  std::chrono::milliseconds interval{500};
  /// Keys that were stored under faster rules than these are kept for as long as these need.
  engine::RulesByAllowance rules{};
  /// How long a call's record is kept. It is called on the writer's thread.
  std::function<Micros()> keep_calls = [] { return ledger::default_keep_calls; };
  /// The folder was closed a moment ago for an upgrade. Its keys are in memory already, and its open holds
  /// are those of calls that are still running.
  bool resumes = false;
};

/// An open data folder. Workers append records to its journal, and its own thread moves them into
/// the database, so no worker ever waits for the disk.
class DatabaseWriter {
 public:
  /// The number of failed commits when a record was appended, by which `commit` tells if one has failed
  /// since.
  enum class Mark : std::uint64_t {};
  enum class Urgency { within_a_second, awaited };
  /// Runs on the writer's thread after a checkpoint. `problem` is why that failed, or empty.
  using Job = std::function<void(const std::string& problem)>;

  /// Makes and locks the folder, finishes what a crash left, and restores its keys to `memory`.
  /// Throws std::runtime_error with the cause.
  DatabaseWriter(Options options, engine::MemoryStore& memory);
  ~DatabaseWriter();

  /// Stops the writer's thread and writes everything out. Returns why some changes could be put neither in
  /// the database nor in the journal, or nothing.
  std::string close();

  /// Records what the memory store has just done with the request.
  Mark append(Event event, engine::StoreRequest& request, Instant now,
              Urgency urgency = Urgency::within_a_second);
  /// Whether all that was appended since `mark` would now outlive the process.
  bool commit(Mark mark);
  /// Empty while the folder can be written.
  std::string problem() const;
  std::int64_t records_version() const { return records_version_; }

  /// Delays the expiry, in the database, of keys whose limits have been slowed.
  void extend_expiry(const engine::DurationsByAllowance& spans);

  ReportThread& reports() { return reports_; }
  void submit(Job job);
  // For jobs only. These throw on failure.
  Tables& tables() {
    job_thread_.verify();
    return tables_;
  }
  ledger::ChangeResult change_records(std::span<const ledger::RecordChange> changes);
  bool release_hold(std::int64_t hold);

 private:
  std::int64_t database_version();
  void recover();
  void return_overdrafts();
  void run();
  bool commit_journal();
  /// Moves the journal into the database; returns the problem, if any.
  std::string checkpoint();
  void write_changes();
  void report(const std::string& problem);

  const Options options_;
  engine::MemoryStore& memory_;
  const FolderLock lock_;
  Tables tables_;
  Instant restored_at_;
  Micros next_sweep_{};
  bool has_old_calls_ = false;  ///< The last sweep left some to delete.
  Changes changes_;             ///< Taken from the journal, and not yet in the database.
  std::string spare_records_;
  bool journal_has_gap_ = false;   ///< Some of `changes_` are in no journal file.
  std::int64_t last_part_ = 0;     ///< The last part taken from the journal.
  std::int64_t written_part_ = 0;  ///< The last part put in the database.
  std::atomic<std::int64_t> records_version_;

  /// A key's state is read and appended under this lock, so the last one appended is the newest.
  mutable std::mutex journal_mutex_;
  Journal journal_;
  bool awaited_ = false;  ///< A worker is about to commit.
  Record record_;
  std::int64_t last_hold_ = 0;
  std::uint64_t failed_commits_ = 0;
  std::string problem_;

  std::mutex jobs_mutex_;
  std::condition_variable work_came_;
  std::vector<Job> jobs_;
  bool stopping_ = false;
  check::OwnerThread job_thread_;
  ReportThread reports_{database_file(options_.folder)};
  std::thread thread_;
};

}  // namespace penstock::store::sqlite
