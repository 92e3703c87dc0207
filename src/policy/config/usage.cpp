#include "policy/config/usage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "policy/config/sections.hpp"

namespace penstock::config {
namespace {

constexpr std::size_t max_usage_tags = 8;
constexpr std::size_t longest_tag_name = 32;
/// A tag is a column of a report, beside these.
constexpr std::array<std::string_view, 17> report_columns{"team",
                                                          "tenant",
                                                          "key",
                                                          "model",
                                                          "day",
                                                          "requests",
                                                          "input_tokens",
                                                          "cached_input_tokens",
                                                          "cache_write_tokens",
                                                          "output_tokens",
                                                          "usd",
                                                          "estimated",
                                                          "kept_holds",
                                                          "estimated_usd",
                                                          "kept_holds_usd",
                                                          "repriced_usd",
                                                          "tags"};

void check_tag_name(const Entry& entry) {
  const std::string_view name = entry.name;
  if (name.size() > longest_tag_name || name.find_first_of("abcdefghijklmnopqrstuvwxyz") != 0 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string_view::npos) {
    entry.value.fail(fmt::format("\"{}\" cannot be a tag's name", name),
                     "use up to 32 lower-case letters, digits, _ and -, beginning with a letter");
  } else if (std::ranges::find(report_columns, name) != report_columns.end()) {
    entry.value.fail(fmt::format("reports already have a column called {}", name),
                     "give the tag another name");
  }
}

}  // namespace

policy::UsageSettings read_usage(const Node& node) {
  policy::UsageSettings usage;
  Fields fields{node};
  for (const Entry& entry : fields["tags"].entries()) {
    check_tag_name(entry);
    if (!entry.value) entry.value.fail("a tag needs a fact", "write it like project: \"header:X-Project\"");
    const std::optional<std::string> written = entry.value.text();
    if (const auto fact = written ? read_fact(entry.value, *written) : std::nullopt)
      usage.tags.push_back({std::string{entry.name}, *fact});
  }
  if (usage.tags.size() > max_usage_tags)
    fields["tags"].fail(fmt::format("there can be at most {} tags", max_usage_tags));
  std::ranges::sort(usage.tags, {}, &policy::UsageTag::name);
  usage.keep_calls = fields["keep_calls"].duration().value_or(usage.keep_calls);
  return usage;
}

}  // namespace penstock::config
