#include "tools/batch/run.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <utility>

#include "tools/batch/answer_table.hpp"
#include "tools/batch/forecast.hpp"
#include "tools/batch/progress.hpp"
#include "tools/batch/request_body.hpp"

namespace penstock::batch {
namespace {

using Kind = ClientError::Kind;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds tick{200};
/// The run stops after this many consecutive failures of a kind that would hit any row.
constexpr int max_failures_in_a_row = 20;

bool affects_every_row(const ClientError& error) {
  return error.kind() == Kind::out_of_credit || error.kind() == Kind::rate_limited ||
         error.kind() == Kind::connection || error.reply().status == 401;
}

std::string at_line(const Job& job, std::uint64_t line, std::string_view what) {
  return fmt::format("{}: line {}: {}", job.input == "-" ? "standard input" : job.input, line, what);
}

/// OpenAI's reasoning models say this, also from behind a proxy that gives them another name.
bool asks_for_completion_cap(const ClientError* error) {
  return error != nullptr && error->reply().status == 400 &&
         std::string_view{error->what()}.find("max_completion_tokens") != std::string_view::npos;
}

bool was_cut_at_cap(const Reply& reply) {
  const std::string& reason = reply.finish_reason;
  return reason == "length" || reason == "max_tokens" || reason == "max_output_tokens";
}

std::string describe_change(const Job& job, std::uint64_t line, std::size_t count) {
  return at_line(
      job, line,
      fmt::format("the request has changed since its result was saved{}; give --redo to run changed "
                  "rows again, or name another --out",
                  count > 1 ? fmt::format(", as have {} more", count - 1) : ""));
}

/// Says which of the saved results will be kept though they do not answer the input.
void report_stale(const Forecast& forecast, RunListener& listener) {
  if (forecast.changed_later > 0) {
    listener.on_problem(fmt::format("saved results of rows beyond --first whose request has changed: {}",
                                    forecast.changed_later));
  }
  if (forecast.without_row > 0) {
    listener.on_problem(fmt::format("saved results that belong to no row of the input, and are kept: {}",
                                    forecast.without_row));
  }
}

std::filesystem::path results_path(const Job& job, bool may_move) {
  return is_table(job.output) ? results_behind(job.output, may_move) : job.output;
}

/// Reports the rows that cannot run. A fault that all rows share is not repeated for each.
class BadRows {
 public:
  BadRows(const Job& job, RunListener& listener) : job_(job), listener_(listener) {}

  void report(const Row& row) {
    constexpr std::int64_t most_alike = 10;
    ++count_;
    alike_ = row.error == last_error_ ? alike_ + 1 : 1;
    last_error_ = row.error;
    if (alike_ <= most_alike) listener_.on_problem(at_line(job_, row.line, row.error));
    if (alike_ == most_alike + 1)
      listener_.on_problem(at_line(job_, row.line, "the same; further repeats are not listed"));
  }
  std::int64_t count() const { return count_; }

 private:
  const Job& job_;
  RunListener& listener_;
  std::string last_error_;
  std::int64_t alike_ = 0;
  std::int64_t count_ = 0;
};

/// The calling thread reads rows and starts them; the session's thread writes their results.
class Run {
 public:
  Run(const Job& job, RunListener& listener)
      : job_(job),
        listener_(listener),
        input_(
            job_.input, job_.settings.options, job_.rows,
            [this](const std::string& message) {
              const std::lock_guard lock{mutex_};
              listener_.on_problem(message);
            },
            [&listener] { return listener.wants_to_stop(); }),
        results_path_(results_path(job, true)),
        results_(results_path_),
        holds_(open_holds()),
        progress_(prepare_results()),
        session_(with_budget_left()) {}

  Outcome finish() {
    try {
      start_rows();
    } catch (const table::InputError& error) {
      const std::lock_guard lock{mutex_};
      stop_reason_ = error.what();
    }
    wait_until_open_below(1);
    listener_.on_progress(progress_.describe(snapshot_));
    auto report =
        fmt::format("{} done, {} done earlier, {} failed, {} unreadable\n{}\n", snapshot_.rows - failed_,
                    skipped_, failed_, unreadable_.count(), session_.statistics().summary());
    if (cut_at_cap_ > 0) report += fmt::format("answers that were cut short by their cap: {}\n", cut_at_cap_);
    if (!stop_reason_.empty()) report += fmt::format("stopped early: {}\n", stop_reason_);
    if (!stop_reason_.empty() || failed_ > 0) report += "A rerun goes on with the rows that are not done.\n";
    Outcome outcome{report, stop_reason_.empty() && failed_ == 0 && unreadable_.count() == 0};
    try {
      if (const auto edited = is_table(job_.output) ? write_table(job_, results_path_) : std::nullopt)
        outcome.report +=
            fmt::format("The last table had been edited, so it is kept as {}.\n", edited->string());
    } catch (const std::runtime_error& error) {
      outcome = {fmt::format("{}the table was not written: {}\nThe answers are safe in {}.\n", report,
                             error.what(), results_path_.string())};
    }
    return outcome;
  }

 private:
  /// A row's call, from its start to its result.
  struct OpenCall {
    Task task;
    std::uint64_t line = 0;
    core::Money held{};
  };

  std::unique_ptr<Holds> open_holds() const {
    if (!job_.settings.budget || !is_plain_file(results_path_)) return nullptr;
    return std::make_unique<Holds>(results_path_, results_.is_new());
  }

  /// Compares the input with the saved results, and drops those that are to be redone. Returns how many rows
  /// will run, unless the input can be read only once.
  std::optional<std::int64_t> prepare_results() {
    if (!is_plain_file(job_.input)) return std::nullopt;
    Input input{job_.input, job_.settings.options, job_.rows};
    const auto forecast = Forecast::of(input, results_.saved(), job_);
    if (!forecast.changed.empty() && !job_.redo) {
      throw std::runtime_error{describe_change(job_, forecast.first_changed_line, forecast.changed.size())};
    }
    report_stale(forecast, listener_);
    core::Money dropped;
    for (const std::string& id : forecast.changed) dropped += results_.saved().done.at(id).usd;
    if (holds_) holds_->add(dropped);
    results_.drop(forecast.changed);
    return forecast.rows;
  }

  client::Settings with_budget_left() const {
    client::Settings settings = job_.settings;
    if (!settings.budget) return settings;
    const core::Money gone = results_.saved().spent + (holds_ ? holds_->total() : core::Money{});
    settings.budget = std::max(*settings.budget - gone, core::Money{});
    return settings;
  }

  void start_rows() {
    for (std::int64_t taken = 0; taken < job_.first;) {
      auto row = input_.next();
      if (!row) return;
      if (!row->task) {
        const std::lock_guard lock{mutex_};
        unreadable_.report(*row);
        continue;
      }
      ++taken;
      const auto saved = results_.saved().match(*row->task);
      if (saved.changed) throw table::InputError{describe_change(job_, row->line, 1)};
      if (saved.id != nullptr) {
        ++skipped_;
        continue;
      }
      if (!wait_until_open_below(job_.parallel)) return;
      const std::lock_guard lock{mutex_};
      start(std::make_shared<OpenCall>(OpenCall{std::move(*row->task), row->line}));
    }
  }

  /// Returns whether the run goes on.
  bool wait_until_open_below(std::size_t count) {
    std::unique_lock lock{mutex_};
    while (true) {
      if (!withdrawn_ && listener_.wants_to_stop()) abandon("interrupted");
      if (const auto elapsed = Clock::now() - started_; elapsed - snapshot_.elapsed >= tick) {
        snapshot_.elapsed = elapsed;
        listener_.on_progress(progress_.describe(snapshot_));
        if (withdrawn_) session_.withdraw_waiting();  // Calls that have since queued for a retry.
      }
      if (open_ < count) return stop_reason_.empty();
      row_ended_.wait_for(lock, tick);
    }
  }

  /// The caller holds the lock.
  void start(const std::shared_ptr<OpenCall>& call) {
    RawRequest& request = call->task.request;
    if (need_completion_cap_.contains(call->task.size.model)) {
      request.body = with_completion_cap(request.body).value_or(request.body);
    }
    ++open_;
    session_.start({
        .request = request,
        .on_done =
            [this, call](const Reply& reply, const ClientError* error) {
              write_locked([&] {
                if (!asks_for_completion_cap(error) || !restart_with_completion_cap(call))
                  record(*call, reply, error);
              });
              const std::lock_guard closing{mutex_};
              --open_;
              row_ended_.notify_one();
            },
        .on_hold =
            [this, call](core::Money most) {
              return write_locked([&] {
                if (holds_) holds_->add(most);
                call->held = most;
              });
            },
    });
  }

  /// False if there is no `max_tokens` to rename, or the run is ending.
  bool restart_with_completion_cap(const std::shared_ptr<OpenCall>& call) {
    if (withdrawn_ || !with_completion_cap(call->task.request.body)) return false;
    if (need_completion_cap_.insert(call->task.size.model).second) {
      listener_.on_problem(call->task.size.model + " refuses max_tokens, so it gets max_completion_tokens");
    }
    if (holds_) holds_->add(core::Money{} - std::exchange(call->held, {}));
    start(call);
    return true;
  }

  /// Runs `write` under the lock. After one failure nothing more is written, so only the last line can be
  /// incomplete.
  bool write_locked(const std::function<void()>& write) {
    const std::lock_guard lock{mutex_};
    try {
      if (!unwritable_) write();
    } catch (const std::system_error& error) {
      unwritable_ = true;
      abandon(error.what());
    }
    return !unwritable_;
  }

  void record(const OpenCall& call, const Reply& reply, const ClientError* error) {
    const core::Money cost{reply.usage.nano_usd};
    const bool never_ran =
        error != nullptr && (error->kind() == Kind::cancelled || error->kind() == Kind::over_budget);
    if (!never_ran) {
      results_.append(result_line(call.task, reply, error));
      ++snapshot_.rows;
    }
    // The next run drops a failure's line, and its cost with it, so that cost is kept in the holds file.
    if (holds_) holds_->add((error != nullptr ? cost : core::Money{}) - call.held);
    snapshot_.tokens += reply.usage.input_tokens + reply.usage.output_tokens;
    snapshot_.spent += cost;

    if (error == nullptr) {
      failures_in_a_row_ = 0;
      cut_at_cap_ += was_cut_at_cap(reply) ? 1 : 0;
    } else if (!never_ran) {
      ++failed_;
      listener_.on_problem(at_line(job_, call.line, error->what()));
      if (affects_every_row(*error) && ++failures_in_a_row_ == max_failures_in_a_row) {
        abandon(fmt::format("{} calls in a row failed", max_failures_in_a_row));
      }
    } else if (stop_reason_.empty()) {
      stop_reason_ = fmt::format("the budget is used up at line {}: {}", call.line, error->what());
    }
  }

  void abandon(std::string_view why) {
    stop_reason_ = why;
    withdrawn_ = true;
    session_.withdraw_waiting();
  }

  const Job& job_;
  RunListener& listener_;
  std::mutex mutex_;
  Input input_;
  std::filesystem::path results_path_;
  Results results_;
  std::unique_ptr<Holds> holds_;
  Progress progress_;
  const Clock::time_point started_ = Clock::now();
  std::int64_t skipped_ = 0;

  // The session's thread shares these, under `mutex_`.
  std::condition_variable row_ended_;
  std::size_t open_ = 0;
  Progress::Snapshot snapshot_;
  std::int64_t failed_ = 0;
  BadRows unreadable_{job_, listener_};
  std::int64_t cut_at_cap_ = 0;
  std::set<std::string> need_completion_cap_;  ///< Models.
  int failures_in_a_row_ = 0;
  std::string stop_reason_;  ///< Why no more rows start.
  bool withdrawn_ = false;
  bool unwritable_ = false;

  client::Session session_;
};

}  // namespace

Outcome run(const Job& job, RunListener& listener) {
  std::error_code unknown;
  if (std::filesystem::equivalent(job.input, job.output, unknown)) {
    throw std::invalid_argument{"--out names the input; give another file"};
  }
  if ((job.redo || is_table(job.output)) && !is_plain_file(job.input) &&
      (job.input == "-" || std::filesystem::exists(job.input))) {
    throw std::invalid_argument{fmt::format("{} reads the input twice; save it to a file",
                                            job.redo ? "--redo" : "a table for --out")};
  }
  return Run{job, listener}.finish();
}

Outcome dry_run(const Job& job, RunListener& listener) {
  BadRows bad_rows{job, listener};
  Input input{job.input, job.settings.options, job.rows,
              [&](const std::string& message) { listener.on_problem(message); }};
  const auto forecast = Forecast::of(input, read_results(results_path(job, false)), job,
                                     [&](const Row& row) { bad_rows.report(row); });
  const bool would_stop = !forecast.changed.empty() && !job.redo;
  if (would_stop)
    listener.on_problem(describe_change(job, forecast.first_changed_line, forecast.changed.size()));
  report_stale(forecast, listener);
  return {forecast.describe(job.settings), bad_rows.count() == 0 && !would_stop};
}

}  // namespace penstock::batch
