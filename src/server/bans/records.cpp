#include "server/bans/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/log/log.hpp"
#include "base/text/ascii.hpp"
#include "limits/core/spelling.hpp"

namespace penstock::bans {
namespace {

constexpr std::size_t most_logged_per_write = 5;

/// A record is named for its target. Its value is `SINCE UNTIL COUNT REASON`, with times in microseconds.
ledger::RecordChange change_for(Kind kind, const Entry& entry) {
  return {std::string{name_of(kind)}, entry.target.to_string(),
          fmt::format("{} {} {} {}", entry.since.count(), entry.until.count(), entry.count, entry.reason),
          kind == Kind::ban ? core::after(entry.until, ban_memory) : entry.until};
}

/// Throws std::invalid_argument.
Entry read_entry(Target target, std::string_view value) {
  const auto since = text::to_number<std::int64_t>(text::take_until(value, ' '));
  const auto until = text::to_number<std::int64_t>(text::take_until(value, ' '));
  const auto count = text::to_number<int>(text::take_until(value, ' '));
  if (!since || !until || !count || *count < 0) throw std::invalid_argument{"its value is malformed"};
  return {std::move(target), core::Micros{*since}, core::Micros{*until}, *count, std::string{value}};
}

void log_new_bans(std::span<const Entry> bans) {
  for (const Entry& ban : bans.first(std::min(bans.size(), most_logged_per_write))) {
    log::info("{} is banned for {}s by the limit {}", ban.target.to_string(),
              core::format_seconds(ban.until - ban.since), ban.reason);
  }
  if (bans.size() > most_logged_per_write)
    log::info("{} more are banned", bans.size() - most_logged_per_write);
}

}  // namespace

Records::Records(ledger::RecordMirror& mirror, List& list) : mirror_(mirror), list_(list) {
  for (const Kind kind : {Kind::ban, Kind::block}) {
    mirror_.follow(std::string{name_of(kind)}, [this, kind](auto changed) { follow(kind, changed); });
  }
}

void Records::follow(Kind kind, std::span<const ledger::Record* const> changed) {
  for (const ledger::Record* record : changed) {
    if (kind == Kind::ban && record->value) stored_bans_.insert(record);
    if (!record->value) stored_bans_.erase(record);
    try {
      const Target target = Target::parse(record->name);
      if (!record->value) {
        list_.table(kind).erase(target);
        continue;
      }
      const Entry entry = read_entry(target, *record->value);
      list_.table(kind).update(target, [&](const Entry* known) {
        const bool newer_ban_is_unstored =
            kind == Kind::ban && known != nullptr && known->until > entry.until;
        return newer_ban_is_unstored ? std::nullopt : std::optional{entry};
      });
    } catch (const std::invalid_argument& error) {
      log::error("the stored {} of {} is left out: {}", name_of(kind), record->name, error.what());
    }
  }
}

void Records::block(const Entry& entry, ledger::RecordChange also,
                    ledger::Reply<ledger::ChangeResult> reply) {
  mirror_.change({change_for(Kind::block, entry), std::move(also)}, ledger::Durability::replicated,
                 std::move(reply));
}

void Records::lift(const Target& target, ledger::RecordChange also,
                   ledger::Reply<ledger::ChangeResult> reply) {
  // The ban may not have been stored yet.
  list_.table(Kind::ban).erase(target);
  std::vector<ledger::RecordChange> deletions;
  for (const Kind kind : {Kind::ban, Kind::block})
    deletions.push_back({.kind = std::string{name_of(kind)}, .name = target.to_string()});
  deletions.push_back(std::move(also));
  mirror_.change(std::move(deletions), ledger::Durability::replicated, std::move(reply));
}

std::vector<Entry> Records::take_bans_to_store() {
  const std::string kind{name_of(Kind::ban)};
  std::vector<Entry> chosen;
  std::size_t stored = stored_bans_.size();
  for (Entry& ban : list_.take_unstored(bans_per_write)) {
    if (list_.table(Kind::ban).get(ban.target) != ban) continue;  // It was lifted, or another took its place.
    const bool is_new_record = mirror_.find(kind, ban.target.to_string()) == nullptr;
    if (is_new_record && stored >= max_bans) {
      list_.count_not_stored();
      continue;
    }
    stored += is_new_record ? 1 : 0;
    chosen.push_back(std::move(ban));
  }
  return chosen;
}

std::vector<std::string> Records::take_new_bans() {
  std::vector<std::string> texts;
  for (const Entry& ban : list_.take_unstored(max_unstored_bans)) {
    const ledger::RecordChange record = change_for(Kind::ban, ban);
    texts.push_back(fmt::format("{}\n{}", record.value.value_or(""), record.name));
  }
  return texts;
}

void Records::adopt(std::string_view text) {
  const std::string_view value = text::take_until(text, '\n');
  const Entry ban = read_entry(Target::parse(text), value);
  list_.table(Kind::ban).update(ban.target, [&](const Entry* known) {
    return known != nullptr && known->until > ban.until ? std::nullopt : std::optional{ban};
  });
  list_.add_unstored(ban);  // If it gave way to a longer one, it is not stored.
}

void Records::store_new_bans() {
  if (is_writing_) return;
  std::vector<Entry> bans = take_bans_to_store();
  if (bans.empty()) return;
  std::vector<ledger::RecordChange> changes;
  changes.reserve(bans.size());
  for (const Entry& ban : bans) changes.push_back(change_for(Kind::ban, ban));
  is_writing_ = true;
  mirror_.change(std::move(changes), ledger::Durability::stored,
                 [this, bans = std::move(bans)](const ledger::Result<ledger::ChangeResult>& result) {
                   is_writing_ = false;
                   if (result.value.stored) return log_new_bans(bans);
                   for (const Entry& ban : bans) list_.add_unstored(ban);
                 });
}

}  // namespace penstock::bans
