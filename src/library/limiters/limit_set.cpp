#include "library/limiters/limit_set.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace penstock::detail {
namespace {

constexpr std::string_view global_key = "*";

core::Rule rule_of(const LimitOptions& options) {
  if (options.algorithm == Algorithm::balance)
    throw std::invalid_argument(
        "a balance needs grants, which only the server has: use a token_bucket of rate 0/s");
  std::optional<core::Rate> rate;
  if (!options.rate.text().empty()) rate = core::parse_rate(options.rate.text());
  std::optional<core::Cost> capacity;
  if (options.capacity) capacity = core::Cost{*options.capacity};
  return core::make_rule(options.algorithm, rate, capacity, options.calendar);
}

engine::Limit limit_of(const LimitOptions& options) {
  try {
    engine::Limit limit{.name = options.name,
                        .id = engine::allowance_id(options.name, options.algorithm, engine::Unit::requests,
                                                   options.global ? "global" : ""),
                        .rule = rule_of(options),
                        .shadow = options.shadow,
                        .on_failure = options.on_failure,
                        .lease = options.lease};
    if (limit.lease != core::Micros{} && (!engine::supports_leases(limit) || limit.lease < core::Micros{})) {
      throw std::invalid_argument("a lease must be positive, and a leaky_bucket or concurrency takes none");
    }
    return limit;
  } catch (const std::invalid_argument& error) {
    if (options.name.empty()) throw;
    throw std::invalid_argument("limit '" + options.name + "': " + error.what());
  }
}

}  // namespace

LimitSet::LimitSet(std::vector<LimitOptions> given) : options(std::move(given)) {
  if (options.empty()) throw std::invalid_argument("a Limiter needs at least one limit");
  limits.reserve(options.size());
  for (const LimitOptions& limit : options) {
    plain_charges.push_back({&limits.emplace_back(limit_of(limit)), limit.global ? global_key : ""});
    if (!limit.name.empty() && index_of(limit.name) != limits.size() - 1)
      throw std::invalid_argument("two limits are named '" + limit.name + "'");
  }
  engine::check_charges(plain_charges);
}

[[gnu::noinline]] std::size_t LimitSet::index_of(std::string_view name) const {
  const auto found = std::ranges::find(limits, name, &engine::Limit::name);
  if (found == limits.end())
    throw std::invalid_argument("there is no limit named '" + std::string{name} + "'");
  return static_cast<std::size_t>(found - limits.begin());
}

}  // namespace penstock::detail
