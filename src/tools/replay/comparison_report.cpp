#include "tools/replay/comparison_report.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json.hpp>

#include "base/assets/chart_library.hpp"
#include "base/text/escape.hpp"
#include "base/text/plural.hpp"
#include "base/text/table.hpp"
#include "embedded/comparison_page.hpp"
#include "embedded/comparison_script.hpp"
#include "limits/core/spelling.hpp"
#include "tools/replay/plain_json.hpp"

namespace penstock::replay {
namespace {

using core::in_seconds;

boost::json::object object_of(const Trial& trial) {
  return {{"algorithm", name_of(trial.algorithm)},
          {"admitted", trial.admitted},
          {"worst_burst", trial.worst_burst.count()},
          {"worst_spike", trial.worst_spike.count()},
          {"mean_delay", in_seconds(trial.mean_delay)},
          {"longest_delay", in_seconds(trial.longest_delay)},
          {"bytes_a_key", trial.bytes_per_key},
          {"nanoseconds_a_decision", std::llround(trial.nanos_per_decision)},
          {"timeline", boost::json::value_from(trial.timeline)}};
}

}  // namespace

std::string comparisons_as_text(std::span<const Comparison> comparisons) {
  std::string all;
  for (const Comparison& comparison : comparisons) {
    std::vector<std::vector<std::string>> rows{{"algorithm", "admitted", "worst burst", "worst spike",
                                                "mean delay", "longest delay", "bytes a key",
                                                "ns a decision"}};
    for (const Trial& trial : comparison.trials) {
      rows.push_back({std::string{name_of(trial.algorithm)}, std::to_string(trial.admitted),
                      std::to_string(trial.worst_burst.count()), std::to_string(trial.worst_spike.count()),
                      fmt::format("{:.3f} s", in_seconds(trial.mean_delay)),
                      fmt::format("{:.3f} s", in_seconds(trial.longest_delay)),
                      std::to_string(trial.bytes_per_key), fmt::format("{:.0f}", trial.nanos_per_decision)});
    }
    all += fmt::format(
        "{}\n{} at {}\n{}Compared with sliding_log, sliding_counter wrongly admitted {} and wrongly "
        "refused {}.\n\n",
        text::printable(comparison.title), text::counted(comparison.requests, "request"),
        core::format_rate(comparison.rate), text::format_table(std::move(rows)), comparison.wrongly_admitted,
        comparison.wrongly_refused);
  }
  return all +
         "A burst is the most that one key got through in any one period; a spike, in any tenth of one.\n";
}

std::string comparisons_as_json(std::span<const Comparison> comparisons) {
  boost::json::array all;
  for (const Comparison& comparison : comparisons) {
    boost::json::array trials;
    for (const Trial& trial : comparison.trials) trials.push_back(object_of(trial));
    all.push_back({{"trace", text::printable(comparison.title)},
                   {"rate", core::format_rate(comparison.rate)},
                   {"amount", comparison.rate.amount.count()},
                   {"requests", comparison.requests},
                   {"algorithms", std::move(trials)},
                   {"wrongly_admitted", comparison.wrongly_admitted},
                   {"wrongly_refused", comparison.wrongly_refused},
                   {"busiest_key", text::printable(comparison.busiest_key)},
                   {"step", in_seconds(comparison.step)},
                   {"offered", boost::json::value_from(comparison.offered)}});
  }
  return plain_json(all) + '\n';
}

std::string comparisons_as_html(std::span<const Comparison> comparisons) {
  // With no `<` in it, a key's text cannot end the script element.
  const std::string data = boost::replace_all_copy(comparisons_as_json(comparisons), "<", "\\u003c");
  return fmt::format(
      "{}<script type=\"application/json\" id=\"data\">{}</script>\n<script>{}</script>\n<script "
      "type=\"module\">{}</script>\n",
      embedded::comparison_page, data, assets::chart_library(), embedded::comparison_script);
}

}  // namespace penstock::replay
