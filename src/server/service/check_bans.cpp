#include "server/service/check_bans.hpp"

#include <algorithm>

#include "limits/core/spelling.hpp"

namespace penstock::service {
namespace {

bool holds_trusted_proxy(const policy::Policy& policy, const bans::Target& target) {
  return !target.is_tenant() && std::ranges::any_of(policy.trusted_proxies, [&](const ip::Cidr& proxies) {
    return proxies.contains(target.network.network) || target.network.contains(proxies.network);
  });
}

}  // namespace

std::optional<bans::Refusal> find_barred_key(ServiceContext& context, std::span<const engine::Charge> charges,
                                             std::span<const ip::Address> clients) {
  bans::List& list = context.bans();
  if (!list.has_addresses() && !list.has_tenants()) return std::nullopt;
  const core::Micros now = context.now().wall;
  for (const engine::Charge& charge : charges) {
    auto target = charge.limit->shadow ? std::nullopt : bans::Target::of_key(charge.key);
    if (!target) continue;
    const auto client = std::ranges::find_if(
        clients, [&](const ip::Address& each) { return target->network.contains(each); });
    if (client != clients.end()) target->network = {*client};
    if (holds_trusted_proxy(context.policy(), *target)) continue;
    const auto refusal =
        target->is_tenant() ? list.find(target->tenant, now) : list.find(target->network.network, now);
    if (!refusal) continue;
    list.count(*refusal);
    return refusal;
  }
  return std::nullopt;
}

void ban_spent_keys(ServiceContext& context, const engine::Verdict& verdict) {
  if (verdict.allowed || !bans::earns_ban(verdict)) return;
  const bool names_proxy = std::ranges::any_of(verdict.charges, [&](const engine::Charge& charge) {
    const auto target = bans::Target::of_key(charge.key);
    return target && holds_trusted_proxy(context.policy(), *target);
  });
  context.bans().ban_keys(verdict, !names_proxy, context.now().wall);
}

void write_barred_members(responses::Text& out, const bans::Refusal& refusal) {
  const std::string wait =
      refusal.kind == bans::Kind::ban ? core::format_seconds(refusal.retry_after) : "null";
  out << R"("allowed":false,")" << refusal.code() << R"(":true,"limit":null,"remaining":null,"retry_after":)"
      << wait << R"(,"reset_after":null,"delay":0,"limits":[])";
}

}  // namespace penstock::service
