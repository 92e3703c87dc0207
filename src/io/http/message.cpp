#include "io/http/message.hpp"

#include <algorithm>
#include <cstring>

#include "base/text/ascii.hpp"
#include "base/text/control.hpp"

namespace penstock::http {

Headers::Headers(std::initializer_list<Header> headers) {
  for (const auto& [name, value] : headers) add(name, value);
}

std::optional<std::string_view> Headers::find(std::string_view name) const {
  for (const Header header : *this) {
    if (text::equal_ignoring_case(header.name, name)) return header.value;
  }
  return std::nullopt;
}

std::size_t Headers::count(std::string_view name) const {
  return std::ranges::count_if(*this,
                               [&](Header header) { return text::equal_ignoring_case(header.name, name); });
}

void Headers::add(std::string_view name, std::string_view value) {
  add_unchecked(name, value);
  const auto is_forbidden = [](unsigned char c) { return text::is_control(c) && c != '\t'; };
  char* const start = text_.data() + lines_.back().start;
  std::replace_if(start, start + name.size() + 2 + value.size(), is_forbidden, ' ');
}

void Headers::append(const Headers& others) {
  const std::size_t start = text_.size();
  text_.add(others.wire());
  for (const Line& line : others.lines_) {
    lines_.push_back({static_cast<std::uint32_t>(start + line.start), line.name_size, line.value_size});
  }
}

void Headers::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

void Headers::remove(std::string_view name) {
  remove_if([&](Header header) { return text::equal_ignoring_case(header.name, name); });
}

void Headers::move_line(Line line, std::size_t index) {
  const auto start = static_cast<std::uint32_t>(end_of(index));
  std::memmove(text_.data() + start, text_.data() + line.start, line.name_size + line.value_size + 4);
  lines_[index] = {start, line.name_size, line.value_size};
}

}  // namespace penstock::http
