#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/check/owner_thread.hpp"
#include "limits/engine/permit.hpp"
#include "llm/response_reader.hpp"
#include "upstream/call_pricer.hpp"

namespace penstock::upstream {

/// What `tokens` and `usd` come to under a limit that does not count requests.
engine::Cost cost_under(const engine::Limit& limit, const llm::Tokens& tokens, core::Money usd);

/// Holds the cost of an LLM call, reads its response, and settles it exactly once.
///
///   Meter meter{request, destination, usage, estimates};
///   if (auto why = meter.hold(charges)) refuse(*why);
///   permit = engine.acquire(charges, {.usage = &meter.usage()}, listener);
///   meter.admitted(permit);  meter.sent();  meter.on_response_head(status, is_event_stream);
///   meter.read(bytes, last)...;  meter.settle(open_for);
///
/// The sequence may stop at any step: `settle`, or the destructor, charges for how far the call got.
class Meter {
 public:
  /// `usage` says whom the call is booked to, and the meter fills in its model and figures. It outlives the
  /// meter, as `request` and `estimates` do.
  Meter(const llm::Request& request, const Destination& destination, engine::Usage& usage,
        OutputEstimates& estimates);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { settle(); }

  /// Before `hold`: the call may go there instead, so the dearer of the two is held.
  void may_fall_back_to(const Destination& destination);
  /// Makes each token and dollar charge a hold of the right size, and leaves the others. If a dollar
  /// limit cannot bound the call, returns the cause and the remedy.
  [[nodiscard]] std::optional<std::string> hold(std::span<engine::Charge> charges);
  const llm::Request& request() const { return request_; }
  /// Whether a dollar limit holds the worst case, so that a response is worth reading to its end.
  bool holds_worst_case() const { return holds_worst_case_; }

  /// `permit` was admitted with the held charges, and outlives the meter.
  void admitted(engine::Permit& permit);
  /// The request may have reached the provider.
  void sent();
  /// The call went there, and is booked at its model and prices.
  void served_by(const Destination& destination);
  /// The charge at this index, a hold, was only for a model that did not serve the call.
  void waive(std::size_t index);
  /// It is now certain that the request did not reach the provider.
  void never_received();
  /// The response's head has come. If the request has a `usage_edit`, its usage chunk is hidden.
  void on_response_head(int status, bool is_event_stream);
  /// Reads a piece of the decoded body, and returns the bytes to pass on, valid until the next call.
  std::string_view read(std::string_view bytes, bool last);
  /// Takes a background call's finished response, in place of the one that was read before.
  void read_fetched(const llm::ResponseReader& response) { reader_ = response; }
  /// The client has left, and the rest of the stream will not be read. The provider stops when it notices.
  void abandoned() { is_abandoned_ = true; }

  /// Whether the cost is known, which may be before the body's end.
  bool complete() const;
  bool is_streaming() const { return reader_.framing() != llm::Framing::plain; }
  const llm::ReportedUsage& reported() const { return reader_.reported(); }

  /// As `Permit::settle`. `open_for` is how long the provider has had the call. Repeats, and calls before
  /// `admitted`, do nothing.
  engine::Completion settle(core::Micros open_for = {});
  /// After `hold`, what to record if the call is lost; after `settle`, what it used.
  const engine::Usage& usage() const { return usage_; }
  /// After `settle`: a part of the call that had no price, as in `llm::CallCost`.
  const std::string& unpriced() const { return unpriced_; }

 private:
  enum class Stage { not_served, sent, refused, responding };
  enum class Fate { reported, estimated, unknown, background };
  struct Booking {
    Fate fate = Fate::reported;
    llm::Tokens tokens;
    llm::CallCost cost;
  };

  std::optional<std::string> why_unbounded(const engine::Limit& limit) const;
  void size_dollars(engine::Charge& charge, core::Money likely_cost);
  void size_tokens(engine::Charge& charge) const;
  llm::Tokens tokens_with_output(std::int64_t each_choice) const;

  Booking book(core::Micros open_for) const;
  Booking book_what_was_seen(Fate fate, std::int64_t likely_input) const;
  Booking book_estimate(Fate fate, const llm::Tokens& tokens) const;
  Booking book_unknown_fate(core::Micros open_for) const;
  void record(const llm::Tokens& tokens, core::Money usd, engine::Basis basis);

  const llm::Request& request_;
  OutputEstimates& estimates_;
  CallPricer pricer_;
  std::vector<CallPricer> fallbacks_;
  OutputEstimates::Average& average_output_;
  llm::Tokens likely_;  ///< With the average output, up to the cap.
  llm::Tokens capped_;  ///< With the cap as the output, or the average if there is none.
  core::Money worst_case_;
  bool holds_worst_case_ = false;
  bool under_ceiling_ = false;

  engine::Usage& usage_;
  std::string unpriced_;
  engine::Permit* permit_ = nullptr;
  std::bitset<engine::max_charges> waived_;
  Stage stage_ = Stage::not_served;
  bool is_abandoned_ = false;
  llm::ResponseReader reader_;

  // Only for checking the order of calls.
  enum class Step { created, held, admitted, reading, read };
  Step step_ = Step::created;
  check::OwnerThread thread_;
};

}  // namespace penstock::upstream
