#include "store/sqlite/changes.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory_resource>

namespace penstock::store::sqlite {
namespace {

/// Reached only while the database cannot be written. Past it, only tenants' keys are added.
constexpr std::size_t max_unwritten_keys = 1'000'000;
/// Likewise. Past it, calls count in the usage but get no record.
constexpr std::size_t max_unwritten_call_bytes = std::size_t{200} << 20;

template <std::size_t size>
void assign_numbers(std::string& name, const std::array<std::int64_t, size>& numbers) {
  name.assign(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
}

}  // namespace

bool takes_call_out(const engine::Usage& usage) {
  return usage.requests < 0 || usage.input_tokens < 0 || usage.usd < core::Money{};
}

void Changes::add(std::string_view records) {
  // A call that begins and ends within these records is never copied to `opened`.
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<std::int64_t, std::string_view> begun{&arena};
  Record record;
  engine::Usage usage;
  while (!records.empty()) {
    const std::string_view bytes = read_record(records, record, usage);
    for (const RecordedKey& key : record.keys) add_key(record.event, key);
    if (record.hold == 0) continue;
    if (record.event == Event::admitted) {
      begun.emplace(record.hold, bytes);
    } else {
      if (begun.erase(record.hold) == 0 && opened.erase(record.hold) == 0) closed.push_back(record.hold);
      if (record.event == Event::orphaned) orphaned.emplace(record.hold, bytes);
      add_call(bytes, record.admitted_at, usage);
    }
  }
  for (const auto& [hold, bytes] : begun) opened.emplace(hold, bytes);
}

void Changes::add_key(Event event, const RecordedKey& recorded) {
  const KeyImage& image = recorded.image;
  assign_numbers<1>(name_, {static_cast<std::int64_t>(image.allowance)});
  name_ += recorded.key;
  if (keys.size() >= max_unwritten_keys && image.tenant == 0 && !keys.contains(name_)) return;
  const auto [place, is_new] = keys.try_emplace(name_);
  Key& key = place->second;
  if (is_new) key = {.allowance = image.allowance, .key = std::string{recorded.key}};

  if (event == Event::reset || !image.is_log_entry()) {
    for (const KeyImage& replaced : key.images)
      key.kept_until = std::max(key.kept_until, replaced.kept_until());
    key.images.clear();
  }
  if (event == Event::reset) {
    key.reset = true;
    key.kept_until = {};
  } else {
    key.images.push_back(image);
  }
}

void Changes::add_call(std::string_view record, Micros admitted_at, const engine::Usage& usage) {
  if (ledger::is_nothing(usage)) return;
  if (calls.size() < max_unwritten_call_bytes || takes_call_out(usage)) calls += record;
  assign_numbers<7>(name_, {ledger::day_of(admitted_at).time_since_epoch().count(),
                            ledger::prompt_band(std::abs(usage.input_tokens)),
                            static_cast<std::int64_t>(usage.basis), std::ssize(usage.tenant),
                            std::ssize(usage.model), std::ssize(usage.team), std::ssize(usage.key_id)});
  name_.append(usage.tenant).append(usage.model).append(usage.team).append(usage.key_id).append(usage.tags);
  if (const auto place = rows.find(name_); place != rows.end())
    return ledger::add(place->second.usage, usage);
  rows.emplace(name_, ledger::row_of(admitted_at, usage));
}

void Changes::clear() {
  keys.clear();
  rows.clear();
  calls.clear();
  opened.clear();
  closed.clear();
  orphaned.clear();
}

}  // namespace penstock::store::sqlite
