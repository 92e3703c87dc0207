#include "store/handover/request_codec.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "store/codec/fields.hpp"
#include "store/sqlite/record.hpp"

namespace penstock::store::handover {
namespace {

using codec::FieldReader;
using codec::FieldWriter;
using std::chrono::days;
using std::chrono::local_days;

/// Where the days around now begin in some calendar: enough for the last month's window and the next one's.
struct DayStarts {
  static constexpr int reach = 70;

  static DayStarts of(const Calendar& calendar, core::Micros wall) {
    DayStarts table{.first = (calendar.date_at(WallTime{wall}) - days{reach}).time_since_epoch().count()};
    local_days date{days{table.first}};
    for (core::Micros& start : table.starts) {
      start = calendar.start_of(date).time_since_epoch();
      date += days{1};
    }
    return table;
  }

  std::int64_t first = 0;  ///< The first date, in days since the epoch.
  std::array<core::Micros, 2 * reach + 1> starts{};
};

/// Stands for the sender's calendar. Beyond the table, every day has 24 hours.
class TabulatedCalendar final : public Calendar {
 public:
  explicit TabulatedCalendar(const DayStarts& table) : table_(table) {}

  local_days date_at(WallTime time) const override {
    const core::Micros wall = time.time_since_epoch();
    local_days date{days{table_.first} + std::chrono::floor<days>(wall - table_.starts.front())};
    while (start_of(date) > time) date -= days{1};
    while (start_of(date + days{1}) <= time) date += days{1};
    return date;
  }

  WallTime start_of(local_days date) const override {
    const std::int64_t index = date.time_since_epoch().count() - table_.first;
    const std::int64_t nearest = std::clamp<std::int64_t>(index, 0, std::ssize(table_.starts) - 1);
    return WallTime{table_.starts.at(static_cast<std::size_t>(nearest)) + days{index - nearest}};
  }

 private:
  DayStarts table_;
};

void visit_digest(FieldWriter& fields, const engine::SettleToken& token) {
  const auto* key = std::get_if<engine::Digest>(&token.charged_to);
  fields.values(key != nullptr ? *key : engine::Digest{});
}
void visit_digest(FieldReader& fields, engine::SettleToken& token) {
  token.charged_to = fields.reader.read<engine::Digest>();
}

void visit_journaled(FieldWriter& fields, const std::optional<engine::JournalEntry>& entry) {
  fields.values(entry.has_value(), entry.value_or(engine::JournalEntry{}));
}
void visit_journaled(FieldReader& fields, std::optional<engine::JournalEntry>& entry) {
  const bool is_journaled = fields.reader.read<bool>();
  const auto read = fields.reader.read<engine::JournalEntry>();
  if (is_journaled) entry = read;
}

void visit_billing(FieldWriter& fields, const std::shared_ptr<const core::BillingDays>& billing) {
  fields.values(billing != nullptr);
  if (!billing) return;
  const auto& [day, earlier] = *billing;
  fields.values(day, static_cast<std::uint32_t>(earlier.size()));
  for (const auto& [earlier_day, changed_at] : earlier) fields.values(earlier_day, changed_at);
}
void visit_billing(FieldReader& fields, std::shared_ptr<const core::BillingDays>& billing) {
  codec::Reader& reader = fields.reader;
  if (!reader.read<bool>()) return;
  core::BillingDays read{.day = reader.read<unsigned>()};
  for (auto left = reader.read<std::uint32_t>(); left > 0 && !reader.ran_out(); --left)
    read.earlier.push_back({reader.read<unsigned>(), reader.read<core::Micros>()});
  billing = std::make_shared<core::BillingDays>(std::move(read));
}

// These list the fields once for both directions. A change to them is a new `format_version`. Each struct is
// taken apart by a structured binding, which stops compiling when it gains a member that is not named here.
template <class Fields, class AnyLimit>
void visit_limit(Fields& fields, AnyLimit& limit) {
  // The sender has followed `after_lapse` already. The calendar travels as a table.
  auto& [name, id, rule, unit, shadow, overdraws, count_cached, on_failure, lease, hold, after_lapse,
         lapses_at] = limit;
  auto& [algorithm, rate, capacity, calendar, carries_excess, billing, lapsed_grant] = rule;
  auto& [amount, period, span] = rate;
  fields.text(name);
  fields.values(id, unit, shadow, overdraws, count_cached, on_failure, lease, hold, lapses_at, lapsed_grant);
  fields.values(algorithm, amount, period, span, capacity, carries_excess);
  visit_billing(fields, billing);
}

template <class Fields, class AnyCharge, class AnyLimit>
void visit_charge(Fields& fields, AnyCharge& charge, AnyLimit& its_limit) {
  auto& [limit, key, cost, hold, tenant, overdraft] = charge;
  fields.text(key);
  fields.values(cost, hold, tenant, overdraft);
  visit_limit(fields, its_limit);
}

template <class Fields, class AnyRequest>
void visit_result(Fields& fields, AnyRequest& request) {
  fields.values(request.unavailable);
  auto& [journaled, fallback_nodes] = request.settle_state;
  visit_journaled(fields, journaled);
  fields.values(fallback_nodes);
  for (engine::Outcome& outcome : request.outcomes) {
    auto& [allowed, taken, remaining, used, held, retry_after, reset_after, refill_after, delay, token] =
        outcome;
    fields.values(allowed, taken, remaining, used, held, retry_after, reset_after, refill_after, delay,
                  token.after);
    visit_digest(fields, token);
  }
}

}  // namespace

std::string write_request(Operation operation, const engine::StoreRequest& request, core::Instant now) {
  std::string bytes;
  FieldWriter fields{bytes};
  fields.values(operation, request.intent, static_cast<std::uint8_t>(request.charges.size()));
  for (const engine::Charge& charge : request.charges) {
    visit_charge(fields, charge, *charge.limit);
    const auto& calendar = charge.limit->rule.calendar;
    fields.values(calendar != nullptr);
    if (calendar) fields.values(DayStarts::of(*calendar, now.wall));
  }
  if (operation == Operation::settle) {
    visit_result(fields, request);
    for (const core::Cost cost : request.final_costs.first(request.charges.size())) fields.values(cost);
  }
  if (request.usage != nullptr) {
    fields.values(request.usage->releasable);
    sqlite::write_record({.hold = 1}, request.usage, bytes);  // Only a hold's record has usage.
  }
  return bytes;
}

ReceivedRequest::ReceivedRequest(std::string bytes) : bytes_(std::move(bytes)) {
  FieldReader fields{codec::Reader{bytes_}};
  std::uint8_t count = 0;
  fields.values(operation_, intent, count);
  limits_.resize(count);
  charges_.resize(count);
  outcomes_.resize(count);
  final_costs_.resize(count);
  charges = charges_;
  outcomes = outcomes_;
  for (std::size_t i = 0; i < count; ++i) {
    charges_[i].limit = &limits_[i];
    visit_charge(fields, charges_[i], limits_[i]);
    if (fields.reader.read<bool>())
      limits_[i].rule.calendar = std::make_shared<TabulatedCalendar>(fields.reader.read<DayStarts>());
  }
  if (operation_ == Operation::settle) {
    visit_result(fields, *this);
    for (core::Cost& cost : final_costs_) fields.values(cost);
    final_costs = final_costs_;
  }
  if (fields.reader.ran_out()) throw std::runtime_error{"a request from the old process is cut short"};
  if (fields.reader.rest().empty()) return;
  const bool releasable = fields.reader.read<bool>();
  std::string_view stored = fields.reader.rest();
  sqlite::Record record;
  sqlite::read_record(stored, record, usage_);
  usage_.releasable = releasable;
  usage = &usage_;
}

void ReceivedRequest::set_final_costs(const std::function<void(std::span<engine::Charge>)>& set_costs) {
  std::vector<engine::Charge> settled = charges_;
  set_costs(settled);
  for (std::size_t i = 0; i < settled.size(); ++i) {
    if (limits_[i].rule.algorithm != core::Algorithm::concurrency)
      final_costs_[i] = std::min(settled[i].cost, core::Cost{core::max_amount});
  }
}

std::string write_hold(const Hold& hold) {
  std::string bytes;
  FieldWriter fields{bytes};
  fields.values(Operation::keep_hold, hold.lifetime);
  fields.text(hold.id);
  return bytes + hold.settlement;
}

Hold read_hold(std::string_view bytes) {
  FieldReader fields{codec::Reader{bytes}};
  Operation operation{};
  Hold hold;
  fields.values(operation, hold.lifetime);
  fields.text(hold.id);
  hold.settlement = fields.reader.rest();
  return hold;
}

std::string write_result(const engine::StoreRequest& request) {
  std::string bytes;
  FieldWriter fields{bytes};
  visit_result(fields, request);
  return bytes;
}

bool read_result(std::string_view bytes, engine::StoreRequest& request) {
  FieldReader fields{codec::Reader{bytes}};
  visit_result(fields, request);
  return !fields.reader.ran_out();
}

}  // namespace penstock::store::handover
