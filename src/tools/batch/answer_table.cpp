#include "tools/batch/answer_table.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "base/text/ascii.hpp"
#include "library/client/chat_format.hpp"
#include "limits/engine/sip_hash.hpp"
#include "tools/batch/results.hpp"
#include "tools/table/csv_writer.hpp"

namespace penstock::batch {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 6> added_columns{"answer",       "finish_reason", "error",
                                                        "input_tokens", "output_tokens", "usd"};
/// The cells under `added_columns`.
using Answer = std::array<std::string, added_columns.size()>;

/// JSON rows may each have other fields. Those beyond this many get no column.
constexpr std::size_t max_json_columns = 1000;

Answer no_answer(std::string why) {
  return {"", "", std::move(why)};
}

/// The first of `pointers` that has a value: text as it is, and anything else as JSON.
std::string first_value(simdjson::dom::element root, std::initializer_list<std::string_view> pointers) {
  for (const auto pointer : pointers) {
    simdjson::dom::element value;
    if (root.at_pointer(pointer).get(value) != simdjson::SUCCESS || value.is_null()) continue;
    return value.is_string() ? std::string{value.get_string().value()} : simdjson::minify(value);
  }
  return {};
}

Answer answer_in(simdjson::dom::element line, bool done, char decimal_mark) {
  std::string usd = first_value(line, {"/penstock/usd"});
  // Format 1 also has a zero for a model with no price.
  if (usd == "0" && first_value(line, {"/penstock/format"}) == "1") usd.clear();
  std::ranges::replace(usd, '.', decimal_mark);
  client::ResponseText response;
  if (done) response = client::read_response_text(first_value(line, {"/response/body"})).value_or(response);
  if (done && response.text.empty()) {
    response.text = first_value(
        line, {"/response/body/choices/0/message/refusal", "/response/body/choices/0/message/tool_calls",
               "/response/body/content/0/input", "/response/body/data/0/embedding"});
  }
  return {std::move(response.text),
          std::move(response.finish_reason),
          first_value(line, {"/error/message"}),
          first_value(line, {"/penstock/input_tokens"}),
          first_value(line, {"/penstock/output_tokens"}),
          std::move(usd)};
}

/// The answer for each row.
class Answers {
 public:
  Answers(const fs::path& results, char decimal_mark) : saved_(read_results(results)) {
    simdjson::dom::parser parser;
    for_each_result(results, [&](const Result& result, std::string_view line) {
      by_id_[std::string{result.id}] =
          answer_in(parser.parse(line.data(), line.size()), result.done, decimal_mark);
    });
  }

  Answer of(const Row& row) const {
    if (!row.task) return no_answer(fmt::format("line {}: {}", row.line, row.error));
    if (saved_.match(*row.task).changed) return no_answer("the request has changed; run it with --redo");
    const auto found = by_id_.find(row.task->id);
    return found == by_id_.end() ? no_answer("not run yet") : found->second;
  }

 private:
  SavedResults saved_;
  std::unordered_map<std::string, Answer> by_id_;
};

/// The fields of JSON rows, in the order in which they first appear.
std::vector<std::string> json_columns(const Job& job) {
  std::vector<std::string> names;
  Input input{job.input, job.settings.options, job.rows};
  while (const auto row = input.next()) {
    if (!row->header) continue;
    for (const std::string& name : row->header->names()) {
      if (names.size() < max_json_columns && std::ranges::find(names, name) == names.end())
        names.push_back(name);
    }
  }
  return names;
}

std::vector<std::string> json_cells(Row& row, const std::vector<std::string>& columns) {
  std::vector<std::string> cells(columns.size());
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    const auto column = std::ranges::find(columns, row.header->names()[i]);
    if (column != columns.end())
      cells[static_cast<std::size_t>(column - columns.begin())] = std::move(row.cells[i]);
  }
  return cells;
}

/// An added column whose name is taken gets a number: `answer_2`.
std::vector<std::string> with_added_columns(std::vector<std::string> names) {
  const auto is_taken = [&](std::string_view name) {
    return std::ranges::any_of(names,
                               [&](const auto& other) { return text::equal_ignoring_case(name, other); });
  };
  for (const std::string_view added : added_columns) {
    std::string name{added};
    for (int number = 2; is_taken(name); ++number) name = fmt::format("{}_{}", added, number);
    names.push_back(std::move(name));
  }
  return names;
}

void write_rows(const Job& job, const fs::path& results, const files::File& file) {
  constexpr std::size_t block_size = 64 << 10;
  Input input{job.input, job.settings.options, job.rows};
  // A spreadsheet that saves semicolons also expects them, and decimal commas.
  const bool has_semicolons = input.separator() == ';';
  const bool wants_tabs = text::equal_ignoring_case(job.output.extension().string(), ".tsv");
  const char separator = wants_tabs ? '\t' : (has_semicolons ? ';' : ',');
  const Answers answers{results, has_semicolons ? ',' : '.'};
  const auto columns = input.header() != nullptr ? input.header()->names() : json_columns(job);

  std::string block =
      std::string{table::byte_order_mark} + table::csv_record(with_added_columns(columns), separator);
  while (auto row = input.next()) {
    auto cells = input.header() != nullptr ? std::move(row->cells) : json_cells(*row, columns);
    cells.resize(columns.size());
    std::ranges::move(answers.of(*row), std::back_inserter(cells));
    block += table::csv_record(cells, separator);
    if (block.size() >= block_size) file.write(std::exchange(block, {}));
  }
  file.write(block);
}

std::string contents_of(const fs::path& path) {
  return fs::exists(path) ? files::File{path, O_RDONLY}.read() : "";
}

std::string digest_of_table(const fs::path& table) {
  return fmt::format("{:016x}\n", engine::SipHash{{}}.finish(contents_of(table)).low);
}

/// `answers.edited.csv`, or else `answers.edited-2.csv` and so on.
fs::path free_name_for_edited(const fs::path& table) {
  for (int number = 1;; ++number) {
    fs::path name = table;
    name.replace_extension(fmt::format(".edited{}{}", number == 1 ? "" : fmt::format("-{}", number),
                                       table.extension().string()));
    if (!fs::exists(fs::symlink_status(name))) return name;
  }
}

}  // namespace

bool is_table(const fs::path& output) {
  const std::string extension = text::to_lower(output.extension().string());
  if (extension == ".xlsx" || extension == ".xls" || extension == ".ods") {
    throw std::invalid_argument{"--out cannot be a workbook; name a .csv file, which a spreadsheet opens"};
  }
  return extension == ".csv" || extension == ".tsv";
}

fs::path results_behind(const fs::path& table, bool may_move) {
  fs::path results = table.string() + ".jsonl";
  if (fs::exists(results) || !fs::exists(table)) return results;
  try {
    if (!is_plain_file(table)) throw std::invalid_argument{"not a file"};
    read_results(table);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument{
        fmt::format("{} exists, and {} is not beside it to resume from; name another "
                    "--out, or remove the file",
                    table.string(), results.filename().string())};
  }
  if (!may_move) return table;
  // The holds go first: without its results, a holds file would be taken for that of a forgotten run.
  if (fs::exists(holds_path(table))) fs::rename(holds_path(table), holds_path(results));
  fs::rename(table, results);
  return results;
}

std::optional<fs::path> write_table(const Job& job, const fs::path& results) {
  const fs::path path = fs::weakly_canonical(job.output);
  const fs::path fresh = path.string() + ".writing";
  try {
    const files::File file{fresh, O_WRONLY | O_CREAT | O_TRUNC, 0666};
    if (fs::exists(path)) fs::permissions(fresh, fs::status(path).permissions());
    write_rows(job, results, file);
    file.sync();
    // A crash from here on can only make a table seem edited that is not.
    const fs::path digest = job.output.string() + ".digest";
    std::optional<fs::path> edited;
    if (fs::is_regular_file(path) && digest_of_table(path) != contents_of(digest))
      edited = free_name_for_edited(path);
    files::File{digest, O_WRONLY | O_CREAT | O_TRUNC, 0666}.write(digest_of_table(fresh));
    if (edited) fs::rename(path, *edited);
    fs::rename(fresh, path);
    return edited;
  } catch (...) {
    std::error_code ignored;
    fs::remove(fresh, ignored);
    throw;
  }
}

}  // namespace penstock::batch
