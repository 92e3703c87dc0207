#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <mutex>
#include <thread>

#include "limits/ledger/calls.hpp"
#include "limits/ledger/usage_report.hpp"
#include "store/sqlite/database.hpp"

namespace penstock::store::sqlite {

/// Makes reports one at a time, on a thread and a connection of its own, so that however long one takes the
/// saving of quotas never waits for it. The thread starts with the first report.
class ReportThread {
 public:
  /// It must not throw.
  using Job = std::function<void()>;

  explicit ReportThread(std::filesystem::path file) : file_(std::move(file)) {}
  /// Cuts short the job that is running, and drops the others.
  ~ReportThread();

  void submit(Job job);

  // For jobs only. These throw on failure.
  ledger::UsageReport usage(const ledger::UsageQuery& query);
  std::vector<ledger::CallRecord> calls(const ledger::CallQuery& query);

 private:
  void run();
  Database connect();

  const std::filesystem::path file_;
  std::mutex mutex_;
  std::condition_variable work_came_;
  std::deque<Job> jobs_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace penstock::store::sqlite
