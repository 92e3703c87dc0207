#include "tools/batch/results.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <array>
#include <fstream>

#include "base/text/ascii.hpp"
#include "base/text/escape.hpp"
#include "limits/core/spelling.hpp"
#include "tools/table/line_reader.hpp"

namespace penstock::batch {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t results_format = 2;
constexpr std::string_view holds_label = "penstock-holds-1";
constexpr std::size_t max_result_line = std::size_t{2} << 30;

/// Indexed by `ClientError::Kind`.
constexpr std::array<std::string_view, 10> error_codes{
    "rate_limited", "out_of_credit", "too_large",   "rejected",  "server_error",
    "connection",   "bad_request",   "over_budget", "timed_out", "cancelled"};

/// None if the line is whole but not a result. Throws simdjson::simdjson_error if it is not JSON.
std::optional<Result> read_result(simdjson::dom::parser& parser, std::string_view line) {
  const simdjson::dom::element row = parser.parse(line.data(), line.size());
  Result result;
  simdjson::dom::element response;
  std::int64_t format = results_format;
  std::ignore = row.at_pointer("/penstock/format").get(format);
  if (row["custom_id"].get(result.id) != simdjson::SUCCESS ||
      row["response"].get(response) != simdjson::SUCCESS || format < 1 || format > results_format) {
    return std::nullopt;
  }
  std::ignore = row.at_pointer("/penstock/request").get(result.digest);
  std::int64_t status = 200;
  std::ignore = response["status_code"].get(status);
  result.done = response.is_object() && status / 100 == 2 && !row["error"].is_object();
  if (std::string_view usd; row.at_pointer("/penstock/usd").get(usd) == simdjson::SUCCESS) {
    result.usd = core::parse_dollars(usd);
  }
  return result;
}

bool ends_mid_line(const fs::path& path) {
  return !fs::is_empty(path) && std::ifstream{path}.seekg(-1, std::ios::end).get() != '\n';
}

/// The body as it is if it is JSON, and otherwise as a string; on one line either way.
std::string body_json(const std::string& body) {
  simdjson::dom::parser parser;
  std::string compact(body.size() + simdjson::SIMDJSON_PADDING, '\0');
  std::size_t size = 0;
  if (parser.parse(body).error() != simdjson::SUCCESS ||
      simdjson::minify(body.data(), body.size(), compact.data(), size) != simdjson::SUCCESS) {
    return text::json_string(body);
  }
  compact.resize(size);
  return compact;
}

core::Money read_holds(const fs::path& path) {
  if (!fs::exists(path) || fs::is_empty(path)) return {};
  std::string label;
  std::int64_t nano_usd = 0;
  if (!(std::ifstream{path} >> label >> nano_usd) || label != holds_label || nano_usd < 0) {
    throw std::invalid_argument{path.string() + " is damaged; remove it to forget the calls that were lost"};
  }
  return core::Money{nano_usd};
}

/// Makes the file if there is none; `-` is standard output. `flags` are more for open(2).
files::File open_for_writing(const fs::path& path, int flags) {
  return path == "-" ? files::File::standard_output() : files::File{path, O_WRONLY | O_CREAT | flags, 0666};
}

}  // namespace

bool is_plain_file(const fs::path& path) {
  return path != "-" && fs::is_regular_file(path) && !path.string().starts_with("/dev/std");
}

void for_each_result(const fs::path& path,
                     const std::function<void(const Result&, std::string_view)>& visit) {
  table::LineReader lines{path, max_result_line};
  simdjson::dom::parser parser;
  std::optional<std::uint64_t> torn;
  while (const auto line = lines.next()) {
    if (!line->too_long && text::trim(line->text).empty()) continue;
    std::optional<Result> result;
    try {
      if (!torn) result = read_result(parser, line->text);
    } catch (const simdjson::simdjson_error&) {
      torn = line->number;
      if (line->text.starts_with('{')) continue;
    }
    if (!result) {
      throw std::invalid_argument{
          fmt::format("{}:{}: this is not a result of penstock batch; name another --out, or remove the line",
                      path.string(), torn.value_or(line->number))};
    }
    visit(*result, line->text);
  }
}

SavedResults::Match SavedResults::match(const Task& task) const {
  if (const auto own = done.find(task.id); own != done.end()) {
    return {&own->first, !own->second.digest.empty() && own->second.digest != task.digest};
  }
  if (task.number.empty()) return {};
  // An id that was made for a row changes with its prompt, so the earlier result is found by the row's
  // number.
  for (auto other = done.lower_bound(task.number);
       other != done.end() && other->first.starts_with(task.number); ++other) {
    if (!other->second.digest.empty()) return {&other->first, true};
  }
  return {};
}

SavedResults read_results(const fs::path& path) {
  SavedResults saved;
  if (!is_plain_file(path)) return saved;
  for_each_result(path, [&](const Result& result, std::string_view line) {
    if (!result.done) return;
    saved.done.emplace(result.id, SavedResults::Done{std::string{result.digest}, result.usd});
    saved.spent += result.usd;
    saved.done_bytes += line.size() + 1;
  });
  return saved;
}

std::string result_line(const Task& task, const Reply& reply, const ClientError* error) {
  const auto response = reply.status == 0
                            ? "null"
                            : fmt::format(R"({{"status_code":{},"request_id":{},"body":{}}})", reply.status,
                                          text::json_string(reply.request_id), body_json(reply.body));
  const auto failure = error == nullptr ? "null"
                                        : fmt::format(R"({{"code":"{}","message":{}}})",
                                                      error_codes.at(static_cast<std::size_t>(error->kind())),
                                                      text::json_string(error->what()));
  const TokenUsage& usage = reply.usage;
  const std::string usd =
      reply.cost_is_known ? text::json_string(core::format_dollars(core::Money{usage.nano_usd})) : "null";
  const auto own =
      fmt::format(R"({{"format":{},"request":"{}","input_tokens":{},"output_tokens":{},"usd":{}}})",
                  results_format, task.digest, usage.input_tokens, usage.output_tokens, usd);
  return fmt::format(R"({{"custom_id":{},"response":{},"error":{},"penstock":{}}})",
                     text::json_string(task.id), response, failure, own) +
         '\n';
}

Results::Results(const fs::path& path) : path_(path), is_new_(!fs::exists(path)) {
  const files::File& file = files_.emplace_back(open_for_writing(path, O_APPEND));
  if (!is_plain_file(path)) return;
  if (file.try_lock() == std::errc::operation_would_block)
    throw std::runtime_error{"another penstock batch is writing " + path.string()};
  saved_ = read_results(path);
  if (saved_.done_bytes != fs::file_size(path) || ends_mid_line(path)) keep_only_done();
}

void Results::drop(const std::set<std::string>& ids) {
  if (ids.empty()) return;
  for (const std::string& id : ids) saved_.done.erase(id);
  keep_only_done();
  saved_ = read_results(path_);
}

/// A crash leaves either the old file or the new one, whole.
void Results::keep_only_done() {
  const fs::path path = fs::canonical(path_);
  const fs::path fresh = path.string() + ".rewriting";
  const files::File& file = files_.emplace_back(open_for_writing(fresh, O_APPEND | O_TRUNC));
  std::ignore = file.try_lock();  // No other run knows of it yet.
  fs::permissions(fresh, fs::status(path).permissions());
  for_each_result(path, [&](const Result& result, std::string_view line) {
    if (result.done && saved_.done.contains(result.id)) file.write(std::string{line} + '\n');
  });
  file.sync();
  fs::rename(fresh, path);
}

fs::path holds_path(const fs::path& results) {
  return results.string() + ".holds";
}

Holds::Holds(const fs::path& results, bool start_afresh)
    : path_(holds_path(results)),
      total_(start_afresh ? core::Money{} : read_holds(path_)),
      file_(open_for_writing(path_, 0)) {
  add({});
}

Holds::~Holds() {
  std::error_code ignored;
  if (total_ == core::Money{}) fs::remove(path_, ignored);
}

void Holds::add(core::Money change) {
  file_.write_at_start(fmt::format("{} {:20}\n", holds_label, (total_ + change).count()));
  total_ += change;
}

}  // namespace penstock::batch
