#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "llm/model_name.hpp"
#include "llm/name_rule.hpp"
#include "llm/prices.hpp"

namespace penstock::llm {

/// A model's prices from some day on, during some hours of each day.
struct PricePeriod {
  std::chrono::sys_seconds from = std::chrono::sys_seconds::min();
  /// In UTC. The span passes midnight if it ends before it starts.
  std::chrono::seconds day_start{0};
  std::chrono::seconds day_end = std::chrono::days{1};
  /// If set, it applies only from Monday to Friday in UTC, and not on these days.
  std::optional<std::vector<std::chrono::sys_days>> workdays_except;
  Model model;

  bool includes(std::chrono::sys_seconds time) const;
};

/// One model in a provider's price list.
struct TableModel {
  std::string id;
  NameRule names;
  /// The last that includes a time applies, else the first. Empty for a model that is not priced by the
  /// token.
  std::vector<PricePeriod> periods;

  /// Null if there are no periods. It reads the clock only if `time` is none and the prices vary.
  const Model* at(std::optional<std::chrono::sys_seconds> time) const;
};

/// One provider's price list, as genai-prices states it.
struct ProviderListing {
  std::string id;
  NameRule urls;
  NameRule other_ids;                ///< Such as `bedrock` for `aws`.
  NameRule makes;                    ///< The names of its own models.
  std::vector<std::string> resells;  ///< Providers whose prices apply to models that it does not list.
  std::vector<TableModel> models;    ///< The first whose rule matches a name wins.
};

/// The prices of many providers' models. It does not change, so threads may share it. A look-up remembers
/// nothing, so names that clients invent cost no memory.
class PriceTable {
 public:
  struct Match {
    const ProviderListing* provider = nullptr;  ///< Whose list the model is in.
    const TableModel* model = nullptr;          ///< Null if there is none.
  };

  PriceTable(std::vector<ProviderListing> providers, std::string description);
  PriceTable(const PriceTable&) = delete;
  PriceTable& operator=(const PriceTable&) = delete;

  /// The table that is compiled in, which is read when first asked for.
  static const PriceTable& builtin();

  /// Its source and date, for people.
  const std::string& description() const { return description_; }
  const std::vector<ProviderListing>& providers() const { return providers_; }
  /// Null if there is none.
  const ProviderListing* provider_named(std::string_view name) const;
  const ProviderListing* provider_at(std::string_view url) const;

  /// The model in the list of the provider with this id or, if that is empty, of the model's maker. A version
  /// above all of its family's gets the latest one's prices, marked `inexact`.
  Match find(std::string_view name, std::string_view provider_id) const;

 private:
  struct Family {
    ModelVersion latest{};
    const TableModel* model = nullptr;
    TableModel successor;  ///< A copy of `model` that is marked `inexact`.
  };

  /// Most rules are whole names, which a hash finds. Only the others are tried in turn.
  struct Index {
    const ProviderListing* provider = nullptr;
    std::vector<const Index*> sources;  ///< Itself, then those that it resells.
    std::unordered_map<std::string_view, const TableModel*> by_name;
    std::vector<std::pair<const NameRule*, const TableModel*>> other_rules;
    std::map<std::string, Family, std::less<>> families;

    void add(const NameRule& rule, const TableModel& model);
    void add_to_family(std::string_view name, const TableModel& model);
    const TableModel* own_model(std::string_view name) const;
    Match listed(std::string_view name) const;
    Match successor(std::string_view name) const;
  };

  const Index* index_of(std::string_view provider_id) const;
  const Index* maker_of(std::string_view name) const;

  std::vector<ProviderListing> providers_;
  std::vector<Index> indexes_;  ///< One for each provider. They point into `providers_`.
  std::string description_;
};

}  // namespace penstock::llm
