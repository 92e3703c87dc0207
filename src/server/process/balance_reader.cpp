#include "server/process/balance_reader.hpp"

#include <chrono>
#include <vector>

namespace penstock::process {
namespace {

constexpr std::chrono::minutes pause_between_rounds{1};

}  // namespace

void BalanceReader::read_some() {
  const core::Micros now = engine_.now().steady;
  const admin::GrantRegistry::ByHolder& holders = grants_.by_holder();
  if (is_reading_ || now < next_round_ || holders.empty()) return;

  std::vector<engine::Charge> charges;
  auto next = holders.upper_bound(read_to_);
  for (; next != holders.end() && charges.size() < engine::max_charges; ++next) {
    const admin::Grant& grant = **next->second.begin();
    const policy::Limit* limit = grants_.policy()->find_limit(grant.limit);
    asked_to_ = next->first;
    if (limit != nullptr && limit->id == grant.allowance && limit->rule.algorithm == core::Algorithm::balance)
      charges.push_back({.limit = limit, .key = grant.key, .tenant = true});
  }
  if (charges.empty()) {
    read_to_ = {};
    next_round_ = now + pause_between_rounds;
    return;
  }
  is_reading_ = true;
  permit_ = engine_.acquire(charges, {.intent = engine::Intent::peek, .pin = grants_.policy()}, *this);
  if (!permit_.pending()) on_decided();
}

void BalanceReader::on_decided() {
  is_reading_ = false;
  if (!permit_.verdict().unavailable) read_to_ = asked_to_;
}

}  // namespace penstock::process
