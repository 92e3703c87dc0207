#include "store/sqlite/report_thread.hpp"

#include <utility>

#include "store/sqlite/call_table.hpp"
#include "store/sqlite/usage_table.hpp"

namespace penstock::store::sqlite {
namespace {

constexpr std::uintmax_t long_wal_bytes = std::uintmax_t{64} << 20;

}  // namespace

ReportThread::~ReportThread() {
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
  }
  work_came_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void ReportThread::submit(Job job) {
  const std::lock_guard lock{mutex_};
  jobs_.push_back(std::move(job));
  if (!thread_.joinable()) thread_ = std::thread{[this] { run(); }};
  work_came_.notify_one();
}

void ReportThread::run() {
  while (true) {
    std::unique_lock lock{mutex_};
    work_came_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

Database ReportThread::connect() {
  // SQLite cannot reuse a write-ahead log that a reader needs, so reports with no pause between them would
  // let it grow for good.
  std::error_code missing;
  if (std::filesystem::file_size(file_.string() + "-wal", missing) > long_wal_bytes && !missing)
    Database{file_, Database::Access::write}.execute("PRAGMA wal_checkpoint(PASSIVE)");
  Database database{file_, Database::Access::read};
  database.stop_when(stopping_);
  return database;
}

ledger::UsageReport ReportThread::usage(const ledger::UsageQuery& query) {
  Database database = connect();
  ledger::UsageSummer summer{query};
  database.transact([&] { UsageTable{database}.sum(query, summer); });
  return summer.finish();
}

std::vector<ledger::CallRecord> ReportThread::calls(const ledger::CallQuery& query) {
  Database database = connect();
  return CallTable{database}.find(query);
}

}  // namespace penstock::store::sqlite
