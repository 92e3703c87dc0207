// The part of `Admission` that applies bans and blocks, and decides who is spared.

#include "server/admission/admission.hpp"
#include "server/admission/client_address.hpp"

namespace penstock::admission {

bool Admission::address_is_barred() {
  const ClientAddress client{*evaluator_->policy(), request_};
  const auto refusal = client.is_proxy ? std::nullopt : bans_.find(client.address, arrived_.wall);
  if (!refusal) return false;
  if (refusal->kind == bans::Kind::ban &&
      (looks_like_balancer(request_, client.address) || has_valid_token())) {
    bans_.spare(client.address, arrived_.wall);
    return false;
  }
  unrouted_sender_ = Sender{client.address};
  set_rejection(*refusal);
  return true;
}

bool Admission::tenant_is_barred() {
  const policy::Match& client = evaluator_->identify(request_, arrived_);
  const auto refusal = client.tenant.empty() ? std::nullopt : bans_.find(client.tenant, arrived_.wall);
  if (!refusal) return false;
  unrouted_sender_ = Sender{client.client, std::string{client.tenant}};
  set_rejection(*refusal);
  return true;
}

// An API key does not count. If a right one passed, a banned address could guess keys with no limit at all.
bool Admission::has_valid_token() {
  const policy::Identity& identity = evaluator_->policy()->identity;
  if (!identity.tenant || identity.tenant->kind != policy::Fact::Kind::claim) return false;
  const policy::Match& client = evaluator_->identify(request_, arrived_);
  return !client.tenant.empty() && !client.by_key;
}

Action Admission::refuse_or_ban() {
  if (!bans::earns_ban(permit_.verdict())) return enter(Stage::decided, Action::refuse);
  const ClientAddress client{*evaluator_->policy(), request_};
  const bool bans_address = !client.is_proxy && !looks_like_balancer(request_, client.address);
  const auto ban = bans_.ban_keys(permit_.verdict(), bans_address, engine_.now().wall);
  if (!ban || (!ban->of_tenant && has_valid_token())) return enter(Stage::decided, Action::refuse);
  permit_ = {};
  set_rejection(*ban);
  return enter(Stage::decided, Action::reject);
}

void Admission::set_rejection(const bans::Refusal& refusal) {
  bans_.count(refusal);
  rejection_ = Rejection{refusal.status(), refusal.detail(), refusal.code(), refusal.retry_after,
                         cause_of(refusal.kind)};
}

}  // namespace penstock::admission
