#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "limits/engine/limit.hpp"
#include "llm/prices.hpp"
#include "llm/reported_usage.hpp"
#include "llm/request.hpp"
#include "upstream/output_estimates.hpp"

namespace penstock::upstream {

/// Where a call is sent. All that it points to outlives the call.
struct Destination {
  const llm::PriceList* prices = nullptr;
  llm::Api api = llm::Api::openai;
  std::string_view model;
  std::string_view provider;  ///< As `PriceList::find` takes it.
  std::string_view upstream;  ///< Any name that tells one account from another.
  std::string_view url;
};

/// Why a dollar limit cannot admit a call. Both are for the client.
struct NoBound {
  std::string cause;
  std::string remedy;
};

/// Prices one request at one destination: before the call, and from its response.
class CallPricer {
 public:
  CallPricer(const llm::Request& request, const Destination& destination, OutputEstimates& estimates);

  std::optional<NoBound> why_unbounded(engine::Hold hold) const;
  /// The most that the call can cost, with an allowance for whatever has no bound.
  core::Money worst_case() const;
  /// What these tokens would cost in the tier that the call is likely to get.
  core::Money cost_of(const llm::Tokens& tokens) const;
  /// What the call cost. `own` is `reported.own_tokens`, or an estimate in their place.
  llm::CallCost cost_of(const llm::Tokens& own, const llm::ReportedUsage& reported) const;

  /// Remembers the tier that the response names, for later calls that ask for none.
  void learn(const llm::ReportedUsage& reported) const;
  /// The cap that this destination obeys, for each completion.
  std::optional<std::int64_t> output_cap() const;
  /// That cap, or else the longest output that the model can give.
  std::int64_t longest_output() const;

 private:
  const llm::Model* find(std::string_view name) const;
  std::optional<NoBound> why_unpriced() const;
  std::optional<NoBound> why_no_ceiling() const;
  bool asks_for_tier() const;
  std::int64_t most_input() const;
  core::Money tool_allowance(const llm::ProviderTool& tool, const llm::MayUse& may_use) const;
  llm::Tokens with_media(llm::Tokens tokens) const;
  llm::CallCost cost_of_own_pass(const llm::Model& model, llm::CallUsage usage) const;
  std::string uncounted_tool(const llm::ReportedUsage& reported, llm::CallUsage& usage) const;

  const llm::Request* request_;
  Destination destination_;
  const llm::Model* model_;  ///< Null if it has no price.
  OutputEstimates::UsualTier* usual_tier_;
  llm::Service service_;  ///< The request's, with the usual tier if it asks for none.
};

}  // namespace penstock::upstream
