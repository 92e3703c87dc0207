#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "limits/core/exact.hpp"
#include "limits/core/priority.hpp"
#include "limits/core/rule.hpp"
#include "llm/quota_headers.hpp"
#include "llm/request.hpp"
#include "llm/tokens.hpp"
#include "upstream/server.hpp"

namespace penstock::upstream {

using core::Micros;

/// One figure for each `llm::QuotaKind`.
template <class Figure>
using PerKind = std::array<Figure, 4>;
using Amounts = PerKind<std::int64_t>;
/// The configured limits. A rate that is set is never zero.
using Rates = PerKind<std::optional<core::Rate>>;

constexpr std::size_t index_of(llm::QuotaKind kind) {
  return static_cast<std::size_t>(kind);
}

/// What one call of so many tokens counts for under each kind of limit.
constexpr Amounts amounts_of(std::int64_t input, std::int64_t output) {
  return {1, input + output, input, output};
}

/// What the pacer needs to know of a call: whose it is, and how large. A call that is not to a model has no
/// tokens.
struct CallProfile {
  std::string tenant;
  int weight = 1;
  std::string model;
  std::int64_t input = 0;  ///< An estimate, in tokens.
  std::int64_t choices = 0;
  std::optional<std::int64_t> output_cap;  ///< Tokens for each completion.
  std::bitset<64> barred_keys;             ///< Those of the pacer's keys that it may not use. Never all.
  core::Priority priority = core::Priority::normal;
  std::vector<ServerId> tried_servers;  ///< Those of a pool that have had the call already.
  std::optional<llm::Api> api;          ///< Whose rules count its tokens.

  static CallProfile of(const llm::Request& request, std::string_view tenant = {}, int weight = 1) {
    return {std::string{tenant},  weight,          request.model,
            request.likely_input, request.choices, request.output_cap};
  }

  /// The output of all the completions, if each has so many tokens.
  std::int64_t output_at(std::int64_t each) const {
    return core::capped_product(choices, each, llm::max_token_count);
  }

  /// Anthropic counts only the output that it produces, and Gemini none.
  bool cap_is_counted() const { return api != llm::Api::anthropic && api != llm::Api::gemini; }
  /// `openai` also stands for compatible servers, whose limits may be for the whole key.
  bool has_limits_per_model() const { return api && api != llm::Api::openai; }
};

/// A call's size, before it is made.
struct SizeEstimate {
  Amounts likely{};
  Amounts on_arrival{};  ///< What the provider counts before it has generated anything.
};

}  // namespace penstock::upstream
