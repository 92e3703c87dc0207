#include "store/sqlite/ledger.hpp"

#include "base/check/invariant.hpp"
#include "base/text/ascii.hpp"

namespace penstock::store::sqlite {

Ledger::Ledger(DataDir& data, Post post) : data_(data), mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->post = std::move(post);
}

Ledger::~Ledger() {
  const std::lock_guard lock{mailbox_->mutex};
  mailbox_->post = nullptr;
}

template <class Value, class Work>
void Ledger::ask(ledger::Reply<Value> reply, Work work, RunsOn runs_on) {
  owner_.verify();
  DatabaseWriter* const writer = data_.writer();
  if (writer == nullptr) return reply({.error = std::string{data_.why_given_up()}});

  auto result = std::make_shared<ledger::Result<Value>>();
  const auto place =
      replies_.emplace(replies_.end(), [result, reply = std::move(reply)] { reply(std::move(*result)); });
  auto deliver = [this, place, mailbox = mailbox_] {
    if (!mailbox->post) return;
    owner_.verify();
    const std::function<void()> due = std::move(*place);
    replies_.erase(place);
    due();
  };
  DatabaseWriter::Job job = [writer, result, work = std::move(work), deliver,
                             mailbox = mailbox_](const std::string& problem) {
    try {
      result->error = problem;
      if (problem.empty()) result->value = work(*writer);
    } catch (const std::exception& error) {
      result->error = error.what();
    }
    const std::lock_guard lock{mailbox->mutex};
    if (mailbox->post) mailbox->post(deliver);
  };
  if (runs_on == RunsOn::writer_thread) return writer->submit(std::move(job));
  // A report passes the writer first, which puts every call that has ended in the database.
  writer->submit([writer, job = std::move(job)](const std::string& problem) {
    writer->reports().submit([job, problem] { job(problem); });
  });
}

void Ledger::usage(ledger::UsageQuery query, ledger::Reply<ledger::UsageReport> reply) {
  ask(
      std::move(reply),
      [query = std::move(query)](DatabaseWriter& writer) { return writer.reports().usage(query); },
      RunsOn::report_thread);
}

void Ledger::calls(ledger::CallQuery query, ledger::Reply<std::vector<ledger::CallRecord>> reply) {
  ask(
      std::move(reply),
      [query = std::move(query)](DatabaseWriter& writer) { return writer.reports().calls(query); },
      RunsOn::report_thread);
}

void Ledger::records_after(ledger::Cursor cursor, ledger::Reply<ledger::RecordPage> reply) {
  const DatabaseWriter* const open = data_.writer();
  if (open == nullptr || open->records_version() <= cursor.read) return reply({});
  ask(std::move(reply),
      [cursor](DatabaseWriter& writer) { return writer.tables().records().after(cursor.read); });
}

void Ledger::change_records(ledger::Cursor /*cursor*/, std::vector<ledger::RecordChange> changes,
                            ledger::Durability /*durability*/, ledger::Reply<ledger::ChangeResult> reply) {
  try {
    data_.open();
  } catch (const std::exception& error) {
    return reply({.error = error.what()});
  }
  ask(std::move(reply),
      [changes = std::move(changes)](DatabaseWriter& writer) { return writer.change_records(changes); });
}

void Ledger::put_back(std::vector<ledger::Record> /*records*/, ledger::Reply<bool> reply) {
  check::invariant(false, "a data folder does not go back in time while it is open");
  reply({.error = "a data folder takes no records back"});
}

void Ledger::orphaned_holds(ledger::Reply<std::vector<ledger::OrphanedHold>> reply) {
  ask(std::move(reply), [](DatabaseWriter& writer) { return writer.tables().orphaned_holds(); });
}

void Ledger::release_hold(std::string id, ledger::Reply<bool> reply) {
  ask(std::move(reply), [hold = text::to_number<std::int64_t>(id)](DatabaseWriter& writer) {
    return hold && writer.release_hold(*hold);
  });
}

}  // namespace penstock::store::sqlite
