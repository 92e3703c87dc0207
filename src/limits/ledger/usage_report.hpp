#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "limits/ledger/usage.hpp"

namespace penstock::ledger {

struct Figures {
  static Figures of(const engine::Usage& usage);
  bool operator==(const Figures&) const = default;

  std::int64_t requests = 0;
  std::int64_t input_tokens = 0;
  std::int64_t cached_input_tokens = 0;
  std::int64_t cache_write_tokens = 0;
  std::int64_t output_tokens = 0;
  core::Money usd{};
};

struct UsageSums {
  Figures all;
  Figures estimated;   ///< The part of `all` that no provider reported.
  Figures kept_holds;  ///< The part of `all` that is the worst case of calls whose fate is unknown.
  core::Money repriced{};
};

struct UsageLine {
  /// One for each of the query's `by`, with a zero byte between them. A day is like `2026-03-09`.
  std::string names;
  UsageSums sums{};
};

struct UsageQuery {
  /// Whether it needs rows that differ in this name to be kept apart.
  bool groups_by(std::string_view name) const;
  bool groups_by_tag() const;

  Filter filter{};
  /// `team`, `tenant`, `key`, `model`, `day`, or a tag's name. With none the report has only its total.
  std::vector<std::string> by{};
  bool dearest_first = false;  ///< Otherwise in the order of their names.
  std::size_t offset = 0;
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  /// The most lines to sum, whatever the page. Each takes about 250 bytes.
  std::size_t max_lines = 2'000'000;
  /// If set, the cost of a stored row at other prices. The row has at least its day, band, basis and model.
  std::function<core::Money(const UsageRow&)> reprice{};
};

struct UsageReport {
  UsageSums total;              ///< Of all the lines.
  std::deque<UsageLine> lines;  ///< The page that was asked for.
  std::size_t line_count = 0;
  std::set<std::string, std::less<>> tags_found;  ///< Those of `by` that some row had.
  bool is_too_large = false;                      ///< It would pass `max_lines`, and so has nothing.
};

/// Sums rows as a store finds them, so that memory follows the size of the report and not of the history.
class UsageSummer {
 public:
  /// `query` outlives this.
  explicit UsageSummer(const UsageQuery& query);

  /// Takes a row that passes the filter. It needs only the names that the query groups by.
  void add(const UsageRow& row);
  void add_if_wanted(const UsageRow& row);
  /// If so, there is no use in adding more.
  bool is_too_large() const { return report_.is_too_large; }
  /// Call it once.
  UsageReport finish();

 private:
  /// Null if there is no room for another.
  UsageLine* line_of(const UsageRow& row);
  std::string_view name_in(const UsageRow& row, std::string_view kind);

  const UsageQuery& query_;
  UsageReport report_;
  std::unordered_map<std::string_view, UsageLine*> lines_by_names_;
  std::string names_;
  std::chrono::sys_days day_{};
  std::string day_text_;
};

}  // namespace penstock::ledger
