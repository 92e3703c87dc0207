#include "limits/ledger/record_mirror.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace penstock::ledger {

void RecordMirror::follow(const std::string& kind, Follower follower) {
  Kind& followed = kinds_[kind];
  followed.follower = std::move(follower);
  for (const auto& [name, record] : followed.records) followed.changed.push_back(&record);
}

void RecordMirror::preload(std::vector<Record> records) {
  for (Record& record : records) {
    cursor_.read = record.position;
    merge(std::move(record));
  }
}

const Record* RecordMirror::find(const std::string& kind, const std::string& name) const {
  const auto of_kind = kinds_.find(kind);
  if (of_kind == kinds_.end()) return nullptr;
  const auto found = of_kind->second.records.find(name);
  return found != of_kind->second.records.end() && found->second.value ? &found->second : nullptr;
}

std::int64_t RecordMirror::version_of(const std::string& kind, const std::string& name) const {
  const Record* record = find(kind, name);
  return record != nullptr ? record->version : 0;
}

void RecordMirror::refresh(Reply<bool> reply) {
  thread_.verify();
  waiting_.push_back(std::move(reply));
  start_refresh();
}

void RecordMirror::start_refresh() {
  if (!refreshing_.empty() || waiting_.empty()) return;
  refreshing_.swap(waiting_);
  lost_at_last_put_ = 0;
  read_page();
}

void RecordMirror::read_page() {
  ledger_.records_after(cursor_, [this](Result<RecordPage> page) {
    if (page.error.empty()) return on_page(std::move(page.value));
    // Records expire while the store is away too. But followers are not told of half of a first reading.
    if (loaded_) tell_followers();
    end_refresh(page.error);
  });
}

void RecordMirror::on_page(RecordPage page) {
  if (page.rollback) on_rollback(*page.rollback);
  for (Record& record : page.records) {
    const std::int64_t version = record.version;
    cursor_.read = record.position;
    const Record& kept = merge(std::move(record));
    if (kept.version == version) lost_.erase(&kept);
  }
  if (page.more || page.rollback) return read_page();

  if (const std::string error = tell_followers(); !error.empty()) return end_refresh(error);
  loaded_ = true;
  // If the last round put nothing back, the next refresh tries again.
  if (lost_.empty() || lost_.size() == lost_at_last_put_) return end_refresh({});
  put_back_some();
}

void RecordMirror::on_rollback(const Rollback& rollback) {
  ++rollbacks_;
  lost_at_last_put_ = 0;
  for (auto& [kind_name, kind] : kinds_) {
    for (auto& [name, record] : kind.records) {
      if (record.position <= rollback.intact_until && !lost_.contains(&record)) continue;
      if (rollback.accepted) {
        replace(record, {.kind = kind_name, .name = name, .kept_until = {}});
      } else {
        lost_.insert(&record);
      }
    }
  }
  if (rollback.accepted) lost_.clear();
  // After an accepted rollback, the older versions of what was dropped above must be read again.
  cursor_ = {rollback.accepted ? 0 : std::min(cursor_.read, rollback.intact_until), rollback.intact_until};
}

void RecordMirror::put_back_some() {
  std::vector<Record> records;
  for (auto each = lost_.begin(); each != lost_.end() && records.size() < records_per_page; ++each)
    records.push_back(**each);
  lost_at_last_put_ = lost_.size();
  ledger_.put_back(std::move(records), [this](const Result<bool>& result) {
    result.error.empty() ? read_page() : end_refresh(result.error);
  });
}

void RecordMirror::end_refresh(const std::string& error) {
  for (const Reply<bool>& reply : std::exchange(refreshing_, {})) reply({error.empty(), error});
  start_refresh();
}

void RecordMirror::change(std::vector<RecordChange> changes, Durability durability,
                          Reply<ChangeResult> reply) {
  thread_.verify();
  if (durability == Durability::stored) return write(std::move(changes), durability, std::move(reply));
  queued_.push_back({std::move(changes), std::move(reply)});
  write_next_group();
}

void RecordMirror::write_next_group() {
  if (writing_group_ || queued_.empty()) return;
  std::vector<Write> group;
  std::vector<RecordChange> changes;
  std::set<std::pair<std::string, std::string>> named;
  const auto is_new = [&](const RecordChange& each) { return named.emplace(each.kind, each.name).second; };
  while (!queued_.empty() && changes.size() < records_per_page &&
         (std::ranges::all_of(queued_.front().changes, is_new) || group.empty())) {
    changes.insert(changes.end(), queued_.front().changes.begin(), queued_.front().changes.end());
    group.push_back(std::move(queued_.front()));
    queued_.pop_front();
  }
  writing_group_ = true;
  write(std::move(changes), Durability::replicated,
        [this, group = std::move(group)](const Result<ChangeResult>& result) mutable {
          writing_group_ = false;
          end_group(std::move(group), result);
          write_next_group();
        });
}

void RecordMirror::end_group(std::vector<Write> group, const Result<ChangeResult>& result) {
  if (group.size() > 1 && result.error.empty() && !result.value.stored) {
    // One that is out of date must not fail the others.
    for (Write& each : group) write(std::move(each.changes), Durability::replicated, std::move(each.reply));
    return;
  }
  std::span<const Record> records = result.value.records;
  for (const Write& each : group) {
    const auto own = records.first(std::min(each.changes.size(), records.size()));
    records = records.subspan(own.size());
    each.reply({{result.value.stored, {own.begin(), own.end()}, result.value.replicated}, result.error});
  }
}

void RecordMirror::write(std::vector<RecordChange> changes, Durability durability,
                         Reply<ChangeResult> reply) {
  auto on_result = [this, rollbacks = rollbacks_, reply = std::move(reply)](Result<ChangeResult> result) {
    for (const Record& record : result.value.records) {
      const Record& kept = merge(record);
      if (rollbacks != rollbacks_) lost_.insert(&kept);
      // If nothing can lie between, the record need not be read back.
      if (lost_.empty() && record.position == cursor_.read + 1) cursor_.read = record.position;
    }
    // The change is made even if a follower fails. The next refresh tells it again.
    if (loaded_ && result.value.stored) tell_followers();
    reply(std::move(result));
  };
  ledger_.change_records(cursor_, std::move(changes), durability, std::move(on_result));
}

Record& RecordMirror::merge(Record record) {
  cursor_.known = std::max(cursor_.known, record.position);
  Record& kept = kinds_[record.kind].records[record.name];
  if (record.version > kept.version) {
    if (lost_.contains(&kept) && kinds_[record.kind].keeps_overtaken) overtaken_.push_back(kept);
    replace(kept, std::move(record));
  } else if (record.version == kept.version) {
    kept.position = record.position;
  } else if (record.position > kept.position) {
    lost_.insert(&kept);  // An older version was written after the newer one, so the store lacks that.
  }
  return kept;
}

void RecordMirror::replace(Record& kept, Record next) {
  expiring_.erase({kept.expires, &kept});
  to_forget_.erase({kept.kept_until, &kept});
  kept = std::move(next);
  if (kept.value && kept.expires != core::never) expiring_.emplace(kept.expires, &kept);
  if (kept.kept_until != core::never) to_forget_.emplace(kept.kept_until, &kept);
  if (Kind& kind = kinds_[kept.kind]; kind.follower) kind.changed.push_back(&kept);
}

std::string RecordMirror::tell_followers() {
  const core::Micros wall = wall_clock_();
  while (!expiring_.empty() && expiring_.begin()->first <= wall) {
    Record& record = *expiring_.begin()->second;
    Record expired = record;
    expired.value.reset();
    replace(record, std::move(expired));
  }
  std::string error;
  for (auto& [name, kind] : kinds_) {
    if (kind.changed.empty()) continue;
    std::ranges::sort(kind.changed);
    kind.changed.erase(std::ranges::unique(kind.changed).begin(), kind.changed.end());
    try {
      kind.follower(std::vector<const Record*>{kind.changed});  // A follower may make changes.
      kind.changed = std::vector<const Record*>{};
    } catch (const std::exception& failure) {
      error = failure.what();
    }
  }
  if (error.empty()) forget_old_records(wall);
  return error;
}

void RecordMirror::forget_old_records(core::Micros wall) {
  while (!to_forget_.empty() && to_forget_.begin()->first <= wall) {
    Record* const record = to_forget_.extract(to_forget_.begin()).value().second;
    expiring_.erase({record->expires, record});
    lost_.erase(record);
    auto& records = kinds_[record->kind].records;
    records.erase(records.find(record->name));
  }
}

}  // namespace penstock::ledger
