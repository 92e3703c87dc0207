#include "tools/trace/line_parser.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/ascii.hpp"
#include "base/text/plural.hpp"

namespace penstock::trace {
namespace {

/// The JSON object that ends the line after a prefix, or nothing.
std::string_view object_after_prefix(std::string_view line) {
  const std::size_t start = line.ends_with('}') ? line.find('{') : std::string_view::npos;
  if (start == std::string_view::npos) return {};
  return text::trim(line.substr(start + 1)).starts_with('"') ? line.substr(start) : std::string_view{};
}

bool repeats_a_request(const Format& format, std::span<const Word> words) {
  for (std::string_view rest = format.repeat_words; !rest.empty();) {
    if (std::ranges::find(words, text::take_until(rest, '|'), &Word::text) != words.end()) return true;
  }
  return false;
}

}  // namespace

LineParser::LineParser(Builder& builder) : builder_(builder) {
  for (const Format& format : formats()) {
    if (!format.layout.empty()) text_formats_.push_back({&format, Layout{format.layout}});
  }
}

bool LineParser::recognises(std::string_view line) {
  return text::trim(line).starts_with('{') || match_text(line) != nullptr;
}

void LineParser::add_line(std::uint64_t number, std::string_view line) {
  line = text::trim(line);
  try {
    if (line.starts_with(w3c_header_start)) return read_w3c_header(line.substr(w3c_header_start.size()));
    if (line.empty() || line.starts_with('#')) return;
    if (w3c_columns_) return add_w3c(number, line);
    // An export of call records is one JSON object, with each item of its list on a line of its own.
    if (line == R"({"calls":[)" || line.starts_with(R"(],"next":)")) return;
    if (line.starts_with('{') && line.ends_with("},")) line.remove_suffix(1);
    if (line.starts_with('{')) return add_json(number, line);
    // Quotes before the object may be those of an access log that ends with the request's body.
    const std::string_view object = object_after_prefix(line);
    if (!object.empty() && line.find('"') > line.size() - object.size()) return add_json(number, object);
    if (TextFormat* text = match_text(line)) return add_text(number, *text);
    if (!object.empty()) return add_json(number, object);
    builder_.skip(number, "it is neither a JSON object nor an access log's line with a client and a time");
  } catch (const table::InputError& error) {
    builder_.skip(number, error.what());
  }
}

void LineParser::add_row(std::uint64_t number, const Columns& columns,
                         std::span<const std::string_view> row) {
  const Cells cells = columns.pick(row);
  if (cells[Field::message].empty() || is_nested_) return builder_.add(number, cells, columns.conventions());
  const std::string message{cells[Field::message]};  // Reading it overwrites the cells.
  is_nested_ = true;
  add_line(number, message);
  is_nested_ = false;
}

LineParser::TextFormat* LineParser::match_text(std::string_view line) {
  split_words(line, words_);
  if (usual_text_ != nullptr && usual_text_->layout.match(words_, cells_)) return usual_text_;
  for (TextFormat& text : text_formats_) {
    if (!text.layout.match(words_, cells_)) continue;
    if (usual_text_ == nullptr) ++text.votes;
    if (usual_text_ == nullptr && --votes_left_ == 0)
      usual_text_ = &*std::ranges::max_element(text_formats_, {}, &TextFormat::votes);
    return &text;
  }
  return nullptr;
}

void LineParser::add_text(std::uint64_t number, TextFormat& text) {
  if (repeats_a_request(*text.format, words_))
    return builder_.skip(number, "it is a second record of a request, such as the read within a copy");
  if (!text.columns) {
    // The layout's cells are a row whose columns have the fields' names, so that --column works on it too.
    Cells names{};
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (text.layout.has(static_cast<Field>(i))) names.at(i) = field_names.at(i);
    }
    text.columns.emplace(table::Header{names}, builder_.options(), text.format)
        .report_to(builder_.trace(), {});
  }
  add_row(number, *text.columns, cells_);
}

void LineParser::add_json(std::uint64_t number, std::string_view line) {
  if (!object_.read(line)) return builder_.skip(number, "it is not one whole JSON object");
  const Columns& columns = columns_of_object();
  const std::vector<std::string> calls = object_.take_calls();
  if (calls.empty() || columns.has(Field::time) || is_nested_)
    return add_row(number, columns, object_.values());
  is_nested_ = true;
  for (const std::string& call : calls) add_line(number, call);
  is_nested_ = false;
}

const Columns& LineParser::columns_of_object() {
  if (last_shape_ != nullptr && last_shape_->first == object_.shape()) return last_shape_->second;
  last_shape_ = nullptr;
  auto shape = shapes_.find(object_.shape());
  if (shape == shapes_.end()) {
    constexpr std::size_t max_shapes = 1024;
    if (shapes_.size() == max_shapes) shapes_.clear();
    shape = shapes_.try_emplace(object_.shape(), object_.header(), builder_.options()).first;
    shape->second.report_to(builder_.trace(), "JSON Lines");
  }
  last_shape_ = &*shape;
  return shape->second;
}

void LineParser::split_w3c(std::string_view line) {
  split_words(line, words_);
  w3c_row_.clear();
  for (const Word& word : words_) w3c_row_.push_back(word.text == "-" ? std::string_view{} : word.text);
}

/// A server writes a new header when it restarts, and its fields may have changed.
void LineParser::read_w3c_header(std::string_view names) {
  split_w3c(names);
  w3c_width_ = w3c_row_.size();
  w3c_columns_.emplace(table::Header{w3c_row_}, builder_.options()).report_to(builder_.trace(), "W3C log");
}

void LineParser::add_w3c(std::uint64_t number, std::string_view line) {
  split_w3c(line);
  if (w3c_row_.size() == w3c_width_)
    return builder_.add(number, w3c_columns_->pick(w3c_row_), w3c_columns_->conventions());
  builder_.skip(number, fmt::format("it has {}, and the #Fields line names {}",
                                    text::counted(w3c_row_.size(), "field"), w3c_width_));
}

}  // namespace penstock::trace
