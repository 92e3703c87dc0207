#include "server/admin/spreadsheet.hpp"

#include <csv.h>

#include <algorithm>

#include "base/text/escape.hpp"

namespace penstock::admin {
namespace {

std::string quoted_cell(const std::string& cell) {
  std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
  csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
  return quoted;
}

}  // namespace

bool is_beyond_ascii(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return static_cast<unsigned char>(c) > 0x7f; });
}

std::string spreadsheet_text(std::string_view text) {
  std::string cell = text::printable(text);
  if (cell.find_first_of("=+-@.' 0123456789") == 0) cell.insert(0, 1, '\'');
  return quoted_cell(cell);
}

std::string spreadsheet_id(std::string_view id) {
  constexpr std::size_t longer_than_any_date = 16;
  const bool is_plain = id.size() >= longer_than_any_date && id.front() != '-' &&
                        id.find_first_not_of("0123456789abcdef-") == std::string_view::npos &&
                        id.find_first_of("abcdf") != std::string_view::npos;
  return is_plain ? quoted_cell(std::string{id}) : spreadsheet_text(id);
}

}  // namespace penstock::admin
