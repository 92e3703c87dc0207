#include "server/service/envoy_check.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/log/peer_problems.hpp"
#include "rate_limit_service.pb.h"
#include "server/service/checks.hpp"

namespace penstock::service {
namespace {

constexpr core::Cost impossible_cost{core::max_amount + 1};

void reject_unless(bool holds, const char* cause) {
  if (!holds) throw std::invalid_argument(cause);
}

core::Cost hits_of(const wire::RateLimitRequest& request,
                   const wire::RateLimitRequest::Descriptor& descriptor) {
  if (!descriptor.has_hits_addend()) return core::Cost{std::max(request.hits_addend(), 1U)};
  return core::Cost{static_cast<std::int64_t>(
      std::min<std::uint64_t>(descriptor.hits_addend().value(), impossible_cost.count()))};
}

}  // namespace

std::span<const engine::Charge> EnvoyCheck::read(const wire::RateLimitRequest& request,
                                                 ServiceContext& context) {
  reject_unless(!request.domain().empty(), "rate limit domain must not be empty");
  reject_unless(request.descriptors_size() > 0, "rate limit descriptor list must not be empty");
  reject_unless(request.descriptors_size() <= max_descriptors, "a request has at most 256 descriptors");
  policy_pin_ = context.pin();
  policy_ = &context.policy();
  descriptor_count_ = 0;
  hits_.clear();
  clients_.clear();
  overrides_.clear();
  keys_.clear();

  const auto& trees = policy_->domains->trees;
  const auto tree = trees.find(request.domain());
  if (tree == trees.end() && request.domain() != policy::own_domain) {
    log::report(log::PeerProblem::envoy_domain,
                "no file under envoy.files has the domain \"{:.100}\", so its requests are not limited",
                request.domain());
  }
  for (const Descriptor& descriptor : request.descriptors()) {
    read_entries(descriptor);
    const LimitHit hit{.descriptor = descriptor_count_++,
                       .cost = hits_of(request, descriptor),
                       .refund = descriptor.is_negative_hits(),
                       .may_be_late = descriptor.has_hits_addend() || request.hits_addend() > 1};
    if (request.domain() == policy::own_domain) {
      add_named_hits(hit, context);
    } else if (tree != trees.end() && descriptor.has_limit()) {
      add_override_hit(hit, descriptor, request.domain());
    } else if (tree != trees.end()) {
      add_tree_hit(hit, tree->second);
    }
  }
  drop_replaced();
  make_charges();
  return charges_;
}

void EnvoyCheck::read_entries(const Descriptor& descriptor) {
  reject_unless(descriptor.entries_size() <= max_entries, "a descriptor has at most 64 entries");
  entries_.clear();
  for (const auto& entry : descriptor.entries()) entries_.push_back({entry.key(), entry.value()});
}

void EnvoyCheck::add_named_hits(LimitHit hit, ServiceContext& context) {
  policy::Check check;
  names_.clear();
  std::size_t fact_count = 0;
  for (const policy::Field entry : entries_) {
    if (entry.name == "limit") {
      names_.push_back(entry.value);
    } else if (entry.name == "plan") {
      check.plan = entry.value;
    } else if (entry.name == "key") {
      check.key = entry.value;
    } else {
      entries_[fact_count++] = {entry.name == "remote_address" ? "ip" : entry.name, entry.value};
    }
  }
  check.limits = names_;
  check.facts = std::span{entries_}.first(fact_count);

  // Hits count under every unit but dollars.
  Costs costs;
  costs.set_all({.units = hit.cost, .dollars = std::min(hit.cost, core::Cost{1})});
  costs.set(engine::Unit::usd, {});
  const bool states_cost = hit.may_be_late;
  const policy::Match& match = match_for(context, check, costs);
  clients_.push_back(match.client);
  for (const engine::Charge& charge : match.charges) {
    hit.may_be_late = states_cost && charge.limit->unit != engine::Unit::requests &&
                      charge.limit->hold != engine::Hold::ceiling;
    hit.name = charge.limit->name;
    hit.cost = charge.cost;
    hit.tenant = charge.tenant;
    keys_.add_verbatim(charge.key);
    add_hit(hit, charge.limit);
  }
}

void EnvoyCheck::add_tree_hit(LimitHit hit, const policy::DescriptorTree& tree) {
  hit.rule = tree.match(entries_, keys_, scratch_);
  if (hit.rule == nullptr) {
    keys_.finish();
    return;
  }
  hit.name = hit.rule->name;
  const std::optional<engine::Limit>& limit = hit.is_quota() ? hit.rule->quota : hit.rule->limit;
  add_hit(hit, limit ? &*limit : nullptr);
}

void EnvoyCheck::add_override_hit(LimitHit hit, const Descriptor& descriptor, const std::string& domain) {
  const wire::RateLimit& limit = descriptor.limit();
  reject_unless(limit.unit() != wire::RateLimit::UNKNOWN, "a descriptor's limit needs a unit");
  for (const policy::Field& entry : entries_) {
    keys_.add_value(entry.name, entry.value, policy::suggests_secret(entry.name));
  }
  overrides_.push_back(policy_->domains->counting.limit(domain, core::Cost{limit.requests_per_unit()},
                                                        policy::time_unit_periods.at(limit.unit() - 1)));
  add_hit(hit, &overrides_.back());
}

void EnvoyCheck::add_hit(LimitHit hit, const engine::Limit* limit) {
  hit.limit = limit;
  hit.key = keys_.finish();
  hits_.push_back(hit);
}

void EnvoyCheck::drop_replaced() {
  names_.clear();
  for (const LimitHit& hit : hits_) {
    if (hit.rule != nullptr)
      names_.insert(names_.end(), hit.rule->replaces.begin(), hit.rule->replaces.end());
  }
  std::erase_if(hits_, [this](const LimitHit& hit) {
    return hit.rule != nullptr && hit.limit != nullptr &&
           std::ranges::find(names_, hit.rule->name) != names_.end();
  });
}

void EnvoyCheck::make_charges() {
  charges_.clear();
  refunds_.clear();
  for (LimitHit& hit : hits_) {
    if (hit.limit == nullptr) continue;
    const std::string_view key = keys_.view(hit.key);
    const auto same = std::ranges::find_if(charges_, [&](const engine::Charge& charge) {
      return charge.limit->id == hit.limit->id && charge.key == key;
    });
    hit.charge = static_cast<std::size_t>(same - charges_.begin());
    if (same == charges_.end()) {
      reject_unless(charges_.size() < engine::max_charges, "a request may match at most 64 limits");
      charges_.push_back({.limit = hit.limit, .key = key, .cost = {}, .tenant = hit.tenant});
      refunds_.emplace_back();
    }
    engine::Charge& charge = charges_[hit.charge];
    if (hit.limit->rule.capacity < charge.limit->rule.capacity) charge.limit = hit.limit;
    // A slot is never taken for longer than its request, so there is none to give back.
    if (hit.refund && charge.limit->rule.algorithm == core::Algorithm::concurrency) continue;
    core::Cost& sum = hit.refund ? refunds_[hit.charge] : charge.cost;
    sum = std::min(sum + hit.cost, impossible_cost);
    charge.hold = charge.hold || hit.refund;
  }
  // Envoy does not say whether it reports a cost before the request or after the response. So, as in
  // envoyproxy/ratelimit, a cost that does not fit is counted although it is refused. Only a hold can do
  // that.
  for (const LimitHit& hit : hits_) {
    if (hit.limit == nullptr || !hit.may_be_late || hit.refund) continue;
    engine::Charge& charge = charges_[hit.charge];
    if (charge.limit->overdraws || charge.cost == core::Cost{} || charge.cost == impossible_cost) continue;
    charge.hold = true;
    charge.overdraft = charge.cost;
  }
}

}  // namespace penstock::service
