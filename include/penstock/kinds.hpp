#pragma once

#include <array>
#include <string_view>

namespace penstock {

enum class Algorithm {
  token_bucket,
  leaky_bucket,
  sliding_log,
  sliding_counter,
  fixed_window,
  concurrency,
  balance,  ///< Only for the server, which keeps the grants that fill it.
};

/// Indexed by `Algorithm`.
inline constexpr std::array<std::string_view, 7> algorithm_names{
    "token_bucket", "leaky_bucket", "sliding_log", "sliding_counter",
    "fixed_window", "concurrency",  "balance"};

constexpr std::string_view name_of(Algorithm algorithm) {
  return algorithm_names.at(static_cast<std::size_t>(algorithm));
}

/// What a limit does while its shared store is unavailable.
enum class OnFailure {
  local,  ///< Enforce this process's share of the limit.
  allow,
  deny,
};

}  // namespace penstock
