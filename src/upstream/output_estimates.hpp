#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace penstock::upstream {

/// Learns how long each tenant's responses from each model tend to be, and which tier each upstream serves
/// a model in. Safe across threads. Its size is fixed: pairs that collide share an estimate, which
/// settlement corrects.
class OutputEstimates {
 public:
  /// One pair's moving average, in tokens.
  class Average {
   public:
    std::int64_t get() const { return (sixteenths_.load(std::memory_order_relaxed) + 15) / 16; }
    void learn(std::int64_t tokens);

   private:
    static constexpr std::int64_t first_guess = 256;

    std::atomic<std::int64_t> sixteenths_{first_guess * 16};
  };

  /// The tier of the last call that asked for none.
  class UsualTier {
   public:
    bool is(std::string_view tier) const;
    void learn(std::string_view tier);

   private:
    std::atomic<std::size_t> hash_{0};
  };

  Average& of(std::string_view tenant, std::string_view model);
  UsualTier& tier_of(std::string_view upstream, std::string_view model);

 private:
  std::array<UsualTier, 256> tiers_;
  std::array<Average, 4096> averages_;
};

}  // namespace penstock::upstream
