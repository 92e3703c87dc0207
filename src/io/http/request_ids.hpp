#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace penstock::http {

/// Makes random ids, which tell a client nothing of how many requests there are. For one thread.
class RequestIds {
 public:
  static constexpr std::size_t digits = 24;

  /// In hex. The view lasts until the next call.
  std::string_view next() {
    if (used_ == text_.size()) refill();
    used_ += digits;
    return {&text_[used_ - digits], digits};
  }

 private:
  void refill();

  /// Many at once, since each call for random bytes costs as much as a hundred ids.
  std::array<char, 256 * digits> text_{};
  std::size_t used_ = text_.size();
};

/// Whether another program's id can stand in a header, a log and a query as it is.
bool is_usable_id(std::string_view id);

}  // namespace penstock::http
