#include "policy/rules/name_list.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "base/text/ascii.hpp"

namespace penstock::policy {
namespace {

constexpr std::size_t name_block_bytes = 1024;

std::size_t start_of_line(std::string_view block, std::size_t at) {
  return at == 0 ? 0 : block.rfind('\n', at - 1) + 1;
}

std::string_view line_from(std::string_view block, std::size_t start) {
  return block.substr(start, block.find('\n', start) - start);
}

/// Where the first line that is not before `name` starts, or the block's size.
std::size_t place_of_line(std::string_view block, std::string_view name) {
  std::size_t low = 0;
  for (std::size_t high = block.size(); low < high;) {
    const std::size_t middle = start_of_line(block, low + ((high - low) / 2));
    const std::string_view line = line_from(block, middle);
    if (line < name) {
      low = middle + line.size() + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

void NameList::insert(std::string_view name) {
  std::string& block = std::prev(blocks_.upper_bound(name))->second;
  const std::size_t place = place_of_line(block, name);
  if (place < block.size() && line_from(block, place) == name) return;
  block.insert(place, std::string{name} + '\n');
  ++size_;
  const std::size_t half = block.size() > name_block_bytes ? start_of_line(block, block.size() / 2) : 0;
  if (half == 0) return;
  blocks_.emplace(line_from(block, half), block.substr(half));
  block.resize(half);
  block.shrink_to_fit();
}

void NameList::erase(std::string_view name) {
  const auto found = std::prev(blocks_.upper_bound(name));
  std::string& block = found->second;
  const std::size_t place = place_of_line(block, name);
  if (place == block.size() || line_from(block, place) != name) return;
  block.erase(place, name.size() + 1);
  --size_;
  if (block.empty() && found != blocks_.begin()) blocks_.erase(found);
}

std::vector<std::string> NameList::containing(std::string_view part, std::string_view after,
                                              std::size_t count) const {
  std::vector<std::string> found;
  if (part.find('\n') != std::string_view::npos) return found;
  const std::string wanted = text::to_lower(part);
  std::string folded;
  for (auto next = std::prev(blocks_.upper_bound(after)); next != blocks_.end() && found.size() < count;
       ++next) {
    const std::string& block = next->second;
    folded.resize(block.size());
    std::ranges::transform(block, folded.begin(), [](char c) { return text::to_lower(c); });
    for (std::size_t at = 0; at < block.size() && found.size() < count;) {
      const auto* match =
          static_cast<const char*>(::memmem(&folded[at], folded.size() - at, wanted.data(), wanted.size()));
      if (match == nullptr) break;
      at = start_of_line(block, static_cast<std::size_t>(match - folded.data()));
      const std::string_view name = line_from(block, at);
      if (name > after) found.emplace_back(name);
      at += name.size() + 1;
    }
  }
  return found;
}

}  // namespace penstock::policy
