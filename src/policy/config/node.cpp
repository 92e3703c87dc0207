#include "policy/config/node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/text/ascii.hpp"
#include "base/text/control.hpp"
#include "limits/core/spelling.hpp"
#include "policy/config/document.hpp"
#include "policy/config/files.hpp"
#include "policy/config/nearest.hpp"
#include "policy/config/tree.hpp"
#include "policy/config/variables.hpp"

namespace penstock::config {

std::optional<bool> to_flag(std::string_view written) {
  const std::string word = text::to_lower(text::trim(written));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return std::nullopt;
}

Node::operator bool() const {
  return value_ != nullptr && value_->kind != Value::Kind::blank;
}

bool Node::is_map() const {
  return value_ != nullptr && value_->kind == Value::Kind::map;
}

bool Node::is_list() const {
  return value_ != nullptr && value_->kind == Value::Kind::list;
}

int Node::line() const {
  return place_->line;
}

bool Node::has_variables() const {
  return value_ != nullptr && document_->variables_ == Document::Variables::expanded &&
         value_->text.find("${") != std::string::npos;
}

void Node::fail(std::string_view cause, std::string_view remedy) const {
  if (document_->is_full()) return;
  Problem problem{document_->file_.string(), line(), place_->field(), std::string{cause},
                  std::string{remedy}};
  try {
    if (has_variables()) problem.cause = expand(value_->text, document_->file_.parent_path()).redact(cause);
  } catch (const std::invalid_argument& error) {
    problem.cause = error.what();
  }
  document_->add_error(std::move(problem));
}

void Node::fail_unknown(std::string_view kind, std::string_view name,
                        std::span<const std::string_view> known) const {
  if (!document_->is_full()) fail(fmt::format("unknown {} \"{}\"", kind, name), suggest(name, known));
}

void Node::warn(std::string_view cause, std::string_view remedy) const {
  document_->warnings_.push_back(
      {document_->file_.string(), line(), place_->field(), std::string{cause}, std::string{remedy}});
}

std::optional<std::string> Node::text() const {
  if (value_ == nullptr) return std::nullopt;
  if (value_->kind != Value::Kind::text) {
    if (!*this) fail("there is no value", "give one, or remove the field");
    if (*this)
      fail(is_map() ? "this is a map" : "this is a list",
           "give a single value, in quotes if it has : or [ in it");
    return std::nullopt;
  }
  if (!has_variables()) return value_->text;
  try {
    auto expansion = expand(value_->text, document_->file_.parent_path());
    std::ranges::move(expansion.files, std::back_inserter(document_->files_));
    return std::move(expansion.text);
  } catch (const std::invalid_argument& error) {
    fail(error.what());
    return std::nullopt;
  }
}

std::optional<std::string> Node::secret() const {
  return parse([](std::string_view written) {
    const auto value = text::trim(written);
    if (value.empty()) throw std::invalid_argument("the secret is empty; give one, or remove the field");
    if (text::has_control(value)) {
      throw std::invalid_argument("the secret has a line break or another control character; give one line");
    }
    return std::string{value};
  });
}

std::optional<bool> Node::flag() const {
  return parse([](std::string_view written) {
    if (const auto value = to_flag(written)) return *value;
    throw std::invalid_argument(fmt::format("\"{}\" is neither true nor false; write one of those", written));
  });
}

std::optional<std::int64_t> Node::integer(std::int64_t least, std::int64_t most) const {
  return parse([&](std::string_view written) { return core::parse_number(written, least, most); });
}

std::optional<core::Micros> Node::duration() const {
  return parse(core::parse_duration);
}

std::optional<std::filesystem::path> Node::path() const {
  return parse([&](std::string_view written) {
    if (written.empty()) throw std::invalid_argument("the path is empty; give one, or remove the field");
    return (document_->file_.parent_path() / written).lexically_normal();
  });
}

std::optional<std::filesystem::path> Node::file() const {
  return file_contents() ? path() : std::nullopt;
}

std::optional<std::string> Node::file_contents() const {
  const auto name = path();
  if (!name) return std::nullopt;
  try {
    document_->files_.push_back(*name);
    return read_file(*name);
  } catch (const std::invalid_argument& error) {
    fail(fmt::format("cannot read \"{}\": {}", text().value_or(""), error.what()),
         "a relative path starts at the config's folder");
    return std::nullopt;
  }
}

std::optional<std::size_t> Node::index_in(std::span<const std::string_view> names) const {
  const auto written = text();
  if (!written) return std::nullopt;
  const auto plain = [](char c) { return c == '-' || c == ' ' ? '_' : text::to_lower(c); };
  const auto found = std::ranges::find_if(names, [&](std::string_view name) {
    return std::ranges::equal(name, text::trim(*written), {}, plain, plain);
  });
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  fail_unknown("value", *written, names);
  return std::nullopt;
}

std::vector<Node> Node::items() const {
  if (!is_list()) return *this ? std::vector{*this} : std::vector<Node>{};
  std::vector<Node> nodes;
  nodes.reserve(value_->children.size());
  for (const Value* child : value_->children) nodes.push_back({*document_, child, child});
  return nodes;
}

std::vector<std::string> Node::texts() const {
  std::vector<std::string> values;
  for (const Node& item : items()) {
    if (auto value = item.text()) values.push_back(std::move(*value));
  }
  return values;
}

std::vector<Entry> Node::entries() const {
  if (*this && !is_map())
    fail(is_list() ? "this is a list" : "this is a single value", "write a map of name: value");
  if (!is_map()) return {};
  std::vector<Entry> named;
  named.reserve(value_->children.size());
  for (const Value* child : value_->children) named.push_back({child->name, {*document_, child, child}});
  return named;
}

Fields::Fields(const Node& node) : node_(node), entries_(node.entries()) {}

Fields::~Fields() {
  for (const auto& [name, value] : entries_) {
    if (std::ranges::find(asked_, name) != asked_.end()) continue;
    const Node place{*node_.document_, nullptr, value.place_};
    if (const auto colon = name.find(':'); colon != std::string_view::npos && !value) {
      // The name holds what was meant as the value, which may be a secret.
      node_.fail(fmt::format("\"{}:\" has no space after its colon", name.substr(0, colon)), "add one");
    } else {
      place.fail_unknown("field", name, asked_);
    }
  }
}

Node Fields::operator[](std::string_view name) {
  if (std::ranges::find(asked_, name) == asked_.end()) asked_.push_back(name);
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found != entries_.end() ? found->value : Node{*node_.document_, nullptr, node_.place_};
}

Node Fields::required(std::string_view name) {
  const Node field = (*this)[name];
  if (!field && node_.value_ != nullptr && (node_.is_map() || !node_)) {
    field.fail(fmt::format("\"{}\" is missing", name), "add it");
    return {*node_.document_, nullptr, field.place_};
  }
  return field;
}

}  // namespace penstock::config
