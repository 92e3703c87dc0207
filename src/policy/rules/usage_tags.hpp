#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "limits/core/time.hpp"
#include "policy/rules/fact.hpp"

namespace penstock::policy {

class RequestFacts;

struct UsageTag {
  std::string name;
  Fact fact;
};

/// A config's `usage`.
struct UsageSettings {
  std::vector<std::string> tag_names() const;
  /// Sets `text` to the request's tags, as in `engine::Usage::tags`. A fact that is missing or cannot be read
  /// is left out, and is no reason to refuse the request.
  void write_tags(RequestFacts& request, std::string& text) const;

  std::vector<UsageTag> tags;  ///< In the order of their names.
  core::Micros keep_calls = std::chrono::days{30};
};

}  // namespace penstock::policy
