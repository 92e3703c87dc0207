#include "llm/reported_usage.hpp"

#include <algorithm>

#include "llm/tokens.hpp"

namespace penstock::llm {
namespace {

constexpr std::size_t max_reported_tools = 32;

void add(Tokens& sum, const Tokens& part) {
  for (const auto count : {&Tokens::input, &Tokens::cached_input, &Tokens::cache_write, &Tokens::output,
                           &Tokens::cache_write_1h}) {
    sum.*count = std::min(sum.*count + part.*count, max_token_count);
  }
}

/// Every call has some input, so a reported count of zero is only a placeholder.
std::int64_t reported_input(const ReportedUsage& reported) {
  if (reported.input.value_or(0) > 0) return *reported.input;
  return reported.plain_input.value_or(0) + reported.cache_read_separate + reported.cache_write_separate;
}

}  // namespace

bool ReportedUsage::is_exact() const {
  const bool output_is_known = output ? uncounted_pieces == 0 : total > 0;
  return progress != Progress::generating && (reported_input(*this) > 0 || !side_calls.empty()) &&
         output_is_known;
}

Tokens ReportedUsage::tokens(std::int64_t likely_input) const {
  Tokens sum = own_tokens(likely_input);
  for (const SideCall& call : side_calls) add(sum, call.tokens);
  return sum;
}

void ReportedUsage::note_tool_uses(std::string_view tool, std::int64_t count) {
  const auto found = std::ranges::find(tools, tool, &ToolUses::tool);
  if (found != tools.end()) {
    found->count = std::max(found->count, count);
  } else if (count > 0 && tools.size() < max_reported_tools) {
    tools.push_back({std::string{tool}, count});
  }
}

Tokens ReportedUsage::own_tokens(std::int64_t likely_input) const {
  Tokens result{.input = reported_input(*this), .output = output.value_or(0)};
  // Some servers leave reasoning out of the output, but not out of the total.
  if (reasoning > result.output) result.output += reasoning;
  if (result.input > 0) {
    result.output = std::max(result.output, total - result.input);
  } else if (side_calls.empty()) {
    result.input = total > result.output ? total - result.output : likely_input;
  }
  if (output || total == 0) result.output += std::max(uncounted_pieces, likely_tokens(uncounted_bytes));
  result.cached_input = std::min(std::max(cache_read_included, cache_read_separate), result.input);
  result.cache_write =
      std::min(std::max(cache_write_included, cache_write_separate), result.input - result.cached_input);
  result.cache_write_1h = std::min(cache_write_1h, result.cache_write);
  result.media = media;
  return result;
}

}  // namespace penstock::llm
