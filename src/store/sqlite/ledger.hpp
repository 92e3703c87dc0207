#pragma once

#include <list>

#include "base/check/owner_thread.hpp"
#include "limits/ledger/ledger.hpp"
#include "store/sqlite/data_dir.hpp"

namespace penstock::store::sqlite {

/// One thread's view of the data folder's ledger. The work is done on the writer's thread, or on that for
/// reports. A folder that is not open reads as empty, and is opened by the first change.
class Ledger final : public ledger::Ledger {
 public:
  /// Runs a task on this ledger's thread. It is called from another.
  using Post = std::function<void(std::function<void()>)>;

  Ledger(DataDir& data, Post post);
  ~Ledger() override;

  void usage(ledger::UsageQuery query, ledger::Reply<ledger::UsageReport> reply) override;
  void calls(ledger::CallQuery query, ledger::Reply<std::vector<ledger::CallRecord>> reply) override;
  void records_after(ledger::Cursor cursor, ledger::Reply<ledger::RecordPage> reply) override;
  void change_records(ledger::Cursor cursor, std::vector<ledger::RecordChange> changes,
                      ledger::Durability durability, ledger::Reply<ledger::ChangeResult> reply) override;
  void put_back(std::vector<ledger::Record> records, ledger::Reply<bool> reply) override;
  void orphaned_holds(ledger::Reply<std::vector<ledger::OrphanedHold>> reply) override;
  void release_hold(std::string id, ledger::Reply<bool> reply) override;
  ledger::Health health() const override { return data_.health(); }

 private:
  /// How the writer's thread reaches this one, for as long as the ledger lives.
  struct Mailbox {
    std::mutex mutex;
    Post post;  ///< Empty once the ledger is gone.
  };

  enum class RunsOn { writer_thread, report_thread };

  template <class Value, class Work>
  void ask(ledger::Reply<Value> reply, Work work, RunsOn runs_on = RunsOn::writer_thread);

  check::OwnerThread owner_;
  DataDir& data_;
  std::shared_ptr<Mailbox> mailbox_;
  /// Replies stay here, so that what they own is never destroyed on another thread.
  std::list<std::function<void()>> replies_;
};

}  // namespace penstock::store::sqlite
