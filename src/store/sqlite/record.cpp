#include "store/sqlite/record.hpp"

#include <stdexcept>

#include "limits/core/steps.hpp"
#include "store/codec/fields.hpp"

namespace penstock::store::sqlite {
namespace {

/// Stands in for the time zone of a calendar window whose end is known. Later windows end within a day
/// of where they would in UTC.
class KnownWindow final : public Calendar {
 public:
  explicit KnownWindow(Micros end) : end_(end) {}
  std::chrono::local_days date_at(WallTime time) const override {
    const Micros wall = time.time_since_epoch();
    return std::chrono::local_days{std::chrono::floor<std::chrono::days>(wall < end_ ? Micros{} : wall)};
  }
  WallTime start_of(std::chrono::local_days date) const override {
    return WallTime{std::max<Micros>(end_, date.time_since_epoch())};
  }

 private:
  Micros end_;
};

void visit_count(codec::FieldWriter& fields, const std::vector<RecordedKey>& keys) {
  fields.values(static_cast<std::uint8_t>(keys.size()));
}
void visit_count(codec::FieldReader& fields, std::vector<RecordedKey>& keys) {
  keys.resize(fields.reader.read<std::uint8_t>());
}

/// Lists a record's fields, once for both directions. A change here is a new format version.
template <class Codec, class AnyRecord, class AnyUsage>
void visit_fields(Codec& fields, AnyRecord& record, AnyUsage* usage) {
  fields.values(record.event, record.has_details, record.hold, record.admitted_at);
  visit_count(fields, record.keys);
  for (auto& key : record.keys) {
    fields.values(key.image, key.dollars_held);
    fields.text(key.key);
  }
  if (record.hold == 0) return;
  fields.values(usage->requests, usage->input_tokens, usage->cached_input_tokens, usage->cache_write_tokens,
                usage->output_tokens, usage->usd, usage->basis);
  fields.text(usage->tenant);
  fields.text(usage->model);
  if (record.has_details == 0) return;
  for (auto* text :
       {&usage->team, &usage->key_id, &usage->tags, &usage->request_id, &usage->provider_request_id}) {
    fields.text(*text);
  }
  fields.values(usage->status, usage->duration);
}

}  // namespace

KeyImage KeyImage::of(const engine::Charge& charge, const core::State& state) {
  const core::Rule& rule = charge.limit->rule;
  return {.allowance = charge.limit->id,
          .amount = rule.rate.amount,
          .period = rule.rate.period,
          .capacity = rule.capacity,
          .state = state,
          .algorithm = rule.algorithm,
          .span = static_cast<std::int16_t>(rule.rate.span),
          .tenant = static_cast<std::int16_t>(charge.tenant)};
}

Micros KeyImage::expiry() const {
  if (algorithm == core::Algorithm::fixed_window) return state.stamp;
  if (algorithm == core::Algorithm::sliding_counter || is_log_entry()) return state.stamp + period;
  const core::Rule bucket{algorithm, {amount, period}, capacity};
  return core::after(state.stamp, core::time_to_fall(bucket, {state}, {state.stamp, state.stamp}, Cost{}));
}

Micros KeyImage::kept_until() const {
  const bool may_carry = algorithm == core::Algorithm::fixed_window && state.carry > 0;
  return may_carry ? state.stamp + 2 * period : expiry();
}

engine::Limit KeyImage::limit() const {
  core::Rule rule{algorithm, {amount, period, static_cast<core::CalendarSpan>(span)}, capacity};
  if (rule.rate.span != core::CalendarSpan::none) rule.calendar = std::make_shared<KnownWindow>(state.stamp);
  return {.id = allowance, .rule = std::move(rule)};
}

void write_record(const Record& record, const engine::Usage* usage, std::string& bytes) {
  codec::FieldWriter encoder{bytes};
  visit_fields(encoder, record, usage);
}

std::string_view read_record(std::string_view& bytes, Record& record, engine::Usage& usage) {
  const std::string_view start = bytes;
  codec::FieldReader decoder{codec::Reader{bytes}};
  // Emptied one by one, so that a run of records reuses their memory.
  for (std::string* text :
       {&usage.team, &usage.key_id, &usage.tags, &usage.request_id, &usage.provider_request_id})
    text->clear();
  usage.status = 0;
  usage.duration = {};
  visit_fields(decoder, record, &usage);
  if (decoder.reader.ran_out()) throw std::runtime_error{"a stored record is damaged"};
  bytes = decoder.reader.rest();
  return start.substr(0, start.size() - bytes.size());
}

}  // namespace penstock::store::sqlite
