#pragma once

#include <string>
#include <string_view>

// Cells of CSV that a spreadsheet will show as they are.
namespace penstock::admin {

inline constexpr std::string_view csv_type = "text/csv; charset=utf-8";
/// Without this at its start, Excel reads a file in the local code page.
inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

bool is_beyond_ascii(std::string_view text);

/// Quoted. Text that could be taken for a formula, a number or a date gets an apostrophe before it.
std::string spreadsheet_text(std::string_view text);
/// The same, but a long id that only begins with a digit is left as it is, so that it can be looked up.
std::string spreadsheet_id(std::string_view id);

}  // namespace penstock::admin
