#include "store/sqlite/database_writer.hpp"

#include <utility>

#include "base/log/log.hpp"
#include "base/text/plural.hpp"
#include "store/sqlite/recording.hpp"

namespace penstock::store::sqlite {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes sweep_interval{10};
/// However many jobs come, the disk is synced no more often than this.
constexpr std::chrono::milliseconds least_interval{20};
/// That pause is left out for so long after a run-time record changes. Each such change syncs the disk
/// anyway, and a sign-up is several jobs in a row.
constexpr std::chrono::milliseconds record_burst{100};

}  // namespace

DatabaseWriter::DatabaseWriter(Options options, engine::MemoryStore& memory)
    : options_(std::move(options)),
      memory_(memory),
      lock_(options_.folder),
      tables_(options_.folder, options_.resumes ? Database::Access::resume : Database::Access::write),
      restored_at_(options_.clock()),
      next_sweep_(restored_at_.steady + sweep_interval),
      records_version_(tables_.records().last_version()) {
  lock_.refuse_older_database(database_version());
  recover();
  lock_.note_version(database_version());
  tables_.for_each_key([this](const KeyImage& image, std::string_view key, const engine::SavedKey& saved) {
    const bool is_slowed = saved.kept_until > Micros{};
    if (!options_.resumes || is_slowed) restore_key(image, key, saved, memory_, restored_at_);
  });
  return_overdrafts();
  // Numbered from the time, so that no number is used again after a restart.
  last_hold_ = std::max(tables_.last_hold(), restored_at_.wall.count());
  thread_ = std::thread{[this] { run(); }};
}

DatabaseWriter::~DatabaseWriter() {
  close();
}

std::string DatabaseWriter::close() {
  {
    const std::lock_guard lock{jobs_mutex_};
    stopping_ = true;
  }
  work_came_.notify_one();
  if (thread_.joinable()) thread_.join();
  commit_journal();  // Should the database fail, the next start finds the records here.
  const std::string problem = checkpoint();
  return journal_has_gap_ ? problem : "";
}

/// Grows with every commit that changes counts, usage or run-time records.
std::int64_t DatabaseWriter::database_version() {
  return tables_.journal_part() + tables_.records().last_version();
}

void DatabaseWriter::recover() {
  std::int64_t part = tables_.journal_part();
  const auto files = journal_files(options_.folder);
  for (const auto& [number, file] : files) {
    if (number <= part) continue;
    const JournalText text = read_journal(file);
    if (text.lost_bytes > 0) {
      log::warning("{} was cut short, as by a power cut or a full disk; its last {} bytes are lost",
                   file.string(), text.lost_bytes);
    }
    changes_.add(text.records);
    part = number;
  }
  std::size_t orphans = 0;
  tables_.keep_calls_for(options_.keep_calls());
  tables_.transact([&] {
    tables_.write(changes_, part);
    changes_.clear();
    if (!options_.resumes) orphans = tables_.orphan_open_holds(changes_);
    // A new part number even if nothing changed, which proves that the disk can be written.
    tables_.write(changes_, ++part);
    tables_.extend_expiry(tables_.slowdowns(options_.rules));
    tables_.sweep(restored_at_.wall, options_.max_keys);
    has_old_calls_ = tables_.forget_old_calls(restored_at_.wall);
  });
  changes_.clear();
  for (const auto& [number, file] : files) fs::remove(file);
  journal_ = Journal{options_.folder, part + 1};
  if (orphans > 0) {
    log::warning(
        "{} in flight when the server last died; such holds count as spent until "
        "released (GET /v1/holds on the admin listener)",
        text::counted(orphans, "metered call was", "metered calls were"));
  }
}

/// A call that held its worst case under `hold: auto` when the server died is booked at its estimate.
void DatabaseWriter::return_overdrafts() {
  for (const std::string& stored : tables_.orphaned_records()) {
    std::string_view bytes = stored;
    Record record;
    engine::Usage usage;
    read_record(bytes, record, usage);
    const Cost estimate = core::as_cost(usage.usd);
    const auto holds_more = [&](const RecordedKey& key) { return key.dollars_held > estimate; };
    if (usage.basis != engine::Basis::estimated || std::ranges::none_of(record.keys, holds_more)) continue;
    const engine::Usage taken_out = negated(usage);
    write_record({Event::settled, record.hold, record.admitted_at}, &taken_out, journal_.records());
    reduce_hold(record, estimate, memory_, restored_at_, restored_at_);
    record.event = Event::orphaned;
    write_record(record, &usage, journal_.records());
  }
}

DatabaseWriter::Mark DatabaseWriter::append(Event event, engine::StoreRequest& request, Instant now,
                                            Urgency urgency) {
  const std::lock_guard lock{journal_mutex_};
  if (event == Event::admitted) {
    request.settle_state.journaled = {.call_id = request.usage != nullptr ? ++last_hold_ : 0,
                                      .admitted_at = now.wall};
  }
  describe_change(event, request, memory_, now, record_);
  if (record_.hold != 0 || !record_.keys.empty()) write_record(record_, request.usage, journal_.records());
  awaited_ = awaited_ || urgency == Urgency::awaited;
  return Mark{failed_commits_};
}

bool DatabaseWriter::commit(Mark mark) {
  const std::lock_guard lock{journal_mutex_};
  return commit_journal() && mark == Mark{failed_commits_};
}

bool DatabaseWriter::commit_journal() {
  awaited_ = false;
  const bool committed = journal_.commit();
  if (!committed) ++failed_commits_;
  return committed;
}

std::string DatabaseWriter::problem() const {
  const std::lock_guard lock{journal_mutex_};
  return journal_.problem().empty() ? problem_ : journal_.problem();
}

void DatabaseWriter::submit(Job job) {
  const std::lock_guard lock{jobs_mutex_};
  jobs_.push_back(std::move(job));
  work_came_.notify_one();
}

void DatabaseWriter::extend_expiry(const engine::DurationsByAllowance& spans) {
  if (spans.empty()) return;
  submit([this, spans](const std::string& /*problem*/) {
    try {
      tables_.transact([&] { tables_.extend_expiry(spans); });
    } catch (const std::exception& error) {
      log::warning("after a restart, idle keys of limits that were slowed may recover at the old rate: {}",
                   error.what());
    }
  });
}

ledger::ChangeResult DatabaseWriter::change_records(std::span<const ledger::RecordChange> changes) {
  job_thread_.verify();
  ledger::ChangeResult result = tables_.records().change(changes, options_.clock().wall);
  records_version_ += std::ssize(result.records);
  lock_.note_version(database_version());
  return result;
}

bool DatabaseWriter::release_hold(std::int64_t hold) {
  job_thread_.verify();
  const std::optional<std::string> stored = tables_.orphaned_record(hold);
  if (!stored || std::ranges::count(changes_.closed, hold) > 0) return false;
  std::string_view bytes = *stored;
  Record record;
  engine::Usage usage;
  read_record(bytes, record, usage);
  {
    const std::lock_guard lock{journal_mutex_};
    reduce_hold(record, Cost{}, memory_, restored_at_, options_.clock());
    record.event = Event::settled;
    usage = negated(usage);
    write_record(record, &usage, journal_.records());
  }
  if (const std::string problem = checkpoint(); !problem.empty()) throw std::runtime_error{problem};
  return true;
}

void DatabaseWriter::run() {
  job_thread_.adopt();
  std::unique_lock lock{jobs_mutex_};
  std::chrono::steady_clock::time_point burst_end;
  while (!stopping_ || !jobs_.empty()) {
    work_came_.wait_for(lock, options_.interval, [this] { return stopping_ || !jobs_.empty(); });
    const std::vector<Job> jobs = std::exchange(jobs_, {});
    lock.unlock();
    const std::string problem = checkpoint();
    const std::int64_t version = records_version_;
    for (const Job& job : jobs) job(problem);
    const auto now = std::chrono::steady_clock::now();
    if (records_version_ != version) burst_end = now + record_burst;
    lock.lock();
    if (!jobs.empty() && now >= burst_end)
      work_came_.wait_for(lock, least_interval, [this] { return stopping_; });
  }
}

std::string DatabaseWriter::checkpoint() {
  Journal full;
  {
    const std::lock_guard lock{journal_mutex_};
    if (!journal_.records().empty()) {
      if (awaited_) commit_journal();
      full = std::exchange(journal_, Journal{options_.folder, journal_.part() + 1});
      journal_.records().swap(spare_records_);
    }
  }
  std::string problem;
  try {
    if (!full.records().empty()) {
      journal_has_gap_ = journal_has_gap_ || !full.is_committed();
      changes_.add(full.records());
      full.records().clear();
      spare_records_.swap(full.records());
      last_part_ = full.part();
    }
    write_changes();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  report(problem.empty() ? full.problem() : problem);
  return problem;
}

void DatabaseWriter::write_changes() {
  tables_.keep_calls_for(options_.keep_calls());
  if (last_part_ > written_part_) {
    tables_.transact([this] { tables_.write(changes_, last_part_); });
    changes_.clear();
    journal_has_gap_ = false;
    written_part_ = last_part_;
    lock_.note_version(database_version());
    for (const auto& [part, file] : journal_files(options_.folder)) {
      if (part <= written_part_) fs::remove(file);
    }
  }
  const Instant now = options_.clock();
  if (now.steady >= next_sweep_) {
    next_sweep_ = now.steady + sweep_interval;
    tables_.sweep(now.wall, options_.max_keys);
    has_old_calls_ = true;
  }
  if (has_old_calls_) has_old_calls_ = tables_.forget_old_calls(now.wall);
}

void DatabaseWriter::report(const std::string& problem) {
  std::unique_lock lock{journal_mutex_};
  const bool was_working = std::exchange(problem_, problem).empty();
  lock.unlock();
  if (was_working && !problem.empty()) {
    log::error("data_dir cannot be written, and changes wait in memory until it can: {}", problem);
  } else if (!was_working && problem.empty()) {
    log::info("data_dir can be written again");
  }
}

}  // namespace penstock::store::sqlite
