#include "server/admin/blocks_api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <utility>

#include "base/log/log.hpp"
#include "server/admin/block_view.hpp"
#include "server/admin/request_body.hpp"

namespace penstock::admin {
namespace {

constexpr std::size_t max_listed_blocks = 1000;
constexpr std::size_t max_reason_bytes = 500;
constexpr std::array block_kinds{bans::Kind::block, bans::Kind::ban};

/// Blocks before bans, and the newest first. With `only`, those that cover it or that lie within it.
Response list_blocks(bans::List& list, const std::optional<bans::Target>& only, core::Micros now) {
  std::multimap<std::pair<bool, core::Micros>, bans::Entry> first;
  std::size_t total = 0;
  for (const bans::Kind kind : block_kinds) {
    list.table(kind).each(now, [&](const bans::Entry& entry) {
      if (only && !covers(entry.target, *only) && !covers(*only, entry.target)) return;
      const std::pair rank{kind == bans::Kind::ban, -entry.since};
      if (++total > max_listed_blocks) {
        if (rank >= first.rbegin()->first) return;
        first.erase(std::prev(first.end()));
      }
      first.emplace(rank, entry);
    });
  }
  json::array listed;
  for (const auto& [rank, entry] : first)
    listed.push_back(json_block(rank.first ? bans::Kind::ban : bans::Kind::block, entry));
  return json_response({{"blocks", std::move(listed)}, {"total", total}});
}

bans::Entry read_block(const std::string& text, core::Micros now) {
  json::error_code error;
  const json::value parsed = json::parse(text, error);
  const json::object* body = parsed.if_object();
  if (body == nullptr || !text_field(*body, "target")) {
    throw std::invalid_argument{R"(The body must be like {"target": "203.0.113.7", "for": "1h"}.)"};
  }
  allow_fields(*body, {"target", "for", "reason"});
  bans::Entry entry{.target = bans::Target::parse(*text_field(*body, "target")),
                    .since = now,
                    .reason = text_field(*body, "reason").value_or("")};
  if (entry.reason.size() > max_reason_bytes)
    throw std::invalid_argument{fmt::format("A reason has at most {} bytes.", max_reason_bytes)};
  if (const auto length = text_field(*body, "for")) {
    entry.until = now + core::parse_duration(*length);
    if (entry.until - now < std::chrono::seconds{1})
      throw std::invalid_argument{
          "A block lasts a second or more. With no duration, it lasts until it is lifted."};
  }
  return entry;
}

/// Tenants that a token or a proxy names need not be listed anywhere, so then any name may be right.
void require_known_tenant(const policy::Policy& policy, const bans::Target& target) {
  if (target.is_tenant() && !policy.identity.tenant && policy.tenants.find(target.tenant) == nullptr)
    throw ApiError{404, fmt::format("There is no tenant called \"{}\".", target.tenant)};
}

template <class Next>
ledger::Reply<ledger::ChangeResult> when_block_is_stored(const Respond& respond, const Next& response) {
  return then<ledger::ChangeResult>(respond, [respond, response](const ledger::ChangeResult& result) {
    if (!result.stored) throw ApiError{503, "The store has lost data, which is being put back; try again."};
    respond(with_replicated(response(), result.replicated));
  });
}

void add_block(bans::Records& records, const policy::Policy& policy, const bans::Entry& entry,
               const Respond& respond, const DraftEntry& draft) {
  require_known_tenant(policy, entry.target);
  const auto covers_target = [&](const ip::Cidr& proxies) { return covers({proxies}, entry.target); };
  if (std::ranges::any_of(policy.trusted_proxies, covers_target)) {
    throw std::invalid_argument{
        fmt::format("{} is in trusted_proxies, so a block would not apply to it.", entry.target.to_string())};
  }
  bans::List& list = records.list();
  if (list.counts().blocks >= bans::max_blocks && !list.table(bans::Kind::block).get(entry.target))
    throw ApiError{409, "There are too many blocks. Lift some, or block networks in place of addresses."};
  const std::optional<bans::Entry> earlier = list.table(bans::Kind::block).get(entry.target);
  const json::value before =
      earlier && earlier->until > entry.since ? json_block(bans::Kind::block, *earlier) : json::value{};
  const json::object made = json_block(bans::Kind::block, entry);
  const Change change{"block", entry.target.to_string(), json::serialize(before), json::serialize(made)};
  records.block(entry, draft(change), when_block_is_stored(respond, [entry, made, change] {
                  log::info("{} is blocked: {}", entry.target.to_string(),
                            entry.reason.empty() ? "no reason was given" : entry.reason);
                  return with_change(json_response(made, 201), change);
                }));
}

void lift_block(bans::Records& records, const policy::Policy& policy, const bans::Target& target,
                core::Micros now, bool is_refilled, const Respond& respond, const DraftEntry& draft) {
  json::array lifted;
  for (const bans::Kind kind : block_kinds) {
    const std::optional<bans::Entry> entry = records.list().table(kind).get(target);
    if (!entry || entry->until <= now) continue;
    json::object shown = json_block(kind, *entry);
    if (kind == bans::Kind::ban) shown["refilled"] = is_refilled;
    lifted.push_back(std::move(shown));
  }
  if (lifted.empty()) require_known_tenant(policy, target);
  const Change change{"unblock", target.to_string(), json::serialize(lifted)};
  records.lift(target, draft(change), when_block_is_stored(respond, [&records, target, now, lifted, change] {
                 if (!lifted.empty()) log::info("{} is unblocked", target.to_string());
                 json::array remaining;
                 records.list().table(bans::Kind::block).each(now, [&](const bans::Entry& entry) {
                   if (covers(entry.target, target))
                     remaining.push_back(json_block(bans::Kind::block, entry));
                 });
                 return with_change(
                     json_response({{"lifted", lifted}, {"still_blocked_by", std::move(remaining)}}), change);
               }));
}

/// The target's allowance under the limit that has it banned. None for dollars or a balance, since lifting a
/// ban must not give away money.
policy::Allowances allowance_behind_ban(bans::List& list, const std::shared_ptr<const policy::Policy>& policy,
                                        const bans::Target& target, core::Micros now) {
  const std::optional<bans::Entry> ban = list.table(bans::Kind::ban).get(target);
  const policy::Limit* limit = ban && ban->until > now ? policy->find_limit(ban->reason) : nullptr;
  if (limit == nullptr || limit->ban.empty() || limit->unit == engine::Unit::usd ||
      limit->rule.algorithm == core::Algorithm::balance)
    return {};
  policy::Subject subject{.tenant = target.tenant, .limit = limit->name};
  if (!target.is_tenant()) subject.address = target.network.network;
  return policy::allowances_of(*policy, subject);
}

/// Refills first. In the other order, a request that came in between would earn a new ban.
void refill_and_lift(bans::Records& records, const std::shared_ptr<const policy::Policy>& policy,
                     AllowanceReader* reader, const bans::Target& target, core::Micros now,
                     const Respond& respond, const DraftEntry& draft) {
  policy::Allowances spent = allowance_behind_ban(records.list(), policy, target, now);
  if (reader == nullptr || spent.known.empty())
    return lift_block(records, *policy, target, now, false, respond, draft);
  reader->reset(policy, std::move(spent),
                [&records, policy, target, now, respond, draft](const Readings& after) {
                  respond_on_error(respond, [&] {
                    if (after.store_failed) throw ApiError{503, "The store is unavailable."};
                    lift_block(records, *policy, target, now, true, respond, draft);
                  });
                });
}

}  // namespace

bool serve_blocks(bans::Records& records, const std::shared_ptr<const policy::Policy>& policy,
                  const ApiRequest& request, core::Instant now, const Respond& respond,
                  const DraftEntry& draft, const std::weak_ptr<AllowanceReader>& reader) {
  if (request.is("POST", "/v1/blocks")) {
    request.allow_parameters({});
    add_block(records, *policy, read_block(request.body, now.wall), respond, draft);
    return true;
  }
  const bool lifts = request.is("DELETE", "/v1/blocks");
  if (!lifts && !request.is("GET", "/v1/blocks")) return false;

  request.allow_parameters({"target"});
  std::optional<bans::Target> target;
  if (const auto written = request.parameter("target")) target = bans::Target::parse(*written);
  if (lifts && !target) throw std::invalid_argument{"Name what to unblock, as in ?target=203.0.113.7"};
  // While the store is away, the list still shows what this node enforces.
  records.refresh(
      [&records, policy, reader, lifts, target, now, respond, draft](const ledger::Result<bool>& /*result*/) {
        respond_on_error(respond, [&] {
          if (lifts)
            return refill_and_lift(records, policy, reader.lock().get(), *target, now.wall, respond, draft);
          respond(list_blocks(records.list(), target, now.wall));
        });
      });
  return true;
}

}  // namespace penstock::admin
