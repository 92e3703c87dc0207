#include "tools/trace/read.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "base/text/ascii.hpp"
#include "tools/trace/line_parser.hpp"

namespace penstock::trace {
namespace {

void read_lines(table::LineReader& lines, LineParser& parser, Builder& builder) {
  while (const std::optional<table::Line> line = lines.next()) {
    if (line->too_long) builder.skip(line->number, fmt::format("it is over {} bytes long", lines.max_line()));
    parser.add_line(line->number, line->text);
  }
}

/// Returns false, having read nothing, if no line names a time column.
bool read_csv(table::LineReader& lines, LineParser& parser, Builder& builder) {
  const ReadOptions& options = builder.options();
  // A title such as "Date,5 January" names a time too, so a header must name more, or be a single column.
  const auto is_header = [&](const table::Header& header) {
    const Columns columns{header, options};
    return columns.has(Field::time) && (columns.count() > 1 || header.names().size() == 1);
  };
  const auto names_a_time = [&](const table::Header& header) {
    return Columns{header, options}.has(Field::time);
  };
  std::optional<table::CsvReader> reader = table::CsvReader::open(lines, is_header);
  if (!reader) {
    std::optional<table::CsvReader> loose = table::CsvReader::open(lines, names_a_time);
    if (!loose) return false;
    reader.emplace(std::move(*loose));
  }

  Columns columns{reader->header(), options};
  columns.report_to(builder.trace(), "CSV");
  if (reader->separator() == ';') builder.set_grouping(table::Grouping::comma_or_point);
  while (const std::optional<table::Row> row = reader->next()) {
    if (row->error.empty()) {
      parser.add_row(row->line, columns, row->cells);
    } else {
      builder.skip(row->line, row->error);
    }
  }
  return true;
}

/// Returns false if the file is empty.
bool read_rows(table::LineReader& lines, Builder& builder) {
  std::vector<std::string_view> first = lines.preview();
  std::erase_if(first, [](std::string_view line) { return text::trim(line).empty(); });
  if (first.empty()) return false;
  if (text::trim(first[0]) == "{" || text::trim(first[0]) == "[" || first[0].starts_with("[{")) {
    throw std::runtime_error("it is one JSON document, not one object a line: convert it with jq -c");
  }
  LineParser parser{builder};
  const auto recognised = std::ranges::count_if(first, [&](auto line) { return parser.recognises(line); });
  const bool is_log = recognised * 2 >= std::ssize(first) || std::ranges::any_of(first, [](auto line) {
                        return line.starts_with(w3c_header_start);
                      });
  if (!is_log && read_csv(lines, parser, builder)) return true;

  // A container's log may begin with any number of other lines, so the whole file gets its chance.
  read_lines(lines, parser, builder);
  if (is_log || builder.rows_of_file() > 0) return true;
  throw std::runtime_error(
      "it is not JSON Lines, and no line is an access log's with a client, a time and a request. A W3C or "
      "CloudFront log needs its #Fields line, and a table needs a header with a time column, or --column "
      "time=NAME");
}

/// Returns false if the file is empty.
bool read_file(const std::string& path, Builder& builder) {
  constexpr std::size_t max_line = std::size_t{16} << 20;
  table::LineReader lines{path, max_line};
  builder.start_file(lines.name());
  try {
    const bool has_lines = read_rows(lines, builder);
    builder.finish_file();
    return has_lines;
  } catch (const table::InputError&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(lines.name() + ": " + error.what());
  }
}

void check_distinct(std::span<const std::string> paths) {
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    std::error_code unknown;
    const std::filesystem::path real = std::filesystem::canonical(path, unknown);
    if (!seen.insert(unknown ? std::filesystem::path{path} : real).second)
      throw std::invalid_argument(path + " is given twice, so its rows would count twice");
  }
}

}  // namespace

Trace read(std::span<const std::string> paths, const ReadOptions& options) {
  check_distinct(paths);
  Builder builder{options};
  bool has_lines = false;
  for (const std::string& path : paths) has_lines = read_file(path, builder) || has_lines;
  const std::string first = builder.trace().files.front();
  try {
    if (!has_lines) throw std::runtime_error("it is empty");
    return builder.finish();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", paths.size() == 1 ? first : "the trace", error.what()));
  }
}

}  // namespace penstock::trace
