#include "server/responses/verdict_headers.hpp"

#include <algorithm>

#include "limits/core/spelling.hpp"

namespace penstock::responses {
namespace {

/// A structured field's integers have 15 digits at most.
constexpr std::int64_t largest_integer = 999'999'999'999'999;

/// These headers take only integers, so dollars are given in whole cents.
std::int64_t header_amount(const engine::Limit& limit, core::Cost amount) {
  constexpr std::int64_t cent = 10'000'000;
  return limit.unit == engine::Unit::usd ? amount.count() / cent : std::min(amount.count(), largest_integer);
}

void write_name(Text& out, std::string_view name) {
  if (needs_no_escape(name)) {
    out.add("\"", name, "\"");
  } else {
    out.add("\"", percent_encoded(name), "\"");
  }
}

void write_policy(Text& out, const engine::Limit& limit, const engine::Outcome& /*outcome*/) {
  const core::Rule& rule = limit.rule;
  if (rule.algorithm == core::Algorithm::concurrency) {
    out << ";q=" << header_amount(limit, rule.capacity) << R"(;qu="concurrent-requests")";
    return;
  }
  // A window is whole seconds, so a shorter period is stretched, and its quota with it.
  const std::chrono::seconds window{core::seconds_up(rule.rate.period)};
  core::Cost quota = rule.rate.amount;
  if (window != rule.rate.period) {
    const auto stretched =
        __int128_t{quota.count()} * core::Micros{window}.count() / rule.rate.period.count();
    quota = core::Cost{static_cast<std::int64_t>(std::min<__int128_t>(stretched, core::max_amount))};
  }
  if (rule.algorithm == core::Algorithm::balance) {
    out.add(";q=", header_amount(limit, rule.capacity));
  } else {
    out.add(";q=", header_amount(limit, quota), ";w=", window.count());
    if (rule.capacity != quota) out << ";penstock-burst=" << header_amount(limit, rule.capacity);
  }
  if (limit.unit != engine::Unit::requests) {
    out << R"(;penstock-unit=")" << (limit.unit == engine::Unit::usd ? "cents" : name_of(limit.unit)) << "\"";
  }
}

void write_remaining(Text& out, const engine::Limit& limit, const engine::Outcome& outcome) {
  out.add(";r=", header_amount(limit, outcome.remaining));
  if (outcome.refill_after != core::never && limit.rule.algorithm != core::Algorithm::concurrency) {
    out.add(";t=", core::seconds_up(outcome.refill_after));
  }
}

/// A list with one member for each limit that shows, the deciding one first.
template <auto write_parameters>
void write_list(Text& out, const engine::Verdict& verdict) {
  const auto write_member = [&](std::size_t i) {
    write_name(out, verdict.charges[i].limit->name);
    write_parameters(out, *verdict.charges[i].limit, verdict.outcomes[i]);
  };
  write_member(*verdict.deciding);
  for (std::size_t i = 0; i < verdict.charges.size(); ++i) {
    if (i == *verdict.deciding || verdict.charges[i].limit->shadow) continue;
    out << ", ";
    write_member(i);
  }
}

}  // namespace

std::int64_t retry_seconds(core::Micros wait) {
  return std::max<std::int64_t>(core::seconds_up(wait), 1);
}

VerdictHeaders::VerdictHeaders(const engine::Verdict& verdict, policy::HeaderOptions options) {
  write(verdict, options);
  std::size_t start = 0;
  for (std::size_t i = 0; i < count_; start = ends_[i++]) {
    headers_[i].value = values_.view().substr(start, ends_[i] - start);
  }
}

void VerdictHeaders::finish(std::string_view name) {
  headers_[count_].name = name;
  ends_[count_++] = values_.size();
}

void VerdictHeaders::write(const engine::Verdict& verdict, policy::HeaderOptions options) {
  if (verdict.unavailable || (!verdict.allowed && verdict.retry_after != core::never)) {
    values_ << (verdict.unavailable ? 1 : retry_seconds(verdict.retry_after));
    finish("Retry-After");
  }
  if (verdict.unavailable || !verdict.deciding) return;
  if (options.ratelimit) {
    write_list<write_policy>(values_, verdict);
    finish("RateLimit-Policy");
    write_list<write_remaining>(values_, verdict);
    finish("RateLimit");
  }
  if (!options.x_ratelimit) return;

  const engine::Limit& limit = *verdict.charges[*verdict.deciding].limit;
  const engine::Outcome& outcome = verdict.outcomes[*verdict.deciding];
  values_ << core::format_amount(limit.rule.capacity, scale_of(limit.unit));
  finish("X-RateLimit-Limit");
  values_ << core::format_amount(outcome.remaining, scale_of(limit.unit));
  finish("X-RateLimit-Remaining");
  if (outcome.reset_after == core::never) return;
  values_ << core::seconds_up(outcome.reset_after);
  finish("X-RateLimit-Reset");
}

}  // namespace penstock::responses
