#include "server/gateway/access_log.hpp"

#include <fmt/chrono.h>

#include <system_error>
#include <utility>

#include "base/text/byte_set.hpp"
#include "base/text/plural.hpp"
#include "limits/core/spelling.hpp"
#include "server/responses/call_fields.hpp"
#include "server/responses/json.hpp"

namespace penstock::gateway {
namespace {

using responses::write_string;

std::string_view outcome_of(const engine::Verdict* verdict) {
  if (verdict == nullptr) return "none";
  if (verdict->unavailable) return "unavailable";
  return verdict->allowed ? "allowed" : "refused";
}

std::string_view deciding_limit(const engine::Verdict* verdict) {
  if (verdict == nullptr || !verdict->deciding) return "";
  return verdict->charges[*verdict->deciding].limit->name;
}

/// The first shadow limit that would have refused.
std::string_view refusing_shadow_limit(const engine::Verdict* verdict) {
  if (verdict == nullptr || verdict->unavailable) return "";
  for (std::size_t i = 0; i < verdict->charges.size(); ++i) {
    const engine::Limit& limit = *verdict->charges[i].limit;
    if (limit.shadow && !verdict->outcomes[i].allowed) return limit.name;
  }
  return "";
}

/// From a W3C `traceparent`, which is `VERSION-TRACE-PARENT-FLAGS`. Empty if there is no valid one.
std::string_view trace_id(const http::RequestHead& request) {
  static constexpr text::ByteSet hex{
      [](unsigned char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); }};
  const std::string_view value = request.headers.find("traceparent").value_or("");
  if (value.size() < 55 || value[2] != '-' || value[35] != '-' || value.starts_with("ff")) return "";
  const std::string_view id = value.substr(3, 32);
  return hex.has_all(id) && id.find_first_not_of('0') != std::string_view::npos ? id : "";
}

/// What Penstock knows beyond an ordinary log. Empty values are left out.
std::array<http::Header, 9> limiter_details(const AccessLog::Entry& entry) {
  return {{{"route", entry.route},
           {"tenant", entry.tenant},
           {"team", entry.team},
           {"decision", outcome_of(entry.verdict)},
           {"limit", deciding_limit(entry.verdict)},
           {"shadow", refusing_shadow_limit(entry.verdict)},
           {"cause", entry.cause},
           {"request_id", entry.id},
           {"trace_id", trace_id(entry.request)}}};
}

std::tm calendar_time(core::Micros wall) {
  return fmt::gmtime(std::time_t{wall / std::chrono::seconds{1}});
}

/// The combined log format, which `penstock replay` reads, and then `limiter_details`.
void write_text_line(responses::Text& out, const AccessLog::Entry& entry) {
  const http::RequestHead& request = entry.request;
  out << entry.client.to_string()
      << fmt::format(" - - [{:%d/%b/%Y:%H:%M:%S} +0000] ", calendar_time(entry.wall));
  write_string(out, fmt::format("{} {} {}", request.method, request.path(), entry.version));
  out << " " << std::int64_t{entry.status} << " " << static_cast<std::int64_t>(entry.bytes) << R"( "-" )";
  write_string(out, request.headers.find("user-agent").value_or("-"));
  for (const auto [name, value] : limiter_details(entry)) {
    if (!value.empty()) write_string(out << " " << name << "=", value);
  }
  out << " duration=" << core::format_seconds(entry.duration) << "\n";
}

/// Leaves the object open.
void begin_json_line(responses::Text& out, const AccessLog::Entry& entry) {
  const http::RequestHead& request = entry.request;
  const auto member = [&](http::Header field) {
    if (!field.value.empty()) write_string(out << ",\"" << field.name << "\":", field.value);
  };
  out << fmt::format(R"({{"time":"{:%Y-%m-%dT%H:%M:%S}.{:06}Z")", calendar_time(entry.wall),
                     (entry.wall % std::chrono::seconds{1}).count());
  member({"ip", entry.client.to_string()});
  member({"method", request.method});
  member({"host", request.authority});
  member({"path", request.path()});
  out << R"(,"status":)" << std::int64_t{entry.status} << R"(,"bytes":)"
      << static_cast<std::int64_t>(entry.bytes);
  member({"user_agent", request.headers.find("user-agent").value_or("")});
  for (const http::Header detail : limiter_details(entry)) member(detail);
  out << R"(,"duration":)" << core::format_seconds(entry.duration);
}

files::File open_for_appending(const std::filesystem::path& file) {
  return file.empty() ? files::File::standard_output()
                      : files::File{file, O_WRONLY | O_APPEND | O_CREAT, 0640};
}

}  // namespace

AccessLog::AccessLog(const std::filesystem::path& file, log::Format format)
    : format_(format), file_(open_for_appending(file)), writer_([this] { write_batches(); }) {}

AccessLog::~AccessLog() {
  {
    const std::scoped_lock lock{mutex_};
    closing_ = true;
  }
  wake_.notify_one();
  writer_.join();
}

void AccessLog::write(const Entry& entry) {
  responses::Text line;
  if (format_ == log::Format::json) {
    begin_json_line(line, entry);
    line << "}\n";
  } else {
    write_text_line(line, entry);
  }
  append(line.view());
}

void AccessLog::begin_call_line(const Entry& entry, std::string& line) {
  responses::Text begun;
  begin_json_line(begun, entry);
  line = begun.view();
}

void AccessLog::end_call_line(std::string_view line, const engine::Usage& usage) {
  responses::Text whole;
  responses::write_call_fields(whole << line, usage);
  append((whole << "}\n").view());
}

void AccessLog::append(std::string_view line) {
  const std::scoped_lock lock{mutex_};
  if (backlog_.size() < max_backlog) {
    backlog_.append(line);
  } else {
    ++dropped_;
  }
}

void AccessLog::write_batches() {
  std::string batch;
  std::error_code last_error;
  for (bool last = false; !last; batch.clear()) {
    std::unique_lock lock{mutex_};
    last = wake_.wait_for(lock, std::chrono::milliseconds{100}, [this] { return closing_; });
    batch.swap(backlog_);
    const std::size_t dropped = std::exchange(dropped_, 0);
    lock.unlock();

    if (dropped != 0)
      log::warning("the access log cannot keep up: {} dropped",
                   text::counted(dropped, "line was", "lines were"));
    if (batch.empty()) continue;
    try {
      file_.write(batch);
      last_error.clear();
    } catch (const std::system_error& error) {
      if (error.code() != last_error) log::error("cannot write the access log: {}", error.code().message());
      last_error = error.code();
    }
  }
}

}  // namespace penstock::gateway
