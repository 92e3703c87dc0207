#include "policy/rules/evaluator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "policy/identity/key_ring.hpp"
#include "policy/rules/charge_list.hpp"
#include "policy/rules/request_facts.hpp"
#include "policy/rules/selection.hpp"

namespace penstock::policy {

class Evaluator::Work {
 public:
  explicit Work(const Policy& policy)
      : policy_(policy), request_(policy), check_(policy), selection_(policy), charges_(policy) {}

  const Match& evaluate(const Request& request, core::Instant now, Explanation* explanation) {
    explanation_ = explanation;
    start(request, now);
    request_.read_path();
    const Route* route = request_.status() == Status::ok ? find_route() : nullptr;
    if (request_.status() != Status::ok) return end(request_.status(), request_.problem());
    if ((route == nullptr || route->deny) && may_be_guessing()) return refuse_sign_in(now);
    if (route == nullptr) return end(Status::not_found, "No route matches this request.");

    match_.route = route;
    const Caller& caller = request_.caller();
    if (route->auth && caller.tenant.empty()) return refuse_sign_in(now);
    if (!caller.tenant.empty() && has_unknown_limits(caller)) return match_;
    if (route->deny) return end(Status::forbidden, "This request is not allowed.");
    if (route->auth && caller.plan == nullptr && !caller.by_key && policy_.identity.plan) {
      return end(Status::forbidden, "The caller's plan is not known here.");
    }

    request_.route_found();
    if (route->upstream) match_.upstream = &policy_.upstreams[*route->upstream];
    if (route->strip_segments > 0) {
      const auto rest = prefixes_.strip(request.target, route->strip_segments);
      if (!rest) return end(Status::bad_request, PathReader::refusal);
      match_.target = *rest;
    }
    if (!policy_.usage.tags.empty()) read_tags();
    return charge(route->limits,
                  route->auth ? LimitSelection::PlanLimits::apply : LimitSelection::PlanLimits::resize);
  }

  KnownCharges charges_before_body(const Request& request, core::Instant now) {
    explanation_ = nullptr;
    start(request, now);
    request_.read_path();
    const core::Micros longest_wait = select_common_limits();
    const auto is_known = [&](const Fact& fact) {
      return !fact.needs_body() || (fact.kind == Fact::Kind::model && request.model);
    };
    charges_.clear();
    for (const auto& [limit, cost] : common_) {
      const Condition* failed = nullptr;
      const bool counts_requests =
          limit->unit == engine::Unit::requests && limit->rule.algorithm != core::Algorithm::concurrency;
      if (counts_requests && std::ranges::all_of(limit->key, is_known) &&
          std::ranges::all_of(limit->conditions.when, is_known, &Condition::fact) &&
          std::ranges::all_of(limit->conditions.unless, is_known, &Condition::fact) &&
          request_.pass(limit->conditions, failed)) {
        charges_.add(*limit, cost.value_or(core::Cost{1}), request_);
      }
    }
    return request_.status() == Status::ok ? KnownCharges{charges_.finish(request_.caller()), longest_wait}
                                           : KnownCharges{};
  }

  const Match& identify(const Request& request, core::Instant now) {
    explanation_ = nullptr;
    start(request, now);
    request_.read_path();
    if (request_.status() != Status::ok) return end(request_.status(), request_.problem());
    return match_.tenant.empty() ? refuse_sign_in(now) : match_;
  }

  const Match& check(const Check& check) {
    match_ = {};
    if (check.key && check.key->empty()) return end(Status::bad_request, "The key is empty.");
    if (check.cost && *check.cost < core::Cost{})
      return end(Status::bad_request, "A cost cannot be negative.");
    if (auto problem = check_.start(check); !problem.empty()) return reject(std::move(problem));
    const bool may_be_tenant =
        !check_.caller().tenant.empty() || !policy_.plans.empty() || !policy_.tenants.is_empty();
    if (may_be_tenant && has_unknown_limits(check_.caller())) return match_;
    if (auto problem = select(check); !problem.empty()) return reject(std::move(problem));
    match_.client = check_.caller().address.value_or(ip::Address{});
    match_.tenant = check_.caller().tenant;
    match_.plan = check_.caller().plan;

    charges_.clear();
    for (const auto& item : selection_.items()) {
      const Limit& limit = *item.limit;
      const Condition* failed = nullptr;
      if (!check.key_is_shown && !check_.pass(limit.conditions, failed)) continue;
      const auto cost = check.cost.value_or(core::Cost{limit.unit == engine::Unit::usd ? 0 : 1});
      if (check.key) {
        charges_.add_with_key(limit, cost, check_, check);
      } else if (!charges_.add(limit, cost, check_)) {
        return reject(fmt::format("The limit \"{}\" counts by {}; give a key, or facts.", limit.name,
                                  describe_key(limit.key)));
      }
    }
    return finish(check_.caller());
  }

 private:
  void start(const Request& request, core::Instant now) {
    request_.start(request, now.wall);
    const Caller& caller = request_.caller();
    match_ = {.client = *caller.address,
              .untrusted_forwarding = request_.untrusted_forwarding(),
              .tenant = caller.tenant,
              .team = caller.team,
              .key_id = caller.key != nullptr ? caller.key->id : std::string_view{},
              .plan = caller.plan,
              .models = {caller.plan != nullptr ? caller.plan->models : nullptr,
                         caller.key != nullptr ? caller.key->models : nullptr},
              .by_key = caller.by_key,
              .token = caller.token,
              .target = request.target};
  }

  void read_tags() {
    if (match_.upstream == nullptr || !match_.upstream->is_provider()) return;
    policy_.usage.write_tags(request_, tags_);
    match_.tags = tags_;
  }

  const Route* find_route() {
    const Routes& routes = policy_.routes;
    candidates_.start(routes, routes.vary_by_host() ? request_.host() : "", request_.path());

    // Without a valid key, the body is not worth reading if every route that it could choose gives 401.
    const Route* needs_sign_in = nullptr;
    while (const Route* route = candidates_.next()) {
      const Condition* failed = nullptr;
      const bool passed = route->conditions.empty() || request_.pass(route->conditions, failed);
      if (request_.status() == Status::needs_body && route->auth && match_.tenant.empty()) {
        request_.do_without_body();
        needs_sign_in = route;
      } else if (request_.status() != Status::ok) {
        return nullptr;
      } else if (passed) {
        if (needs_sign_in != nullptr && !route->auth && !route->deny) request_.require_body();
        return needs_sign_in != nullptr ? needs_sign_in : route;
      } else if (explanation_ != nullptr) {
        explanation_->skipped_route(*route, failed);
      }
    }
    return needs_sign_in;
  }

  /// Whether the request has a wrong key where a right one could choose another route. A 404 or 403 would
  /// then tell the two apart without counting as a failed sign-in.
  bool may_be_guessing() {
    if (!match_.tenant.empty() || !request_.caller().offered_credential || !policy_.limits_key_guesses())
      return false;
    const auto follows_key = [](const Condition& condition) {
      return condition.fact.kind == Fact::Kind::tenant || condition.fact.kind == Fact::Kind::plan;
    };
    const Routes& routes = policy_.routes;
    candidates_.start(routes, routes.vary_by_host() ? request_.host() : "", request_.path());
    while (const Route* route = candidates_.next()) {
      if (std::ranges::any_of(route->conditions.when, follows_key) ||
          std::ranges::any_of(route->conditions.unless, follows_key)) {
        return true;
      }
    }
    return false;
  }

  /// Puts in `common_` the limits of every route that the body could choose, each at its least cost, and
  /// returns the longest wait of those routes.
  core::Micros select_common_limits() {
    const Routes& routes = policy_.routes;
    candidates_.start(routes, routes.vary_by_host() ? request_.host() : "", request_.path());
    common_.clear();
    std::optional<core::Micros> longest_wait;
    while (const Route* route = candidates_.next()) {
      const Condition* failed = nullptr;
      const bool passed = request_.pass(route->conditions, failed);
      const bool depends_on_body = request_.status() == Status::needs_body;
      request_.do_without_body();
      if (!passed && !depends_on_body) continue;
      if (!route->deny) {
        // A wrong key must reach the count of failed sign-ins, so no earlier refusal may stop it.
        if (route->auth && match_.tenant.empty()) {
          common_.clear();
          break;
        }
        select(route->limits,
               route->auth ? LimitSelection::PlanLimits::apply : LimitSelection::PlanLimits::resize);
        if (!longest_wait) common_.assign(selection_.items().begin(), selection_.items().end());
        keep_only_selected();
        longest_wait = std::max(longest_wait.value_or(core::Micros{}), route->wait);
      }
      if (!depends_on_body) break;
    }
    return longest_wait.value_or(core::Micros{});
  }

  void keep_only_selected() {
    const auto selected = selection_.items();
    for (LimitSelection::Item& item : common_) {
      const auto same = std::ranges::find(selected, item.limit, &LimitSelection::Item::limit);
      if (same == selected.end()) {
        item.limit = nullptr;
      } else {
        item.cost = std::min(item.cost.value_or(core::Cost{1}), same->cost.value_or(core::Cost{1}));
      }
    }
    std::erase_if(common_, [](const LimitSelection::Item& item) { return item.limit == nullptr; });
  }

  /// If so, it ends the match.
  bool has_unknown_limits(const Caller& caller) {
    if (policy_.awaits_tenants) {
      end(Status::unavailable, "This node has not yet read the tenants from its store.");
    } else if (caller.tenant_entry != nullptr && caller.tenant_entry->has_unusable_changes) {
      end(Status::unavailable,
          "This tenant's plan or limits are not in the config; an operator must set them again.");
    } else if (caller.team_entry != nullptr && caller.team_entry->has_unusable_changes) {
      end(Status::unavailable, "This team's limits are not in the config; an operator must set them again.");
    }
    return match_.status == Status::unavailable;
  }

  const Match& refuse_sign_in(core::Instant now) {
    using identity::TokenError;
    const Caller& caller = request_.caller();
    if (has_unknown_limits(caller)) return match_;
    if (caller.token_error == TokenError::no_keys || caller.token_error == TokenError::unknown_key) {
      match_.keys_pending = policy_.identity.jwt->keys->ask_for_keys(now.steady);
    }
    if (caller.token_error == TokenError::no_keys)
      return end(Status::unavailable, describe(caller.token_error));

    if (charge(policy_.identity.failed_sign_ins, LimitSelection::PlanLimits::resize).status != Status::ok)
      return match_;
    if (caller.token_error != TokenError::none)
      return end(Status::unauthorized, describe(caller.token_error));
    if (caller.key_has_expired) return end(Status::unauthorized, "The API key has expired.");
    if (caller.claims != nullptr) return end(Status::unauthorized, "The token names no tenant.");
    return end(Status::unauthorized, caller.offered_credential ? "The API key or token is not valid."
                                                               : "This request needs an API key or a token.");
  }

  void select(std::span<const RouteLimit> limits, LimitSelection::PlanLimits plan_limits) {
    selection_.clear();
    for (const RouteLimit& use : limits) selection_.add(use);
    selection_.add_level_limits(request_.caller().levels(), plan_limits);
  }

  const Match& charge(std::span<const RouteLimit> limits, LimitSelection::PlanLimits plan_limits) {
    select(limits, plan_limits);
    charges_.clear();
    for (const auto& [limit, cost] : selection_.items()) {
      const Condition* failed = nullptr;
      if (limit->conditions.empty() || request_.pass(limit->conditions, failed)) {
        charges_.add(*limit, cost.value_or(core::Cost{limit->unit == engine::Unit::requests ? 1 : 0}),
                     request_);
      } else if (explanation_ != nullptr) {
        explanation_->skipped_limit(*limit, failed);
      }
    }
    if (request_.status() != Status::ok) return end(request_.status(), request_.problem());
    return finish(request_.caller());
  }

  const Match& finish(const Caller& caller) {
    match_.charges = charges_.finish(caller);
    if (policy_.awaits_tenants.load(std::memory_order_relaxed) &&
        std::ranges::any_of(match_.charges, is_under_balance)) {
      match_.charges = {};
      return end(Status::unavailable, "This node has not yet read the grants from its store.");
    }
    return match_;
  }

  static bool is_under_balance(const engine::Charge& charge) {
    return charge.limit->rule.algorithm == core::Algorithm::balance;
  }

  /// Says what is wrong, or nothing.
  std::string select(const Check& check) {
    selection_.clear();
    for (const std::string_view name : check.limits) {
      const Limit* limit = policy_.find_limit(name);
      if (limit == nullptr) return fmt::format("There is no limit called \"{}\".", name);
      selection_.add({limit->index});
    }
    const Caller& caller = check_.caller();
    if (check.limits.empty() && caller.plan == nullptr && caller.tenant_entry == nullptr) {
      return "Name the limits to check, or a plan.";
    }
    const bool whole_plan = check.limits.empty() || !check.plan.empty();
    selection_.add_level_limits(
        caller.levels(), whole_plan ? LimitSelection::PlanLimits::apply : LimitSelection::PlanLimits::resize);
    if (const Team* team = check_.team_in_key()) selection_.resize_shared_limits(*team);
    const auto conflict = selection_.conflict();
    return conflict.empty() ? std::string{}
                            : fmt::format("These limits cannot be checked at once: {}.", conflict);
  }

  const Match& reject(std::string problem) {
    problem_ = std::move(problem);
    return end(Status::bad_request, problem_);
  }

  const Match& end(Status status, std::string_view problem) {
    match_.status = status;
    if (status != Status::needs_body) match_.problem = problem;
    return match_;
  }

  const Policy& policy_;
  RequestFacts request_;
  CheckFacts check_;
  Routes::Candidates candidates_;
  PathReader prefixes_;
  LimitSelection selection_;
  std::vector<LimitSelection::Item> common_;
  ChargeList charges_;
  Explanation* explanation_ = nullptr;
  std::string problem_;
  std::string tags_;
  Match match_;
};

void waive_uncounted(engine::Permit& permit, int status) {
  const auto charges = permit.verdict().charges;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    if (!limit_of(charges[i]).counts(status)) permit.waive(i);
  }
}

Evaluator::Evaluator(std::shared_ptr<const Policy> policy)
    : policy_(std::move(policy)), work_(std::make_unique<Work>(*policy_)) {}

Evaluator::~Evaluator() = default;

const Match& Evaluator::evaluate(const Request& request, core::Instant now, Explanation* explanation) {
  return work_->evaluate(request, now, explanation);
}

KnownCharges Evaluator::charges_before_body(Request request, core::Instant now) {
  request.body.reset();
  return work_->charges_before_body(request, now);
}

const Match& Evaluator::identify(const Request& request, core::Instant now) {
  return work_->identify(request, now);
}

const Match& Evaluator::check(const Check& check) {
  return work_->check(check);
}

}  // namespace penstock::policy
