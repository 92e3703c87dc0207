#pragma once

#include <string>
#include <string_view>

#include "limits/engine/limit.hpp"

// When a threshold is reached, and what is then posted. No I/O.
namespace penstock::alerts {

using core::Cost;
using core::Micros;

/// Where one key stands under one limit.
struct Standing {
  const engine::Limit& limit;  ///< At its size for this key.
  std::string_view key;
  Cost spent{};  ///< Without holds.
  /// What the percentages are of: the capacity or, for a balance, the latest grant.
  Cost budget = limit.rule.capacity;
  /// What a request needed, if the limit has just refused one.
  Cost refused{};
  Micros window_end = core::never;  ///< Wall time.
  std::string last_reset{};         ///< Identifies the key's latest reset in this window. Empty for none.
};

/// The end of the span within which each threshold alerts once: the window or else the period of the rate.
/// `core::never` for a limit that does not refill.
Micros alert_window_end(const core::Rule& rule, Micros wall);

/// Whether the refused request needed more than is left, and would have fitted had nothing been spent.
bool is_refused_for_spending(const Standing& standing);

/// A budget is seldom spent to the last unit, since the call that would pass it is refused. So such a refusal
/// also reaches 100% and, if under a tenth is left, every other threshold.
bool has_reached(const Standing& standing, int percent);

/// The same on every node. It changes with the capacity and at a reset, so such a budget alerts again.
std::string event_id(const Standing& standing, int percent);

/// The same on every node, for one key under one limit in one window.
std::string window_id(const Standing& standing);

/// The JSON to post. `shown_key` stands for the key in it.
std::string event_body(const Standing& standing, int percent, std::string_view shown_key, Micros wall);

}  // namespace penstock::alerts
