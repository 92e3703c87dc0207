#include "store/sqlite/call_table.hpp"

#include <fmt/format.h>

#include <limits>
#include <map>
#include <optional>

#include "store/sqlite/changes.hpp"
#include "store/sqlite/filter.hpp"
#include "store/sqlite/schema.hpp"

namespace penstock::store::sqlite {
namespace {

constexpr std::int64_t calls_forgotten_at_once = 50'000;

/// From `SELECT *`.
ledger::CallRecord call_in(const Statement& row) {
  int column = 0;
  const auto number = [&] { return row.number(column++); };
  const auto text = [&] { return std::string{row.bytes(column++)}; };
  ledger::CallRecord call{.admitted_at = Micros{number()}};
  engine::Usage& usage = call.usage;
  usage.tenant = text();
  usage.model = text();
  usage.basis = static_cast<engine::Basis>(number());
  call.sequence = number();
  call.id = std::to_string(call.sequence);
  for (const auto count : ledger::usage_counts) usage.*count = number();
  usage.usd = core::Money{number()};
  for (std::string* name :
       {&usage.team, &usage.key_id, &usage.tags, &usage.request_id, &usage.provider_request_id})
    *name = text();
  usage.status = static_cast<std::int32_t>(number());
  usage.duration = Micros{number()};
  return call;
}

std::int64_t start_of(std::chrono::sys_days day) {
  return Micros{day.time_since_epoch()}.count();
}

}  // namespace

void CallTable::add(std::string_view records) {
  if (records.empty()) return;
  Statement remove{database_, "DELETE FROM calls WHERE id = ?"};
  Statement put{database_,
                "REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"};
  Record record;
  engine::Usage usage;
  while (!records.empty()) {
    read_record(records, record, usage);
    if (takes_call_out(usage)) {
      remove.with(record.hold).step();
      continue;
    }
    put.with(record.admitted_at.count(), usage.tenant, usage.model, static_cast<int>(usage.basis),
             record.hold, usage.requests, usage.input_tokens, usage.cached_input_tokens,
             usage.cache_write_tokens, usage.output_tokens, usage.usd.count(), usage.team, usage.key_id,
             usage.tags, usage.request_id, usage.provider_request_id, usage.status, usage.duration.count())
        .step();
  }
}

bool CallTable::forget_until(Micros wall) {
  // Ids follow the order of admission.
  Statement forget{database_, R"(
    DELETE FROM calls WHERE id <= (
      SELECT max(id) FROM (SELECT id, admitted_at FROM calls ORDER BY id LIMIT ?2) WHERE admitted_at <= ?1)
    AND admitted_at <= ?1)"};
  forget.with(wall.count(), calls_forgotten_at_once).step();
  return database_.changed_rows() > calls_forgotten_at_once / 2;
}

std::vector<ledger::CallRecord> CallTable::find(const ledger::CallQuery& query, std::string_view unwritten) {
  if (database_.number("PRAGMA user_version") != format_version) return {};
  if (unwritten.empty()) return find_written(query);

  std::map<std::int64_t, std::optional<ledger::CallRecord>> later;
  Record record;
  engine::Usage usage;
  while (!unwritten.empty()) {
    read_record(unwritten, record, usage);
    later[record.hold].reset();
    if (!takes_call_out(usage))
      later[record.hold] = {std::to_string(record.hold), record.admitted_at, usage, record.hold};
  }
  ledger::CallQuery wider = query;
  wider.limit += later.size();
  ledger::CallPicker picker{query};
  for (ledger::CallRecord& call : find_written(wider)) {
    if (!later.contains(call.sequence)) picker.add(std::move(call));
  }
  for (auto& [id, call] : later) {
    if (call) picker.add(std::move(*call));
  }
  return picker.finish();
}

std::vector<ledger::CallRecord> CallTable::find_written(const ledger::CallQuery& query) {
  constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
  const ledger::CallPosition after = query.after.value_or(ledger::CallPosition{largest, largest});
  const std::string sql = fmt::format(
      "SELECT * FROM calls WHERE {} AND admitted_at >= ?1 AND admitted_at < ?2 AND nano_usd > ?3{}{} "
      "ORDER BY {} LIMIT ?6",
      query.dearest_first ? "(nano_usd, id) < (?4, ?5)" : "id < ?5", name_conditions(query.filter),
      query.request_id ? " AND ?7 IN (request_id, provider_request_id)" : "",
      query.dearest_first ? "nano_usd DESC, id DESC" : "id DESC");
  Statement rows{database_, sql.c_str()};
  rows.with(start_of(query.filter.first), start_of(query.filter.last + std::chrono::days{1}),
            query.over ? query.over->count() : -1, after.nano_usd, after.sequence,
            static_cast<std::int64_t>(query.limit));
  bind_names(rows, query.filter);
  if (query.request_id) rows.bind(7, *query.request_id);
  std::vector<ledger::CallRecord> calls;
  while (rows.step()) calls.push_back(call_in(rows));
  return calls;
}

}  // namespace penstock::store::sqlite
