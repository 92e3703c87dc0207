#include "tools/batch/forecast.hpp"

#include <fmt/format.h>

#include "base/text/escape.hpp"
#include "base/text/plural.hpp"
#include "library/client/chat_format.hpp"
#include "limits/core/spelling.hpp"
#include "tools/batch/progress.hpp"

namespace penstock::batch {

Forecast Forecast::of(Input& input, const SavedResults& saved, const Job& job,
                      const std::function<void(const Row&)>& on_bad_row) {
  Forecast forecast{.without_row = std::ssize(saved.done)};
  while (const auto row = input.next()) {
    const bool is_wanted = forecast.rows + forecast.done < job.first;
    if (!row->task) {
      if (is_wanted && on_bad_row) on_bad_row(*row);
      continue;
    }
    const auto [id, has_changed] = saved.match(*row->task);
    forecast.without_row -= id != nullptr ? 1 : 0;
    if (!is_wanted) {
      forecast.changed_later += has_changed ? 1 : 0;
    } else if (id != nullptr && !has_changed) {
      ++forecast.done;
    } else {
      forecast.add(row->task->size, job.settings);
      if (has_changed) forecast.changed.insert(*id);
      if (has_changed && forecast.first_changed_line == 0) forecast.first_changed_line = row->line;
    }
  }
  return forecast;
}

void Forecast::add(const llm::Request& size, const client::Settings& settings) {
  constexpr std::size_t models_named = 5;
  // Larger than any model's, and small enough that sums cannot overflow.
  constexpr std::int64_t max_per_row = 1 << 24;
  const llm::Tokens tokens{.input = size.likely_input,
                           .output = std::min(size.choices, max_per_row) *
                                     std::min(size.output_cap.value_or(assumed_output), max_per_row)};
  ++rows;
  uncapped += size.choices > 0 && !size.output_cap ? 1 : 0;
  input_tokens += tokens.input;
  output_tokens = std::min(output_tokens + tokens.output, core::max_amount);
  if (const llm::Model* model = settings.prices.find(size.model)) {
    cost = std::min(cost + model->cost(tokens, settings.options.api), core::Money{core::max_amount});
  } else if (unpriced.size() < models_named) {
    unpriced.insert(text::printable(size.model));
  }
}

std::string Forecast::describe(const client::Settings& settings) const {
  std::string text = fmt::format("rows:     {} to run, {} already done\n", rows, done);
  text += fmt::format("tokens:   about {} in, {} out", input_tokens, output_tokens);
  text += uncapped == 0
              ? " if every answer fills its cap\n"
              : fmt::format(", at {} for {}{} with no cap\n", assumed_output,
                            uncapped == 1 ? "the " : "each of the ", text::counted(uncapped, "row"));

  const auto dollars = core::format_dollars(cost);
  if (unpriced.empty()) {
    text += fmt::format("cost:     about ${}\n", dollars);
  } else {
    text += fmt::format("cost:     {}unknown for {}; give --price or --prices\n",
                        cost == core::Money{} ? "" : fmt::format("about ${}, and ", dollars),
                        fmt::join(unpriced, ", "));
  }

  const auto minutes_for = [](std::int64_t amount, std::optional<std::int64_t> limit) {
    return limit ? static_cast<double>(amount) / static_cast<double>(*limit) : 0;
  };
  const auto by_requests = settings.requests_per_minute();
  const auto by_tokens = settings.tokens_per_minute();
  if (!by_requests && !by_tokens) return text + "duration: unknown; give --tier, --rpm or --tpm\n";
  const double minutes =
      std::max(minutes_for(rows, by_requests), minutes_for(input_tokens + output_tokens, by_tokens));
  return text + fmt::format("duration: about {}\n", rough_duration(minutes * std::chrono::minutes{1}));
}

}  // namespace penstock::batch
