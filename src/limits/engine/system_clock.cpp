#include "limits/engine/system_clock.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace penstock::engine {
namespace {

using std::chrono::nanoseconds;
using namespace std::chrono_literals;

nanoseconds steady_nanos() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

/// Wall time minus steady time. All threads share one value, changed only when the wall clock has
/// stepped, so that they agree on which side of a window's edge an instant lies.
core::Micros wall_offset(nanoseconds steady) {
  static std::atomic<core::Micros> shared{};
  const auto wall = std::chrono::system_clock::now().time_since_epoch();
  const nanoseconds reading_took = steady_nanos() - steady;
  const auto measured = std::chrono::floor<core::Micros>(wall - steady);
  const core::Micros known = shared.load(std::memory_order_relaxed);
  if (std::chrono::abs(measured - known) <= reading_took + 10us) return known;
  shared.store(measured, std::memory_order_relaxed);
  return measured;
}

/// The processor's cycle counter, or zero where there is none to read.
std::uint64_t cycles() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return 0;
#endif
}

/// Reading the system's clock costs more than the rest of a decision. So a thread counts cycles between
/// readings, at the rate that it saw between its last two. At first it does so for 200 µs. While each reading
/// agrees with the count, that span doubles, up to 50 ms. If the counter jumps or changes speed, the error is
/// at most the span, and the next reading corrects it.
class CycleClock {
 public:
  core::Instant now() {
    const std::uint64_t passed = cycles() - anchor_cycles_;
    if (passed >= trusted_cycles_) [[unlikely]]
      return read_system();
    return at(counted_nanos(passed));
  }

 private:
  static constexpr int fraction_bits = 32;
  static constexpr nanoseconds shortest_span = 200us;
  static constexpr nanoseconds longest_span = 50ms;
  static constexpr nanoseconds agreement = 1us;
  static constexpr std::uint64_t uninterrupted_cycles = 1000;

  std::uint64_t counted_nanos(std::uint64_t passed) const {
    return anchor_nanos_ + (passed * nanos_per_cycle_ >> fraction_bits);
  }

  core::Instant at(std::uint64_t nanos) const {
    const core::Micros steady{static_cast<std::int64_t>(nanos / 1000)};
    return {steady, steady + wall_offset_};
  }

  [[gnu::noinline]] core::Instant read_system() {
    const std::uint64_t before = cycles();
    const nanoseconds steady = steady_nanos();
    const std::uint64_t after = cycles();
    const auto nanos = static_cast<std::uint64_t>(steady.count());
    const nanoseconds since{nanos - anchor_nanos_};
    trusted_cycles_ = 0;
    if (since < shortest_span / 2) return at(nanos);

    wall_offset_ = wall_offset(steady);
    const bool is_precise = after - before < uninterrupted_cycles;
    if (is_precise && anchor_is_precise_ && after > anchor_cycles_ && since < 1s) {
      const nanoseconds error{static_cast<std::int64_t>(counted_nanos(after - anchor_cycles_) - nanos)};
      const nanoseconds span =
          std::chrono::abs(error) < agreement ? std::min(2 * since, longest_span) : shortest_span;
      nanos_per_cycle_ =
          (static_cast<std::uint64_t>(since.count()) << fraction_bits) / (after - anchor_cycles_);
      trusted_cycles_ = (static_cast<std::uint64_t>(span.count()) << fraction_bits) / (nanos_per_cycle_ + 1);
    }
    anchor_cycles_ = after;
    anchor_nanos_ = nanos;
    anchor_is_precise_ = is_precise;
    return at(nanos);
  }

  std::uint64_t anchor_cycles_ = 0;
  std::uint64_t anchor_nanos_ = 0;
  std::uint64_t trusted_cycles_ = 0;
  std::uint64_t nanos_per_cycle_ = 0;
  core::Micros wall_offset_{};
  bool anchor_is_precise_ = false;
};

}  // namespace

core::Instant system_now() {
  constinit thread_local CycleClock clock;
  return clock.now();
}

}  // namespace penstock::engine
