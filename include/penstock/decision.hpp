#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace penstock {

namespace detail {
class LimiterCore;
class OpenRequest;
struct EndRequest {
  void operator()(OpenRequest* request) const;
};
}  // namespace detail

/// The decision on one request. It is true when the request is allowed.
struct Decision {
  bool allowed = false;
  /// How many more whole units would be admitted now.
  std::int64_t remaining = 0;
  /// The shortest wait after which the same request passes: zero if allowed, empty if it never will.
  std::optional<std::chrono::microseconds> retry_after;
  /// The time until the key is as good as new; empty if it never will be.
  std::optional<std::chrono::microseconds> reset_after;
  /// How long a leaky bucket wants the request held before it goes on.
  std::chrono::microseconds delay{};
  /// The deadline's stop token ended the wait. Nothing was taken.
  bool cancelled = false;

  explicit operator bool() const { return allowed; }
};

/// One limit's part in a decision on several.
struct LimitDecision : Decision {
  std::string_view name;  ///< Valid while the limiter or the permit lives.
};

/// A cost under the limit of that name.
struct NamedCost {
  std::string_view limit;
  std::int64_t amount = 1;
};

/// A decision that may still hold something: concurrency slots, or costs to be settled. Destroying it
/// frees the slots and keeps the costs as held. It may change threads and outlive its limiter.
class [[nodiscard]] Permit : public Decision {
 public:
  Permit();
  Permit(Permit&&) noexcept;
  Permit& operator=(Permit&&) noexcept;
  ~Permit();

  explicit operator bool() const& { return allowed; }
  [[deprecated("this permit ends before the work that it should guard: write `if (auto permit = ...)`")]]
  explicit operator bool() const&& {
    return allowed;
  }

  /// Replaces the held cost of a single limit. If it is less, the difference is refunded. If it is more, the
  /// excess is charged even beyond the capacity, and later requests wait for it.
  void settle(std::int64_t cost);
  /// The same for several limits. Those not named keep what was held.
  void settle(const std::vector<NamedCost>& costs);
  /// Gives back all that is held, as if the request had not been made.
  void refund();

  /// From a `Limiter`: the refusing limit with the longest wait, else the one nearest to refusing.
  std::string_view limit;
  /// From a `Limiter`: each limit's own figures.
  std::vector<LimitDecision> limits;
  /// The request was refused because a shared store was unavailable.
  bool unavailable = false;

 private:
  friend detail::LimiterCore;
  // Declared first, so that an assignment ends it before its limiter.
  std::unique_ptr<detail::OpenRequest, detail::EndRequest> request_;
  std::shared_ptr<detail::LimiterCore> core_;
};

/// A permit that holds nothing, and so need not be kept.
struct [[nodiscard]] Peek : Permit {
  explicit operator bool() const { return allowed; }
};

}  // namespace penstock
