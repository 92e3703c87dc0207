#include "server/service/commands.hpp"

#include <stdexcept>
#include <string>

#include "base/text/ascii.hpp"
#include "server/responses/json.hpp"
#include "server/service/check_bans.hpp"
#include "server/service/checks.hpp"
#include "server/service/throttle.hpp"

namespace penstock::service {
namespace {

void reply_to_throttle(ServiceContext& /*context*/, resp::Writer reply, const engine::Verdict& verdict) {
  write_throttle_reply(reply, verdict);
}

void reply_to_check(ServiceContext& context, resp::Writer reply, const engine::Verdict& verdict) {
  ban_spent_keys(context, verdict);
  responses::Text decision;
  responses::write_decision(decision, verdict);
  reply.bulk(decision.view());
}

}  // namespace

void Commands::on_request(resp::Arguments arguments) {
  const std::string_view command = arguments.front();
  if (authenticated() && (command == "CL.THROTTLE" || text::equal_ignoring_case(command, "cl.throttle"))) {
    throttle(arguments);
  } else if (authenticated() && text::equal_ignoring_case(command, "penstock.check")) {
    check(arguments);
  } else {
    handshake_.handle(arguments, context_.token());
  }
}

void Commands::throttle(resp::Arguments arguments) {
  try {
    const engine::Charge charge = read_throttle(arguments, reuse_or_make(throttle_limit_));
    reply_when_decided<reply_to_throttle>(context_.acquire({&charge, 1}, {.pin = throttle_limit_}));
  } catch (const std::invalid_argument& error) {
    outbox_.reply().error(error.what());
  }
}

void Commands::check(resp::Arguments arguments) {
  try {
    if (arguments.size() != 3 && arguments.size() != 4) {
      throw std::invalid_argument("usage: PENSTOCK.CHECK <limit>[,<limit>...] <key> [<cost>]");
    }
    names_.clear();
    for (std::string_view names = arguments[1]; !names.empty();) {
      if (names_.size() == engine::max_charges)
        throw std::invalid_argument("a check names at most 64 limits");
      names_.push_back(text::take_until(names, ','));
    }
    Costs costs;
    if (arguments.size() == 4) costs.set_all(Costs::Amount::parse(arguments[3]));
    const policy::Match& match = match_for(context_, {.limits = names_, .key = arguments[2]}, costs);
    const auto charges = match.charges;
    if (const auto refusal = find_barred_key(context_, charges, {&match.client, 1})) {
      responses::Text decision;
      write_barred_members(decision << "{", *refusal);
      outbox_.reply().bulk((decision << "}").view());
      return;
    }
    reply_when_decided<reply_to_check>(
        context_.acquire(charges, {.serve_delay = false, .pin = context_.pin()}));
  } catch (const std::invalid_argument& error) {
    outbox_.reply().error(std::string{"ERR "} + error.what());
  }
}

template <Commands::WriteReply write>
void Commands::reply_when_decided(std::unique_ptr<PendingCheck> pending) {
  if (!pending->permit.pending()) {
    write(context_, outbox_.reply(), pending->permit.verdict());
    return context_.finish(std::move(pending));
  }
  const resp::Outbox::Reservation place = outbox_.reserve_reply();
  pending->then = [this, place] {
    // Filling the last place may end the connection, and this session with it.
    ServiceContext& context = context_;
    std::unique_ptr<PendingCheck> decided = std::move(pending_[place]);
    outbox_.fill(place, [&](resp::Writer reply) { write(context, reply, decided->permit.verdict()); });
    context.finish(std::move(decided));
  };
  if (place >= pending_.size()) pending_.resize(place + 1);
  pending_[place] = std::move(pending);
}

}  // namespace penstock::service
