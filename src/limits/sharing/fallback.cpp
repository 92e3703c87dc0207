#include "limits/sharing/fallback.hpp"

#include "limits/sharing/local_outcome.hpp"

namespace penstock::sharing {
namespace {

/// The retry time for a cost that fits the whole limit, but not one node's share of it.
constexpr Micros wait_for_the_store = std::chrono::seconds{1};

bool denies(const Charge& charge) {
  return charge.limit->on_failure == engine::OnFailure::deny && !charge.limit->shadow && charge.cost > Cost{};
}

bool is_enforced_locally(const Charge& charge) {
  return charge.limit->on_failure == engine::OnFailure::local;
}

Cost spent_by(const Charge& charge) {
  return charge.hold ? Cost{} : charge.cost;
}

/// What a hold counts for if its process dies.
Cost held_by(const Charge& charge) {
  return charge.hold ? std::min(charge.cost - charge.overdraft, charge.limit->rule.capacity) : Cost{};
}

Cost part_of(Cost whole, std::int64_t nodes) {
  return Cost{(whole.count() + nodes - 1) / nodes};
}

}  // namespace

Fallback::Fallback(engine::Store& inner, LocalShare& share, std::function<Instant()> clock,
                   FallbackHooks hooks)
    : inner_(inner),
      share_(share),
      clock_(std::move(clock)),
      hooks_(std::move(hooks)),
      interceptor_(inner,
                   [this](const auto& forwarded) {
                     if (forwarded.unavailable) decide_locally(*forwarded.outer, clock_());
                   }),
      write_back_(inner, hooks_.on_owed) {}

Completion Fallback::decide(StoreRequest& request, Instant now) {
  request.settle_state.fallback_nodes = 0;
  return interceptor_.send(interceptor_.open(request, now));
}

void Fallback::decide_locally(StoreRequest& request, Instant now) {
  if (request.intent == engine::Intent::reset || std::ranges::any_of(request.charges, denies)) return;
  const std::int64_t nodes = share_.nodes.load(std::memory_order_relaxed);
  request.unavailable = false;
  request.settle_state.fallback_nodes = nodes;
  share_of(request, nodes);
  if (hooks_.last_level) start_from_last_levels(request, nodes, now);
  share_.store.decide(local_, now);

  bool admitted = request.intent == engine::Intent::charge;
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    const Charge& charge = request.charges[i];
    Outcome& outcome = request.outcomes[i];
    if (!outcome.allowed && charge.need() > limits_[i].rule.capacity &&
        charge.need() <= charge.limit->rule.capacity) {
      outcome.retry_after = wait_for_the_store;
    }
    admitted = admitted && (outcome.allowed || charge.limit->shadow);
  }
  for (std::size_t i = 0; admitted && i < request.charges.size(); ++i) {
    const Charge& charge = request.charges[i];
    if (request.outcomes[i].allowed) write_back_.add(charge, spent_by(charge), held_by(charge), now);
  }
}

void Fallback::start_from_last_levels(const StoreRequest& request, std::int64_t nodes, Instant now) {
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    const Charge& whole = request.charges[i];
    if (!is_enforced_locally(whole) || !engine::is_durable(*whole.limit)) continue;
    const Cost level = part_of(std::min(hooks_.last_level(whole, now), whole.limit->rule.capacity), nodes);
    if (level == Cost{}) continue;
    Charge missing{.limit = &limits_[i], .key = whole.key, .cost = {}, .tenant = whole.tenant};
    Outcome outcome;
    StoreRequest catching_up;
    catching_up.charges = {&missing, 1};
    catching_up.outcomes = {&outcome, 1};
    share_.store.decide(catching_up, now);
    missing.cost = level - std::min(outcome.used, level);
    share_.store.decide(catching_up, now);
  }
}

Completion Fallback::settle(StoreRequest& request, Instant now) {
  if (!was_local(request)) return inner_.settle(request, now);
  for (std::size_t i = 0; i < request.charges.size(); ++i) {
    const Charge& charge = request.charges[i];
    if (request.outcomes[i].allowed)
      write_back_.add(charge, request.final_costs[i] - spent_by(charge), Cost{} - held_by(charge), now);
  }
  return share_.store.settle(share_of(request, request.settle_state.fallback_nodes), now);
}

StoreRequest& Fallback::share_of(const StoreRequest& request, std::int64_t nodes) {
  limits_.resize(std::max(limits_.size(), request.charges.size()));
  charges_.assign(request.charges.begin(), request.charges.end());
  final_costs_.assign(request.final_costs.begin(), request.final_costs.end());
  final_costs_.resize(charges_.size());
  for (std::size_t i = 0; i < charges_.size(); ++i) {
    Charge& charge = charges_[i];
    engine::Limit& limit = limits_[i] = *charge.limit;
    charge.limit = &limit;
    if (is_enforced_locally(charge)) {
      limit.rule.rate.amount = part_of(limit.rule.rate.amount, nodes);
      limit.rule.capacity = part_of(limit.rule.capacity, nodes);
    } else {
      charge.cost = final_costs_[i] = {};  // A cost of zero always passes.
    }
  }
  local_.intent = request.intent;
  local_.charges = charges_;
  local_.outcomes = request.outcomes;
  local_.final_costs = final_costs_;
  return local_;
}

}  // namespace penstock::sharing
