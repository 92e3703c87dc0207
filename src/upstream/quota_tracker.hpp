#pragma once

#include <optional>

#include "upstream/call_profile.hpp"
#include "upstream/refill_share.hpp"

namespace penstock::upstream {

/// Follows one of a provider's limits from its headers, and says when a call will fit.
///
/// Headers give the size, what is left and the time until the limit is full again, but not how it fills.
/// If that moment moves as the limit is used, it refills steadily, and the tracker keeps a reserve, below
/// which a `RefillShare` sets the pace. Otherwise it is a window, and the tracker spreads what is left over
/// the time left. Both rules go by what is left, whoever took the rest.
class QuotaTracker {
 public:
  /// A provider takes its reading at some moment between these two.
  struct Span {
    Micros sent{};
    Micros received{};
  };

  /// Takes a new reading, which does not include `uncounted`. `quota.reset_after` may count from either
  /// end of `span`. A reading that is incomplete, or of an earlier window, is ignored.
  void read(const llm::Quota& quota, Span span, std::int64_t uncounted);
  /// A negative amount gives back.
  void spend(std::int64_t amount, Micros now);
  /// A call that an earlier `read` took as `uncounted` got a response with `quota`, which includes it.
  void confirm(std::int64_t amount, const llm::Quota& quota);
  /// A call that was spent got a 429 with `quota`, which `read` or `confirm` has taken.
  void refused(std::int64_t amount, const llm::Quota& quota, Micros now);

  /// The time from which a call of this size may go.
  Micros ready_at(std::int64_t amount, Micros now);
  bool exceeded_by(std::int64_t amount) const { return limit_ > 0 && static_cast<double>(amount) > limit_; }
  /// Whether calls are racing another program for the refill, so that 429s are to be expected.
  bool has_rival(Micros now) const { return share_.has_rival(now); }
  /// The limit's size, if it seems to be for a minute.
  std::optional<std::int64_t> per_minute() const;

 private:
  /// When the limit will be full again, as nearly as the readings tell.
  struct Reset {
    Micros earliest{};
    Micros latest{};
  };

  bool refills_steadily() const { return reset_has_moved_ || like_minute_bucket_ > 0; }
  void narrow_reset(const Reset& reset);
  void classify(const Reset& reset, Micros received, Micros reset_after, double used);
  void advance(Micros now);
  Micros ready_in_window(double amount, Micros now) const;

  double limit_ = 0;  ///< Zero until the first reading.
  double left_ = 0;   ///< At `updated_`.
  double last_remaining_ = 0;
  Micros updated_{};
  double refill_ = 0;  ///< Units a second.
  RefillShare share_;

  Reset reset_;
  bool reset_is_presumed_ = true;
  Micros last_window_end_ = Micros::min();

  double taken_by_others_ = 0;  ///< In this window.
  double spent_in_window_ = 0;
  /// Others were greedy in a window, so until then calls take their share of each one at once.
  Micros competes_until_ = Micros::min();

  bool reset_has_moved_ = false;
  int like_minute_bucket_ = 0;  ///< Recent readings that fit a bucket of a minute, less those that do not.
  Micros longest_reset_{};
};

}  // namespace penstock::upstream
