#include "store/sqlite/data_dir.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/log/log.hpp"

namespace penstock::store::sqlite {
namespace {

constexpr std::chrono::seconds reopen_interval{5};

/// Calls `read` with the tables, and with what is in the journal and not yet in them.
template <class Read>
void read_with_journal(const std::filesystem::path& folder, Read read) {
  if (!std::filesystem::exists(database_file(folder))) {
    throw std::runtime_error{fmt::format("no usage has been recorded in {}", folder.string())};
  }
  Tables tables{folder, Database::Access::read};
  // The journal is read first. If a running server deletes a part meanwhile, that part is already in the
  // tables.
  std::map<std::int64_t, JournalText> parts;
  for (const auto& [part, file] : journal_files(folder)) parts.emplace(part, read_journal(file));
  tables.transact([&] {
    parts.erase(parts.begin(), parts.upper_bound(tables.journal_part()));
    Changes unwritten;
    for (const auto& [part, text] : parts) unwritten.add(text.records);
    read(tables, unwritten);
  });
}

}  // namespace

bool DataDir::exists() const {
  std::error_code error;
  return std::filesystem::exists(database_file(options_.folder), error);
}

DatabaseWriter& DataDir::open() {
  const std::lock_guard lock{mutex_};
  return open_locked();
}

DatabaseWriter& DataDir::open_locked(bool resumes) {
  if (is_given_up_) throw std::runtime_error{std::string{why_given_up()}};
  if (!writer_) {
    Options options = options_;
    options.resumes = resumes;
    writer_ = std::make_unique<DatabaseWriter>(std::move(options), memory_);
    opened_.store(writer_.get(), std::memory_order_release);
  }
  return *writer_;
}

DatabaseWriter* DataDir::try_open(Instant now) {
  if (DatabaseWriter* const open = writer()) return open;
  const std::lock_guard lock{mutex_};
  if (now.steady < next_try_) return writer();
  try {
    return &open_locked();
  } catch (const std::exception& error) {
    next_try_ = now.steady + reopen_interval;
    if (std::exchange(problem_, error.what()) != error.what()) {
      log::error("data_dir cannot be opened, so limits of an hour or more will not outlive this process: {}",
                 problem_);
    }
    return nullptr;
  }
}

void DataDir::give_up() {
  const std::lock_guard lock{mutex_};
  is_given_up_ = true;
  opened_ = nullptr;
  writer_.reset();
}

void DataDir::resume(bool was_open) {
  const std::lock_guard lock{mutex_};
  is_given_up_ = false;
  if (was_open) open_locked(true);
}

ledger::Health DataDir::health() const {
  if (const DatabaseWriter* const open = writer()) return {"sqlite", open->problem()};
  const std::lock_guard lock{mutex_};
  return {problem_.empty() ? "memory" : "sqlite", problem_};
}

ledger::UsageReport read_usage(const std::filesystem::path& folder, const ledger::UsageQuery& query) {
  ledger::UsageSummer summer{query};
  read_with_journal(folder, [&](Tables& tables, const Changes& unwritten) {
    tables.usage().sum(query, summer);
    for (const auto& [name, row] : unwritten.rows) summer.add_if_wanted(row);
  });
  return summer.finish();
}

std::vector<ledger::CallRecord> read_calls(const std::filesystem::path& folder,
                                           const ledger::CallQuery& query) {
  std::vector<ledger::CallRecord> calls;
  read_with_journal(folder, [&](Tables& tables, const Changes& unwritten) {
    calls = tables.calls().find(query, unwritten.calls);
  });
  return calls;
}

std::vector<ledger::Record> read_records(const std::filesystem::path& folder) {
  std::vector<ledger::Record> records;
  if (!std::filesystem::exists(database_file(folder))) return records;
  Tables tables{folder, Database::Access::read};
  for (bool more = true; more;) {
    ledger::RecordPage page = tables.records().after(records.empty() ? 0 : records.back().position);
    std::ranges::move(page.records, std::back_inserter(records));
    more = page.more;
  }
  return records;
}

}  // namespace penstock::store::sqlite
