#include "policy/rules/fields.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <optional>
#include <utility>

#include "base/text/ascii.hpp"
#include "policy/rules/canonical.hpp"
#include "policy/rules/json_repair.hpp"

namespace penstock::policy {
namespace {

constexpr std::size_t max_boundary_bytes = 200;

/// The value of `name=` among the `;` parameters of a header line; none unless it is there exactly once.
std::optional<std::string_view> parameter(std::string_view line, std::string_view name) {
  FieldLookup found;
  while (!line.empty()) {
    auto value = text::take_until(line, ';');
    if (text::equal_ignoring_case(text::trim(text::take_until(value, '=')), name))
      found.add(text::trim(value));
  }
  if (found.state != FieldLookup::State::one) return std::nullopt;
  const bool quoted = found.value.size() >= 2 && found.value.starts_with('"') && found.value.ends_with('"');
  return quoted ? found.value.substr(1, found.value.size() - 2) : found.value;
}

/// The name of a form's part, if its head spells it plainly and does not encode the content.
std::optional<std::string_view> part_name(std::string_view head) {
  FieldLookup disposition;
  while (!head.empty()) {
    auto value = text::take_until(head, '\n');
    const auto name = text::trim(text::take_until(value, ':'));
    value = text::trim(value);
    if (text::equal_ignoring_case(name, "content-disposition")) disposition.add(value);
    if (text::equal_ignoring_case(name, "content-transfer-encoding") &&
        !text::equal_ignoring_case(value, "binary") && !value.ends_with("bit")) {
      return std::nullopt;
    }
  }
  if (disposition.state != FieldLookup::State::one || parameter(disposition.value, "name*"))
    return std::nullopt;
  const auto name = parameter(disposition.value, "name");
  return name && name->find_first_of("\\\"'") == std::string_view::npos ? name : std::nullopt;
}

/// Frameworks read `a[b]` as JSON's `a.b`, and PHP reads `a.b` and `a b` as `a_b`.
bool is_same_form_name(std::string_view given, std::string_view name) {
  const auto take = [](std::string_view& text) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(']')));
    if (text.empty()) return -1;
    const auto c = static_cast<unsigned char>(text::to_lower(text.front()));
    text.remove_prefix(1);
    return c == '[' || c == '.' || c == ' ' ? int{'_'} : int{c};
  };
  while (!given.empty() || !name.empty()) {
    if (take(given) != take(name)) return false;
  }
  return true;
}

/// Notes a form's field if it is the one called `name`.
void note_form_field(std::string_view given, std::string_view value, std::string_view name,
                     FieldLookup& found) {
  given = trim_blanks(given);
  if (is_same_form_name(given, name)) {
    found.add(value);
  } else if (is_same_form_name(given.substr(0, given.rfind('[')), name)) {
    // `name[]` is a list, which many frameworks pass on under the plain name.
    found.state = FieldLookup::State::not_text;
  }
}

/// Linear in `text`, which std::string_view::find is not.
std::size_t find_bytes(std::string_view text, std::string_view wanted) {
  const auto* at = static_cast<const char*>(memmem(text.data(), text.size(), wanted.data(), wanted.size()));
  return at != nullptr ? static_cast<std::size_t>(at - text.data()) : std::string_view::npos;
}

/// JSON in UTF-16 or UTF-32, which some servers detect and read.
bool is_wide_json(std::string_view body) {
  const auto start = body.substr(0, 8);
  const auto first = start.find_first_not_of(std::string_view{"\0\xfe\xff", 3});
  return start.find('\0') < 4 && first != std::string_view::npos &&
         (start[first] == '{' || text::trim(start.substr(first, 1)).empty());
}

/// An object, perhaps behind a comment, which the JSON readers of Ruby, .NET and Gson skip.
bool may_be_json_object(std::string_view body) {
  body = text::trim(body);
  const bool has_comment = body.starts_with("/*") || body.starts_with("//") || body.starts_with('#');
  return body.starts_with('{') || (has_comment && body.find('{') != std::string_view::npos);
}

}  // namespace

FieldLookup FormReader::find(std::string_view form, std::string_view name) {
  FieldLookup found;
  while (!form.empty()) {
    auto value = text::take_until(form, '&');
    decoded_.clear();
    folded_.clear();
    append_decoded(decoded_, text::take_until(value, '='), true);
    append_folded(folded_, decoded_);
    note_form_field(folded_, value, name, found);
  }
  decoded_.clear();
  append_decoded(decoded_, found.value, true);
  return {found.state, decoded_};
}

class BodyReader::Json {
 public:
  void start(std::string_view json, std::span<const std::uint32_t> field_offsets) {
    json_ = json;
    field_offsets_ = field_offsets;
    parsed_ = false;
  }

  FieldLookup find(std::string_view name) {
    if (!field_offsets_.empty()) {
      if (!copy_fields_for(name)) return {};
      parse_or_repair();
    } else if (!std::exchange(parsed_, true)) {
      padded_.reserve(json_.size() + simdjson::SIMDJSON_PADDING);
      padded_.assign(text::without_bom(json_));
      parse_or_repair();
    }
    FieldLookup found;
    if (!valid_) return {FieldLookup::State::unreadable};
    find_within(root_, name, found);
    return found;
  }

 private:
  /// Makes an object of only the top-level fields in which `name` could be. False if there are none.
  bool copy_fields_for(std::string_view name) {
    padded_.clear();
    for (std::size_t i = 0; i < field_offsets_.size(); ++i) {
      const std::size_t start = field_offsets_[i];
      const std::string_view key = json_.substr(start + 1, json_.find('"', start + 1) - start - 1);
      if (key.find('\\') == std::string_view::npos && !rest_of(name, key)) continue;
      const bool is_last = i + 1 == field_offsets_.size();
      const std::size_t end = is_last ? json_.rfind('}') : json_.rfind(',', field_offsets_[i + 1]);
      padded_ += padded_.empty() ? '{' : ',';
      padded_ += json_.substr(start, end - start);
    }
    if (padded_.empty()) return false;
    padded_ += '}';
    padded_.reserve(padded_.size() + simdjson::SIMDJSON_PADDING);
    return true;
  }

  void parse_or_repair() {
    const auto parse = [&] { return parser_.parse(padded_).get(root_) == simdjson::SUCCESS; };
    valid_ = parse();
    if (valid_) return;
    repair_json(padded_);
    valid_ = parse();
  }

  /// What follows `key` in `name`; none if `name` does not begin with it.
  std::optional<std::string_view> rest_of(std::string_view name, std::string_view key) {
    folded_.clear();
    append_folded(folded_, key);
    return name.starts_with(folded_) ? std::optional{name.substr(folded_.size())} : std::nullopt;
  }

  void find_within(simdjson::dom::object object, std::string_view name, FieldLookup& found) {
    for (const auto [key, value] : object) {
      const auto rest = rest_of(name, key);
      if (!rest) continue;
      if (rest->empty()) add(value, found);
      if (rest->starts_with('.') && value.is_object())
        find_within(value.get_object().value_unsafe(), rest->substr(1), found);
    }
  }

  void add(simdjson::dom::element value, FieldLookup& found) {
    using Type = simdjson::dom::element_type;
    spelled_.clear();
    const auto spell = [&](auto scalar) {
      fmt::format_to(std::back_inserter(spelled_), "{}", scalar.value_unsafe());
    };
    if (value.type() == Type::INT64) spell(value.get_int64());
    if (value.type() == Type::UINT64) spell(value.get_uint64());
    if (value.type() == Type::DOUBLE) spell(value.get_double());
    if (value.type() == Type::BOOL) spell(value.get_bool());
    found.add(value.is_string() ? value.get_string().value_unsafe() : spelled_);
    if (value.is_array() || value.is_object()) found.state = FieldLookup::State::not_text;
  }

  std::string_view json_;
  std::span<const std::uint32_t> field_offsets_;
  simdjson::dom::parser parser_;
  simdjson::dom::object root_;
  std::string padded_;
  std::string folded_;
  std::string spelled_;
  bool parsed_ = false;
  bool valid_ = false;
};

BodyReader::BodyReader() : json_(std::make_unique<Json>()) {}
BodyReader::~BodyReader() = default;

void BodyReader::start(std::string_view body, std::string_view content_type,
                       std::span<const std::uint32_t> field_offsets) {
  body_ = text::without_bom(body);
  content_type_ = content_type;
  json_->start(body, field_offsets);
}

FieldLookup BodyReader::find(std::string_view name) {
  if (body_.empty()) return {};
  if (is_wide_json(body_)) return {FieldLookup::State::unreadable};

  // Many servers read JSON whatever the content type says, so a body may have both readings.
  const FieldLookup in_json = may_be_json_object(body_) ? json_->find(name) : FieldLookup{};
  FieldLookup in_form;
  if (text::starts_with_ignoring_case(content_type_, "multipart/")) {
    in_form = find_in_multipart(name);
  } else if (content_type_.empty() ||
             text::starts_with_ignoring_case(content_type_, "application/x-www-form-urlencoded")) {
    in_form = form_.find(body_, name);
  }
  if (in_form.state == FieldLookup::State::missing) return in_json;
  return in_json.state == FieldLookup::State::missing ? in_form : FieldLookup{FieldLookup::State::twice};
}

FieldLookup BodyReader::find_in_multipart(std::string_view name) {
  const auto boundary = parameter(content_type_, "boundary").value_or("");
  if (boundary.empty() || boundary.size() > max_boundary_bytes) return {FieldLookup::State::unreadable};
  delimiter_.assign("--").append(boundary);

  FieldLookup found;
  auto rest = body_;
  for (auto at = find_bytes(rest, delimiter_); at != std::string_view::npos;) {
    rest.remove_prefix(at + delimiter_.size());
    at = find_bytes(rest, delimiter_);
    if (rest.starts_with("--") && at == std::string_view::npos) return found;

    const auto part = rest.substr(0, at);
    const auto head_end = part.find("\r\n\r\n");
    if (!part.starts_with("\r\n") || !part.ends_with("\r\n") || head_end == std::string_view::npos) break;
    const auto head = part.substr(0, head_end);
    const auto given = find_bytes(head, "\n\n") == std::string_view::npos ? part_name(head) : std::nullopt;
    if (!given) break;
    note_form_field(*given, part.substr(head_end + 4), name, found);
  }
  return {FieldLookup::State::unreadable};
}

}  // namespace penstock::policy
