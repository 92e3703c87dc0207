#include "llm/quota_headers.hpp"

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/ascii.hpp"
#include "limits/core/spelling.hpp"

namespace penstock::llm {
namespace {

using core::Micros;
using namespace std::chrono_literals;

struct QuotaNames {
  std::string_view limit;
  std::string_view remaining;
  std::string_view reset;
};

/// Indexed by `QuotaKind`.
constexpr std::array<QuotaNames, 2> openai_quotas{{
    {"x-ratelimit-limit-requests", "x-ratelimit-remaining-requests", "x-ratelimit-reset-requests"},
    {"x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"},
}};
constexpr std::array<QuotaNames, 4> anthropic_quotas{{
    {"anthropic-ratelimit-requests-limit", "anthropic-ratelimit-requests-remaining",
     "anthropic-ratelimit-requests-reset"},
    {"anthropic-ratelimit-tokens-limit", "anthropic-ratelimit-tokens-remaining",
     "anthropic-ratelimit-tokens-reset"},
    {"anthropic-ratelimit-input-tokens-limit", "anthropic-ratelimit-input-tokens-remaining",
     "anthropic-ratelimit-input-tokens-reset"},
    {"anthropic-ratelimit-output-tokens-limit", "anthropic-ratelimit-output-tokens-remaining",
     "anthropic-ratelimit-output-tokens-reset"},
}};

/// RFC 3339, then HTTP's three forms. A year of more than four digits could overflow.
constexpr std::array date_formats{"%E4Y-%m-%dT%H:%M:%E*S%Ez", "%a, %d %b %E4Y %H:%M:%S GMT",
                                  "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %E4Y"};

std::optional<std::int64_t> quota_count(std::string_view value) {
  const auto count = text::to_number<std::int64_t>(value);
  return count && *count >= 0 ? std::optional{std::min(*count, core::max_amount)} : std::nullopt;
}

std::optional<Micros> parse_span(std::string_view value, Micros unit) {
  const auto number = text::to_number<double>(value);
  if (!number || std::isnan(*number) || *number < 0) return std::nullopt;
  const double micros = *number * static_cast<double>(unit.count());
  return Micros{std::llround(std::min(micros, static_cast<double>(core::max_period.count())))};
}

std::optional<Micros> span_until(std::string_view date, Micros wall) {
  for (const char* format : date_formats) {
    cctz::time_point<Micros> time;
    if (cctz::parse(format, std::string{date}, cctz::utc_time_zone(), &time)) {
      return std::clamp(time.time_since_epoch(), wall, wall + core::max_period) - wall;
    }
  }
  return std::nullopt;
}

/// Seconds, a date, or a duration such as `6m0s`.
std::optional<Micros> parse_wait(std::string_view value, Micros wall) {
  if (text::to_number<double>(value)) return parse_span(value, 1s);
  if (value.find(':') != std::string_view::npos) return span_until(value, wall);
  try {
    return core::parse_duration(value);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace

void QuotaHeaders::read(std::string_view name, std::string_view value, Micros wall) {
  const auto is = [&](std::string_view known) { return text::equal_ignoring_case(name, known); };
  const auto read_quotas = [&](const auto& dialect) {
    for (std::size_t kind = 0; kind < dialect.size(); ++kind) {
      if (is(dialect[kind].limit)) quotas[kind].limit = quota_count(value);
      if (is(dialect[kind].remaining)) quotas[kind].remaining = quota_count(value);
      if (is(dialect[kind].reset)) quotas[kind].reset_after = parse_wait(value, wall);
    }
  };
  value = text::trim(value);
  if (is_quota_header(name)) {
    read_quotas(openai_quotas);
    read_quotas(anthropic_quotas);
  } else if (is("retry-after-ms")) {
    if (const auto wait = parse_span(value, 1ms)) {
      retry_after = wait;
      retry_after_is_precise = true;
    }
  } else if (is("retry-after") && !retry_after_is_precise) {
    retry_after = parse_wait(value, wall);
  } else if (is("x-should-retry") && (value == "true" || value == "false")) {
    should_retry = value == "true";
  }
}

bool is_quota_header(std::string_view name) {
  return text::starts_with_ignoring_case(name, "x-ratelimit-") ||
         text::starts_with_ignoring_case(name, "anthropic-ratelimit-");
}

void write_quota(Api api, QuotaKind kind, const Quota& quota, Micros wall, const HeaderSink& sink) {
  const auto index = static_cast<std::size_t>(kind);
  const QuotaNames& names =
      api == Api::anthropic ? anthropic_quotas.at(index) : openai_quotas.at(std::min<std::size_t>(index, 1));
  if (quota.limit) sink(names.limit, fmt::format_int{*quota.limit}.c_str());
  if (quota.remaining) sink(names.remaining, fmt::format_int{*quota.remaining}.c_str());
  if (!quota.reset_after || *quota.reset_after > 100 * core::max_period) return;
  if (api == Api::anthropic) {
    const cctz::time_point<cctz::seconds> time{std::chrono::ceil<cctz::seconds>(wall + *quota.reset_after)};
    sink(names.reset, cctz::format("%Y-%m-%dT%H:%M:%SZ", time, cctz::utc_time_zone()));
  } else {
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(*quota.reset_after);
    sink(names.reset, wait < 1s ? std::to_string(wait.count()) + "ms" : core::format_seconds(wait) + "s");
  }
}

void write_retry_advice(Micros retry_after, const HeaderSink& sink) {
  sink("x-should-retry", retry_after <= longest_obeyed_wait ? "true" : "false");
  if (retry_after == core::never) return;
  const auto wait = std::max(1ms, std::chrono::ceil<std::chrono::milliseconds>(retry_after));
  sink("retry-after-ms", fmt::format_int{wait.count()}.c_str());
}

}  // namespace penstock::llm
