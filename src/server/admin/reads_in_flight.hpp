#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "server/admin/api_request.hpp"

namespace penstock::admin {

/// Bounds how many reads of one kind each tenant has in flight, on one thread.
class ReadsInFlight {
 public:
  /// Counts one read until its last copy is destroyed. It may outlive this object.
  using Slot = std::shared_ptr<void>;

  /// `subject` is what is read, for the error's text.
  explicit ReadsInFlight(std::string subject) : subject_(std::move(subject)) {}

  /// Throws `ApiError` if the tenant already has `most`.
  Slot take_slot(const std::string& tenant, int most) {
    const auto count = counts_->try_emplace(tenant).first;
    if (count->second >= most) throw ApiError{429, "Too many reads of " + subject_ + " are under way."};
    ++count->second;
    return {nullptr, [counts = counts_, count](const void* /*nothing*/) {
              if (--count->second == 0) counts->erase(count);
            }};
  }

 private:
  std::string subject_;
  std::shared_ptr<std::map<std::string, int>> counts_ = std::make_shared<std::map<std::string, int>>();
};

}  // namespace penstock::admin
