#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "llm/price_table.hpp"

namespace penstock::llm {

/// The facts in price-additions.json, which genai-prices lacks: output caps, factors and some fees.
class PriceAdditions {
 public:
  PriceAdditions();

  /// Completes each of the model's periods. Where no output cap is known, the context size bounds the output.
  void apply(std::string_view provider_id, TableModel& listed) const;

  struct Fact {
    std::vector<std::string> providers;  ///< Empty for all.
    std::vector<std::string> models;     ///< Patterns.
    Model known;                         ///< Its sizes, tiers, tools and `media_as_text`.
    std::int64_t cache_write_1h_factor = 0;
    /// For the prices that follow the time of day, as in `PricePeriod`.
    std::optional<std::vector<std::chrono::sys_days>> workdays_except;
  };

 private:
  std::vector<Fact> facts_;
};

}  // namespace penstock::llm
