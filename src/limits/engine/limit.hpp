#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "limits/core/exact.hpp"
#include "limits/core/rule.hpp"
#include "limits/core/spelling.hpp"

namespace penstock::engine {

using core::Cost;
using core::Instant;
using core::Micros;
using penstock::OnFailure;

enum class Unit { requests, tokens, input_tokens, output_tokens, usd };

/// Indexed by `Unit`.
inline constexpr std::array<std::string_view, 5> unit_names{"requests", "tokens", "input_tokens",
                                                            "output_tokens", "usd"};

constexpr std::string_view name_of(Unit unit) {
  return unit_names.at(static_cast<std::size_t>(unit));
}
constexpr core::Scale scale_of(Unit unit) {
  return unit == Unit::usd ? core::Scale::dollars : core::Scale::units;
}

/// What an LLM call holds under a limit while it runs, and how much of that must fit.
enum class Hold {
  automatic,  ///< Its worst case, of which its likely cost must fit.
  ceiling,    ///< Its worst case, all of which must fit.
  estimate,   ///< Its likely cost. The limit also `overdraws`.
};

/// Indexed by `Hold`.
inline constexpr std::array<std::string_view, 3> hold_names{"auto", "ceiling", "estimate"};

/// Identifies a limit's counts. Limits with the same id share what each key has used, whatever their sizes.
/// It is the same in every process and release, so stores may keep it.
enum class AllowanceId : std::uint64_t {};

/// `keyed_by` is any text that describes the key, such as `ip`; changing it starts the counts afresh.
AllowanceId allowance_id(std::string_view name, core::Algorithm algorithm, Unit unit,
                         std::string_view keyed_by = {});

/// A named rule. Limits are not registered with a store, which keeps no pointer to one after completing a
/// request, so they can be made at run time.
struct Limit {
  std::string name;
  AllowanceId id{};
  core::Rule rule;
  Unit unit = Unit::requests;
  bool shadow = false;        ///< Counts and reports, but never refuses or delays.
  bool overdraws = false;     ///< Admits any cost while something is left (`hold: estimate`).
  bool count_cached = false;  ///< Cache reads count as tokens.
  OnFailure on_failure = OnFailure::local;
  Micros lease{};  ///< How long a node may spend quota taken ahead; zero is exact.
  Hold hold = Hold::ceiling;
  /// If its capacity includes a grant that ends with its window: the limit that takes its place at
  /// `lapses_at`, a wall time.
  const Limit* after_lapse = nullptr;
  Micros lapses_at = core::never;

  /// Also sets what follows from it. Call it once `rule` and `unit` are set.
  void set_hold(Hold kind) {
    hold = kind;
    overdraws = kind == Hold::estimate;
    rule.carries_excess =
        kind == Hold::automatic && unit == Unit::usd && rule.algorithm == core::Algorithm::fixed_window;
  }
};

/// Whether what keys have used of this limit must outlive a process or a store: its period is an hour or
/// more, or a key that has used it up takes that long to recover.
inline bool is_durable(const Limit& limit) {
  const core::Rule& rule = limit.rule;
  if (rule.algorithm == core::Algorithm::concurrency) return false;
  constexpr Micros hour = std::chrono::hours{1};
  // A sliding counter counts its last window too.
  const int periods = rule.algorithm == core::Algorithm::sliding_counter ? 2 : 1;
  return rule.rate.period >= hour ||
         core::product(rule.capacity.count(), periods * rule.rate.period.count()) >=
             core::product(rule.rate.amount.count(), hour.count());
}

/// Whether the limit may have a `lease`. Queue places and concurrency slots cannot be taken ahead, and
/// dollars and balances must be exact.
inline bool supports_leases(const Limit& limit) {
  return limit.rule.algorithm != core::Algorithm::leaky_bucket && core::has_rate(limit.rule.algorithm) &&
         limit.unit != Unit::usd;
}

}  // namespace penstock::engine
