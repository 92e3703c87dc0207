#include "server/admin/usage_api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/calendar/dates.hpp"
#include "server/admin/call_formats.hpp"
#include "server/admin/spreadsheet.hpp"
#include "server/admin/usage_request.hpp"

namespace penstock::admin {
namespace {

constexpr int max_reports_per_tenant = 8;
constexpr int max_operator_reports = 32;
constexpr std::size_t max_tenant_lines = 100'000;
constexpr std::size_t max_tenant_page = 10'000;
constexpr std::size_t max_calls_page = 10'000;

ReportFormat report_format_of(const ApiRequest& request) {
  const std::string format = request.parameter("format").value_or("json");
  if (format != "json" && format != "csv") throw std::invalid_argument{"The format must be json or csv."};
  return format == "csv" ? ReportFormat::csv : ReportFormat::json;
}

/// `name` is that of the download, if it is CSV.
Response report_response(ReportFormat format, std::string body, const std::string& name) {
  if (format == ReportFormat::json) return {.body = std::move(body)};
  return {.type = csv_type, .body = std::move(body), .file_name = name + ".csv"};
}

ledger::UsageQuery usage_query_of(const ApiRequest& request, core::Instant now) {
  request.allow_parameters(
      {"tenant", "team", "key", "model", "month", "from", "to", "by", "order", "limit", "after", "format"});
  return read_usage_query(options_of(request), ledger::day_of(now.wall));
}

struct AskedUsage {
  ledger::UsageQuery query;
  ReportFormat format;
  std::vector<std::string> tags;
  ReadsInFlight::Slot slot;
};

void respond_with_usage(ledger::Ledger& ledger, const AskedUsage& asked, const Respond& respond) {
  const auto on_report = [asked, respond](ledger::UsageReport& report) {
    check_report(asked.query, report, asked.tags);
    const auto writer =
        std::make_shared<UsageWriter>(asked.format, asked.query, std::move(report), asked.tags);
    Response response =
        report_response(asked.format, writer->next_part(),
                        fmt::format("usage-{}-to-{}", calendar::day_text(asked.query.filter.first),
                                    calendar::day_text(asked.query.filter.last)));
    if (!writer->is_done()) {
      response.rest = [writer, slot = asked.slot](const auto& give) {
        std::string text = writer->next_part();
        give({std::move(text), writer->is_done() ? BodyPart::State::last : BodyPart::State::more});
      };
    }
    respond(response);
  };
  ledger.usage(asked.query, then<ledger::UsageReport>(respond, on_report));
}

/// The calls of one response: a page, or for an export every page.
struct CallListing {
  BodyPart write(std::vector<ledger::CallRecord>& calls) {
    const std::optional<std::string> next = end_page(query, calls);
    const bool more_follow = next && is_export;
    std::string text = writer.page(calls, more_follow);
    if (more_follow) return {std::move(text)};
    return {text + writer.end(next), BodyPart::State::last};
  }

  ledger::CallQuery query;
  bool is_export = false;
  CallWriter writer;
  ReadsInFlight::Slot slot;
};

BodySource later_pages(ledger::Ledger& ledger, const std::shared_ptr<CallListing>& listing) {
  return [&ledger, listing](const auto& give) {
    ledger.calls(listing->query, [listing, give](ledger::Result<std::vector<ledger::CallRecord>> calls) {
      give(calls.error.empty() ? listing->write(calls.value) : BodyPart{.state = BodyPart::State::failed});
    });
  };
}

}  // namespace

ReadsInFlight::Slot UsageApi::take_slot(const std::string& tenant) {
  return reports_.take_slot(tenant, tenant.empty() ? max_operator_reports : max_reports_per_tenant);
}

void UsageApi::serve(const ApiRequest& request, const policy::Policy& policy, core::Instant now,
                     const Respond& respond) {
  respond_with_usage(
      ledger_,
      {usage_query_of(request, now), report_format_of(request), policy.usage.tag_names(), take_slot("")},
      respond);
}

void UsageApi::serve_tenant(const std::string& tenant, const ApiRequest& request,
                            const policy::Policy& policy, core::Instant now, const Respond& respond) {
  ledger::UsageQuery query = usage_query_of(request, now);
  if (query.filter.tenant.value_or(tenant) != tenant)
    throw ApiError{403, "A tenant may read only its own usage."};
  query.filter.tenant = tenant;
  const ReportFormat format = report_format_of(request);
  // CSV has no place to say that it is only a page, so it is refused sooner than cut short.
  const bool is_export = format == ReportFormat::csv && query.limit > max_tenant_page;
  query.max_lines = is_export ? max_tenant_page : max_tenant_lines;
  query.limit = std::min(query.limit, max_tenant_page);
  respond_with_usage(ledger_, {std::move(query), format, policy.usage.tag_names(), take_slot(tenant)},
                     respond);
}

void UsageApi::serve_calls(const ApiRequest& request, const policy::Policy& policy, core::Instant now,
                           const Respond& respond) {
  request.allow_parameters({"tenant", "team", "key", "model", "month", "from", "to", "over", "request_id",
                            "order", "limit", "after", "format"});
  ledger::CallQuery query = read_call_query(options_of(request), ledger::day_of(now.wall));
  const std::optional<std::size_t> limit = read_page_size(options_of(request), max_calls_page);
  const ReportFormat format = report_format_of(request);
  const bool is_export = format == ReportFormat::csv && !limit;
  query.limit = limit.value_or(is_export ? max_calls_page : query.limit) + 1;
  const auto listing = std::make_shared<CallListing>(
      CallListing{std::move(query), is_export, {format, policy.usage.tag_names()}, take_slot("")});

  const auto on_calls = [&store = ledger_, listing, format, respond](std::vector<ledger::CallRecord>& calls) {
    BodyPart first = listing->write(calls);
    Response response = report_response(format, std::move(first.text), "calls");
    if (first.state == BodyPart::State::more) response.rest = later_pages(store, listing);
    respond(response);
  };
  ledger_.calls(listing->query, then<std::vector<ledger::CallRecord>>(respond, on_calls));
}

}  // namespace penstock::admin
