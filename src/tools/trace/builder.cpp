#include "tools/trace/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "base/ip/address.hpp"
#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "limits/core/rule.hpp"
#include "limits/core/spelling.hpp"
#include "tools/trace/usage.hpp"

namespace penstock::trace {
namespace {

template <class Detail>
void put(std::vector<Detail>& details, const Row& row, Detail detail) {
  details.resize(row.index);
  details.push_back(std::move(detail));
}

/// A request's arrival, from the time of its end. If that time is cut to the second, a part of a second is
/// not taken off: it would only move a short request into the second before the one that the log states.
core::Micros arrival_before(core::Micros end, core::Micros duration) {
  using std::chrono::seconds;
  if (end % seconds{1} == core::Micros{}) duration = std::chrono::floor<seconds>(duration);
  return std::max(end - duration, core::Micros{});
}

/// If any row has a key, rows without one are skipped. JSON Lines has no header, so that is known only at
/// the end.
void skip_keyless_rows(Trace& trace) {
  const bool has_keys = trace.keys.size() > 1;
  std::erase_if(trace.sources, [&](const Source& source) {
    return source.columns[Field::time].empty() || (has_keys && !source.has_clients());
  });
  if (!has_keys) return;
  std::erase_if(trace.rows, [&](const Row& row) {
    if (row.key == 0) trace.skip(row.file, row.line, "it has no key");
    return row.key == 0;
  });
  std::ranges::sort(trace.first_skipped, {},
                    [](const SkippedRow& row) { return std::pair{row.file, row.line}; });
}

void check_named_columns(const Trace& trace, const ReadOptions& options) {
  for (std::size_t i = 0; i < field_names.size(); ++i) {
    const std::string named = options.columns.at(i).value_or("");
    if (!named.empty() && !trace.has(static_cast<Field>(i)))
      throw std::runtime_error("it has no column '" + named + "'");
  }
}

void find_clients(Trace& trace) {
  const std::size_t count = trace.keys.size();
  for (StringId key = 0; key < count; ++key) {
    const std::string_view text = trace.keys[key];
    const auto address = text.find(':') != std::string_view::npos ? ip::Address::parse(text) : std::nullopt;
    if (!address) continue;
    while (trace.clients.size() < key) trace.clients.push_back(static_cast<StringId>(trace.clients.size()));
    trace.clients.push_back(trace.keys.add(address->client().to_string() + (address->is_v4() ? "" : "/64")));
  }
}

}  // namespace

void Builder::start_file(std::string name) {
  trace_.files.push_back(std::move(name));
  grouping_ = table::Grouping::comma;
  rows_before_file_ = trace_.rows.size();
  skipped_before_file_ = trace_.skipped;
}

void Builder::add(std::uint64_t line, const Cells& cells, const Conventions& conventions) {
  if (std::max<std::uint64_t>(line, trace_.rows.size()) >= std::numeric_limits<std::uint32_t>::max())
    throw std::runtime_error("a trace may have 2^32 lines at most");
  try {
    read_row(line, cells, conventions);
  } catch (const std::invalid_argument& error) {
    return skip(line, error.what());
  }
  if (trace_.rows.size() % rows_between_progress == 0 && options_.on_progress)
    options_.on_progress(trace_.rows.size());
}

void Builder::skip(std::uint64_t line, std::string_view cause) {
  if (trace_.skipped == skipped_before_file_) first_skip_of_file_ = fmt::format("line {}: {}", line, cause);
  trace_.skip(file(), line, cause);
}

void Builder::finish_file() const {
  const std::uint64_t skipped = trace_.skipped - skipped_before_file_;
  if (rows_of_file() > 0 || skipped == 0) return;
  check_named_columns(trace_, options_);
  throw std::runtime_error(
      fmt::format("{} be read; {}",
                  skipped == 1 ? "its only row cannot" : fmt::format("none of its {} rows can", skipped),
                  text::printable(first_skip_of_file_)));
}

TimeReader::ParsedTime Builder::read_time(const Cells& cells, const Conventions& conventions) {
  const std::string_view time = cells[Field::time];
  const std::string_view date = cells[Field::date];
  TimeReader::ParsedTime parsed;
  if (options_.numeric_time == NumericTime::spreadsheet_days) {
    parsed = times_.read_date(format_spreadsheet_days(time));
  } else if (time.find(':') != 2 || date.empty()) {  // Otherwise it is a time of day.
    parsed = times_.read(time, conventions.time_unit);
  }
  const bool is_whole = parsed.day_first || parsed.month_first;
  // Beside a date, a small number is a time of day like 130000.
  constexpr core::Micros end_of_day = std::chrono::seconds{240'000};
  if (!date.empty() && !time.empty() && (!is_whole || parsed.day_first.value_or(end_of_day) < end_of_day)) {
    parsed = times_.read_date(join_date_and_time(date, time) + (conventions.date_is_utc ? " UTC" : ""));
    if (parsed.day_first || parsed.month_first) return parsed;
    throw_bad_cell(
        Field::time, cells,
        fmt::format("with date '{}' is not like 13:00:00 with 2026-01-05; --column date= ignores the date",
                    date.substr(0, 60)));
  }
  if (is_whole) return parsed;
  throw_bad_cell(Field::time, cells, "is neither Unix time in full nor a date, such as 2026-01-05 13:00:00");
}

core::Micros Builder::read_duration(const Cells& cells, const Conventions& conventions, core::Micros time) {
  const std::string_view text = cells[Field::duration];
  // Proxies write these for a request that they could not finish.
  if (text == "-" || text == "-1") return {};
  if (text.empty()) {
    if (cells[Field::end_time].empty()) return {};
    const TimeReader::ParsedTime end = times_.read(cells[Field::end_time], conventions.time_unit);
    const auto chosen = order_ == DateOrder::month_first ? end.month_first : end.day_first;
    const bool is_clear = chosen && (order_ || end.day_first == end.month_first);
    return is_clear && *chosen > time && *chosen - time <= core::max_period ? *chosen - time : core::Micros{};
  }
  const auto micros = table::read_number(text, decimals_to_micros(conventions.duration_unit));
  if (!micros) return core::parse_duration(text);
  if (core::Micros{micros->value} > core::max_period)
    throw_bad_cell(Field::duration, cells, "is over 366 days");
  return core::Micros{micros->value};
}

void Builder::note_numeric_time(const Row& row, std::string_view text, const Conventions& conventions) {
  if (numeric_.first.empty())
    numeric_.first = fmt::format("{}: time '{}'", trace_.location(row.file, row.line), text);
  numeric_.may_be_days = numeric_.may_be_days && may_be_spreadsheet_days(row.time);
  numeric_.are_seconds_if_small = numeric_.are_seconds_if_small && conventions.small_times_are_seconds;
  numeric_.earliest = std::min(numeric_.earliest, row.time);
  numeric_.latest = std::max(numeric_.latest, row.time);
  if (!numeric_.may_be_dates) return;
  // As Unix time, 20260105 and 202601051300 are in the 1970s.
  const auto date = text.size() == 8 || text.size() == 12 ? times_.read_date(text).day_first : std::nullopt;
  numeric_.may_be_dates = date.has_value();
  if (date) numeric_.dates.emplace_back(static_cast<std::uint32_t>(trace_.rows.size()), *date);
}

void Builder::resolve_numeric_times() {
  if (numeric_.first.empty()) return;
  if (numeric_.may_be_days) {
    throw std::runtime_error(
        numeric_.first +
        " could be a spreadsheet's date or seconds: give --numeric-time spreadsheet or unix");
  }
  if (numeric_.may_be_dates) {
    for (const auto& [index, date] : numeric_.dates) trace_.rows[index].time = date;
    return;
  }
  // Times before 1973 count from the trace's start. Under a thousand, they would be too brief as
  // milliseconds.
  using std::chrono::seconds;
  if (numeric_.earliest >= seconds{100'000'000} || numeric_.latest < seconds{1000}) return;
  constexpr std::string_view remedy = "give --numeric-time s, ms, us or ns";
  if (!numeric_.are_seconds_if_small) {
    throw std::runtime_error(
        fmt::format("{} counts from the start of the trace, in a unit that it does not state: {}",
                    numeric_.first, remedy));
  }
  trace_.warnings.push_back(
      fmt::format("Times are read as seconds from the start. To state their unit, {}.", remedy));
}

void Builder::read_row(std::uint64_t line, const Cells& cells, const Conventions& conventions) {
  const TimeReader::ParsedTime parsed = read_time(cells, conventions);
  Row row{.file = file(),
          .line = static_cast<std::uint32_t>(line),
          .index = static_cast<std::uint32_t>(trace_.rows.size())};
  const std::optional<LlmUsage> usage = read_usage(cells);
  if (!usage && !cells[Field::cost].empty()) row.cost = core::Cost{read_count(Field::cost, cells, grouping_)};
  const std::string_view dated = cells[cells[Field::date].empty() ? Field::time : Field::date];
  row.time = choose_time(parsed, dated);
  const core::Micros duration = read_duration(cells, conventions, row.time);

  if (parsed.is_unix_time && !options_.numeric_time && !conventions.time_unit)
    note_numeric_time(row, cells[Field::time], conventions);
  const auto arrival = [&](core::Micros time) {
    return conventions.time_is_end ? arrival_before(time, duration) : time;
  };
  row.time = arrival(row.time);
  if (!order_ && parsed.day_first != parsed.month_first) {
    if (ambiguous_dates_.empty())
      first_ambiguous_date_ = fmt::format("{}: '{}'", trace_.location(row.file, line), dated);
    ambiguous_dates_.push_back({row.index, arrival(*parsed.month_first)});
  }
  if (usage) put(trace_.calls, row, usage);
  if (duration > core::Micros{}) put(trace_.durations, row, duration);
  trace_.rows.push_back(row);
  add_client(row, cells);
}

/// The key is the row's own if it has one, and otherwise its client's address.
void Builder::add_client(const Row& row, const Cells& cells) {
  const std::string_view address = clients_.find(cells[Field::ip], cells[Field::forwarded_for]);
  std::string_view key = cells[Field::key];
  if (key.empty() || (key == "-" && !address.empty())) {
    const std::optional<std::string>& named = options_.columns[Field::key];
    key = named && named->empty() ? std::string_view{} : address;
  }
  if (options_.keeps_requests) {
    HttpDetails details = read_http_details(cells);
    if (address != key) details.ip = trace_.names.add(address);
    put(trace_.requests, row, details);
  }
  constexpr std::size_t batch_bytes = 8192;
  pending_key_ends_.push_back((pending_keys_ += key).size());
  if (pending_keys_.size() + pending_key_ends_.size() >= batch_bytes) intern_keys();
}

void Builder::intern_keys() {
  std::vector<std::string_view> keys;
  keys.reserve(pending_key_ends_.size());
  for (std::size_t start = 0; const std::size_t end : pending_key_ends_) {
    keys.push_back(std::string_view{pending_keys_}.substr(start, end - start));
    start = end;
  }
  auto row = trace_.rows.end() - std::ssize(keys);
  for (const StringId key : trace_.keys.add_all(keys)) (row++)->key = key;
  pending_keys_.clear();
  pending_key_ends_.clear();
}

std::optional<LlmUsage> Builder::read_usage(const Cells& cells) {
  const bool has_tokens = !cells[Field::input_tokens].empty() || !cells[Field::output_tokens].empty();
  if (!has_tokens && !options_.cost_is_dollars) return std::nullopt;
  return LlmUsage{read_tokens(cells, grouping_), read_dollars(cells, grouping_),
                  trace_.names.add(cells[Field::model])};
}

HttpDetails Builder::read_http_details(const Cells& cells) {
  std::string_view method = cells[Field::method];
  std::string_view target = cells[Field::path];
  std::string_view host = cells[Field::host];
  if (std::string_view request = text::trim(cells[Field::request]); !request.empty()) {
    method = text::take_until(request, ' ');
    request = text::trim(request);
    target = text::take_until(request, ' ');
  }
  // Load balancers log the whole URL, as HAProxy does for HTTP/2.
  if (target.starts_with("http://") || target.starts_with("https://")) {
    target.remove_prefix(target.find('/') + 2);
    host = target.substr(0, target.find('/'));
    target.remove_prefix(host.size());
  }
  StringPool& names = trace_.names;
  const std::string_view query = cells[Field::query];
  return {.method = names.add(method),
          .target = query.empty() ? names.add(target) : names.add(fmt::format("{}?{}", target, query)),
          .host = names.add(host),
          .tenant = names.add(cells[Field::tenant]),
          .plan = names.add(cells[Field::plan]),
          .user_agent = names.add(cells[Field::user_agent]),
          .referer = names.add(cells[Field::referer]),
          .status = text::to_number<int>(cells[Field::status]).value_or(0)};
}

core::Micros Builder::choose_time(const TimeReader::ParsedTime& parsed, std::string_view text) {
  if (!order_ && !parsed.day_first) order_ = DateOrder::month_first;
  if (!order_ && !parsed.month_first) order_ = DateOrder::day_first;
  const bool month_first = order_ == DateOrder::month_first;
  if (const auto time = month_first ? parsed.month_first : parsed.day_first) return *time;
  throw std::invalid_argument(fmt::format("time '{}' does not have the {} first, as the others do", text,
                                          month_first ? "month" : "day"));
}

Trace Builder::finish() {
  check_named_columns(trace_, options_);
  intern_keys();
  if (!order_ && !ambiguous_dates_.empty()) {
    throw std::runtime_error(first_ambiguous_date_ +
                             " could have the day or the month first: give --date-order dmy or mdy");
  }
  if (order_ == DateOrder::month_first) {
    for (const AmbiguousDate& row : ambiguous_dates_) trace_.rows[row.index].time = row.month_first;
  }
  resolve_numeric_times();
  skip_keyless_rows(trace_);
  find_clients(trace_);
  if (std::string warning = clients_.warning(trace_.rows.size()); !warning.empty())
    trace_.warnings.push_back(std::move(warning));
  const auto in_order = [](const Row& a, const Row& b) {
    return std::tie(a.time, a.index) < std::tie(b.time, b.index);
  };
  if (!std::ranges::is_sorted(trace_.rows, in_order)) std::ranges::sort(trace_.rows, in_order);
  return std::move(trace_);
}

}  // namespace penstock::trace
