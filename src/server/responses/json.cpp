#include "server/responses/json.hpp"

#include <utility>

#include "base/text/escape.hpp"

namespace penstock::responses {
namespace {

using engine::Limit;
using engine::Outcome;
using engine::Verdict;

[[gnu::always_inline]] inline void write_seconds(Text& out, std::string_view member, core::Micros span) {
  if (span == core::never) {
    out.add(member, "null");
  } else {
    out.add(member, core::FixedPoint{span.count(), std::micro::den});
  }
}

[[gnu::always_inline]] inline void write_amount(Text& out, std::string_view member, const Limit& limit,
                                                core::Cost amount) {
  if (limit.unit == engine::Unit::usd) {
    out.add(member, core::FixedPoint{amount.count(), core::nanos_per_dollar});
  } else {
    out.add(member, amount.count());
  }
}

/// The members that a whole decision and each of its limits have in common.
void write_figures(Text& out, const Limit& limit, const Outcome& outcome, bool allowed,
                   core::Micros retry_after, core::Micros delay) {
  write_string(allowed ? out.add(R"("allowed":true,"limit":)") : out.add(R"("allowed":false,"limit":)"),
               limit.name);
  write_amount(out, R"(,"remaining":)", limit, outcome.remaining);
  write_seconds(out, R"(,"retry_after":)", retry_after);
  write_seconds(out, R"(,"reset_after":)", outcome.reset_after);
  write_seconds(out, R"(,"delay":)", delay);
}

void write_figures_and_limits(Text& out, const Verdict& verdict) {
  const std::size_t deciding = *verdict.deciding;
  const std::size_t figures_start = out.size();
  write_figures(out, *verdict.charges[deciding].limit, verdict.outcomes[deciding], verdict.allowed,
                verdict.retry_after, verdict.delay);
  const std::size_t figures_size = out.size() - figures_start;

  out << R"(,"limits":[)";
  bool first = true;
  for (std::size_t i = 0; i < verdict.charges.size(); ++i) {
    const Limit& limit = *verdict.charges[i].limit;
    const Outcome& outcome = verdict.outcomes[i];
    if (limit.shadow) continue;
    if (!std::exchange(first, false)) out.add(",");
    out.add("{");
    if (i == deciding && outcome.allowed == verdict.allowed && outcome.retry_after == verdict.retry_after &&
        outcome.delay == verdict.delay) {
      out.repeat(figures_start, figures_size);
    } else {
      write_figures(out, limit, outcome, outcome.allowed, outcome.retry_after, outcome.delay);
    }
    write_amount(out, R"(,"capacity":)", limit, limit.rule.capacity);
    if (limit.unit != engine::Unit::requests) out.add(R"(,"unit":")", name_of(limit.unit), "\"");
    out << "}";
  }
  out << "]";
}

bool lacks_credit(const Verdict& verdict) {
  if (!verdict.deciding) return false;
  const engine::Charge& charge = verdict.charges[*verdict.deciding];
  const Outcome& outcome = verdict.outcomes[*verdict.deciding];
  return charge.limit->rule.algorithm == core::Algorithm::balance && !outcome.allowed &&
         !refused_by_holds(charge, outcome);
}

void write_violated(Text& out, const Verdict& verdict) {
  bool first = true;
  for (std::size_t i = 0; i < verdict.charges.size(); ++i) {
    const Limit& limit = *verdict.charges[i].limit;
    if (limit.shadow || verdict.outcomes[i].allowed) continue;
    if (!std::exchange(first, false)) out.add(",");
    write_string(out, limit.name);
  }
}

}  // namespace

void write_string(Text& out, std::string_view bytes) {
  if (needs_no_escape(bytes)) {
    out.add("\"", bytes, "\"");
  } else {
    out << text::json_string(bytes);
  }
}

void write_decision_members(Text& out, const Verdict& verdict) {
  if (verdict.unavailable) {
    out << R"("allowed":false,"unavailable":true,"limit":null,"remaining":null,"retry_after":1,)"
           R"("reset_after":null,"delay":0,"limits":[])";
  } else if (!verdict.deciding) {
    out << R"("allowed":true,"limit":null,"remaining":null,"retry_after":0,"reset_after":0,"delay":0,)"
           R"("limits":[])";
  } else {
    write_figures_and_limits(out, verdict);
  }
}

void write_decision(Text& out, const Verdict& verdict) {
  write_decision_members(out << "{", verdict);
  out << "}";
}

void write_problem(Text& out, const Verdict& verdict) {
  out << R"({"type":"https://iana.org/assignments/http-problem-types#)";
  if (verdict.unavailable) {
    out << R"(temporary-reduced-capacity","title":"The rate limit store is unavailable","status":503,)";
  } else {
    write_violated(out << R"(quota-exceeded","title":"Too Many Requests","status":429,"violated-policies":[)",
                   verdict);
    out << "],";
    if (lacks_credit(verdict))
      out << R"("detail":"There is not enough credit. Waiting will not help: add credit.",)";
  }
  write_decision_members(out, verdict);
  out << "}\n";
}

void begin_problem(Text& out, int status, std::string_view title, std::string_view detail) {
  write_string(out << R"({"type":"about:blank","title":)", title);
  write_string(out << R"(,"status":)" << std::int64_t{status} << R"(,"detail":)", detail);
}

void write_problem(Text& out, int status, std::string_view title, std::string_view detail) {
  begin_problem(out, status, title, detail);
  out << "}\n";
}

}  // namespace penstock::responses
