#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tools/trace/fields.hpp"

namespace penstock::trace {

/// One kind of log. It has either a `layout`, or columns with names (in JSON, CSV or a W3C header).
struct Format {
  std::string_view name;
  /// The words of a line of text, as `Layout` reads them.
  std::string_view layout;
  /// The columns that identify the format. Each must be there, and `a|b` is either.
  std::string_view marks;
  /// `field=column|column`, where the format's column is not one of `usual_columns`. `field=` is none.
  std::string_view columns;
  /// Nothing if the makers' programs differ, so that the user has to say.
  std::optional<TimeUnit> duration_unit = TimeUnit::s;
  /// The time is when the response ended, so the request came `duration` earlier.
  bool time_is_end = false;
  /// A column named `date` is in UTC, although it does not say so.
  bool date_is_utc = false;
  /// A line of text with one of these words repeats a request that another line has: `a|b`.
  std::string_view repeat_words;
  /// An apostrophe that begins a cell is only there to make a spreadsheet take it for text.
  bool guards_text = false;
};

/// How the line that names the columns of a W3C log begins.
inline constexpr std::string_view w3c_header_start = "#Fields:";

/// The first that fits is used. The last has no marks, so it fits any columns.
std::span<const Format> formats();

/// The names that a field's column may have besides the field's own, best first: `a|b|*c`. With `*`, any
/// name that ends like that.
std::string_view usual_columns(Field field);

}  // namespace penstock::trace
