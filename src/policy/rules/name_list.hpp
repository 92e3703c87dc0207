#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::policy {

/// A sorted set of names, none of which has a line break. They are packed into small blocks of text, so that
/// a search of millions reads memory in order, and a change touches one block.
class NameList {
 public:
  void insert(std::string_view name);
  void erase(std::string_view name);
  std::size_t size() const { return size_; }

  /// The first `count` names after `after` that contain `part`, in any ASCII letter case.
  std::vector<std::string> containing(std::string_view part, std::string_view after, std::size_t count) const;

 private:
  /// Each block has one name a line: those from its key up to the next block's. The first key is empty.
  std::map<std::string, std::string, std::less<>> blocks_{{"", ""}};
  std::size_t size_ = 0;
};

}  // namespace penstock::policy
