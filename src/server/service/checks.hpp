#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/http/exchange.hpp"
#include "server/service/check_reader.hpp"
#include "server/service/context.hpp"
#include "server/service/holds.hpp"

namespace penstock::service {

/// A check that is sound, but cannot be decided now.
struct CheckUnavailable : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// The match of a check, with its costs, valid until the evaluator's next call. Throws std::invalid_argument.
const policy::Match& match_for(ServiceContext& context, const policy::Check& check, const Costs& costs);

/// Serves `/v1/check`, `/v1/settle` and `/v1/release`. Each throws std::invalid_argument for an invalid
/// body, before it has charged anything or responded.
class Checks {
 public:
  Checks(ServiceContext& context, Holds& holds) : context_(context), holds_(holds) {}

  void check(http::Exchange& exchange, std::string_view body);
  void settle(http::Exchange& exchange, std::string_view body);
  void release(http::Exchange& exchange, std::string_view body);

 private:
  void respond_with_hold(http::Exchange& exchange, std::unique_ptr<PendingCheck>& pending,
                         core::Micros lifetime);
  void respond_once_kept(http::Exchange& exchange, engine::Permit& permit,
                         const std::optional<std::string>& id);
  void respond(http::Exchange& exchange, const engine::Verdict& verdict, std::string_view hold = {});
  void end_hold(http::Exchange& exchange, const SettlementBody& settlement);

  ServiceContext& context_;
  Holds& holds_;
  CheckReader reader_;
  http::Headers headers_;
};

}  // namespace penstock::service
