#include "server/admin/why.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/text/plural.hpp"
#include "server/admin/allowance_view.hpp"
#include "server/admin/block_view.hpp"
#include "server/admin/page.hpp"
#include "server/admin/refusal_view.hpp"
#include "server/telemetry/masked.hpp"

namespace penstock::admin {
namespace {

namespace cause = telemetry::cause;
using QueryKind = telemetry::RefusalQuery::Kind;

constexpr std::size_t max_blocks_shown = 20;

/// What turned requests away, to follow "Refused".
std::string reason_of(const telemetry::Refusal& row) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 13> reasons{{
      {cause::ban, "by a ban"},
      {cause::block, "by a block"},
      {cause::queue, "for lack of room in the rate of the upstream"},
      {cause::shed, "for lack of a free server at the upstream"},
      {cause::upstream_timeout, "after a time-out at the upstream"},
      {cause::upstream_error, "after a failure to reach the upstream"},
      {cause::store, "because the store failed"},
      {cause::not_ready, "because a node did not know the tenant's limits or keys"},
      {cause::busy, "because a node was at one of its own bounds"},
      {cause::unauthorized, "for a missing or wrong key or token"},
      {cause::forbidden, "because the route or the model is not allowed"},
      {cause::not_found, "because no route matched"},
      {cause::invalid, "for an invalid request"},
  }};
  if (row.cause == cause::limit)
    return fmt::format("by the limit \"{}\", under the key {}", row.name,
                       telemetry::shown_key(row.key, row.is_account));
  const auto* found = std::ranges::find(reasons, row.cause, [](const auto& each) { return each.first; });
  const std::string reason =
      found != reasons.end() ? std::string{found->second} : "with the cause " + row.cause;
  return row.name.empty() ? reason : fmt::format("{} \"{}\"", reason, row.name);
}

/// One question, from its target to its response.
class Inquiry : public std::enable_shared_from_this<Inquiry> {
 public:
  Inquiry(AllowanceSources sources, bans::List& bans, std::string target, Respond respond)
      : sources_(std::move(sources)), bans_(bans), target_(std::move(target)), respond_(std::move(respond)) {}

  void start() {
    constexpr std::string_view team_prefix = "team:";
    if (target_.starts_with(team_prefix)) {
      team_ = target_.substr(team_prefix.size());
      if (team_.empty()) throw std::invalid_argument{"Give a team's name, as in team:NAME."};
    } else if (target_.starts_with("tenant:") || target_.starts_with("ip:") || ip::Cidr::parse(target_)) {
      const bans::Target parsed = bans::Target::parse(target_);
      tenant_ = parsed.tenant;
      if (!parsed.is_tenant()) network_ = parsed.network;
    } else if (policy().tenants.find(target_) != nullptr) {
      tenant_ = target_;
    } else if (policy().tenants.find_team(target_) != nullptr) {
      team_ = target_;
    } else {
      return ask({QueryKind::request, target_}, &Inquiry::on_request);
    }
    ask_about_client();
  }

 private:
  const policy::Policy& policy() const { return *sources_.policy; }

  void ask(const telemetry::RefusalQuery& query, void (Inquiry::*next)(const Fleet::Answer&)) {
    sources_.fleet.ask(query, [self = shared_from_this(), next](const Fleet::Answer& answer) {
      respond_on_error(self->respond_, [&] { std::invoke(next, *self, answer); });
    });
  }

  static ApiError nothing_remembered(const Fleet::Answer& answer) {
    const std::string missing = answer.unanswered.empty() ? ""
                                                          : fmt::format(" These nodes did not answer: {}.",
                                                                        fmt::join(answer.unanswered, ", "));
    return {404,
            "No tenant has that name, and no refusal of such a tenant or request id is "
            "remembered. The request may have reached its upstream, or be too old; the access log has every "
            "request. Or ask about tenant:NAME, team:NAME or an address." +
                missing};
  }

  /// A tenant that only tokens name is known by its refusals.
  void on_unlisted_name(const Fleet::Answer& answer) {
    if (answer.refusals.rows.empty()) throw nothing_remembered(answer);
    tenant_ = target_;
    on_refusals(answer);
  }

  void on_request(const Fleet::Answer& answer) {
    if (answer.refusals.rows.empty()) {
      if (!policy().identity.tenant) throw nothing_remembered(answer);
      return ask({QueryKind::tenant, target_}, &Inquiry::on_unlisted_name);
    }
    request_ = *std::ranges::max_element(answer.refusals.rows, {}, &telemetry::Refusal::last);
    tenant_ = request_->tenant;
    if (request_->address) network_ = bans::Target::parse(request_->address->to_string()).network;
    ask_about_client();
  }

  void ask_about_client() {
    if (!tenant_.empty()) return ask({QueryKind::tenant, tenant_}, &Inquiry::on_refusals);
    ask(network_ ? telemetry::RefusalQuery{QueryKind::network, network_->to_string()}
                 : telemetry::RefusalQuery{QueryKind::team, team_},
        &Inquiry::on_refusals);
  }

  void require_known_client() const {
    if (!answer_.refusals.rows.empty() || !blocks_.empty() || request_ || policy().awaits_tenants) return;
    if (!tenant_.empty() && !policy().identity.tenant && policy().tenants.find(tenant_) == nullptr)
      throw ApiError{404, fmt::format("There is no tenant called \"{}\".", tenant_)};
    if (tenant_.empty() && !network_ && !policy().identity.team &&
        policy().tenants.find_team(team_) == nullptr)
      throw ApiError{404, fmt::format("There is no team called \"{}\".", team_)};
  }

  /// A tenant's requests are also refused by a block of the address that they come from.
  void find_blocks() {
    std::vector<bans::Target> targets;
    if (!tenant_.empty()) targets.push_back({.tenant = tenant_});
    if (network_) targets.push_back({.network = *network_});
    for (const telemetry::Refusal& row : answer_.refusals.rows) {
      if (row.address && !tenant_.empty() && targets.size() < max_blocks_shown)
        targets.push_back({.network = {*row.address}});
    }
    blocks_ = json_blocks_of(bans_, targets, max_blocks_shown, sources_.fleet.own().now());
  }

  policy::Allowances find_allowances() {
    policy::Subject subject{.tenant = tenant_, .team = team_};
    if (network_ && network_->bits >= (network_->network.is_v4() ? 128 : 64))
      subject.address = network_->network;
    try {
      require_known_limits(policy(), subject);
      return allowances_with_refusals(sources_.policy, subject, answer_.refusals);
    } catch (const ApiError& error) {
      notes_.emplace_back(error.what());
      return {};
    }
  }

  void on_refusals(const Fleet::Answer& answer) {
    answer_ = answer;
    find_blocks();
    require_known_client();
    if (const auto reader = sources_.reader.lock()) {
      reader->read(sources_.policy, find_allowances(), [self = shared_from_this()](const Readings& readings) {
        respond_on_error(self->respond_, [&] { self->respond_(json_response(self->describe(readings))); });
      });
    }
  }

  std::string summary() const {
    if (request_) {
      return fmt::format("Refused with {} at {} {}.", request_->status, calendar::time_text(request_->last),
                         reason_of(*request_));
    }
    if (!blocks_.empty()) {
      const json::value& block = blocks_.front();
      const json::value& until = block.at("until");
      return fmt::format("{} is {} until {}.", std::string{block.at("target").as_string()},
                         block.at("kind") == "ban" ? "banned" : "blocked",
                         until.is_null() ? "it is unblocked" : std::string{until.as_string()});
    }
    const auto& rows = answer_.refusals.rows;
    const auto row = std::ranges::find(rows, false, &telemetry::Refusal::shadow);
    if (row == rows.end() && !answer_.unanswered.empty())
      return "The nodes that answered remember no refusal in the last hour, but not all of them answered.";
    if (row == rows.end()) return "No refusal in the last hour is remembered.";
    return fmt::format("Refused {} {}, from {} to {}.", text::counted(row->count, "time"), reason_of(*row),
                       calendar::time_text(row->first), calendar::time_text(row->last));
  }

  void describe_client(json::object& body) const {
    const policy::Tenant* entry = policy().tenants.find(tenant_);
    const auto& rows = answer_.refusals.rows;
    const auto latest = std::ranges::max_element(rows, {}, &telemetry::Refusal::last);
    const telemetry::Refusal seen = latest != rows.end() && !tenant_.empty() ? *latest : telemetry::Refusal{};
    const policy::Plan* plan = tenant_.empty() ? nullptr : policy().plan_of(entry, seen.plan);
    const bool knows_plan =
        !policy().identity.plan || (entry != nullptr && entry->plan) || !seen.plan.empty();
    std::string team = policy().identity.team && team_.empty() ? seen.team : team_;
    if (entry != nullptr && !entry->team.empty()) team = entry->team;
    body["tenant"] = json_text_or_null(tenant_);
    body["plan"] = json_text_or_null(plan != nullptr && knows_plan ? plan->name : "");
    body["team"] = json_text_or_null(team);
    body["address"] = json_text_or_null(network_ ? bans::Target{*network_}.to_string() : "");
  }

  /// Where tokens name the tenants, a misspelt name would otherwise look like one with nothing wrong.
  bool is_unseen_tenant(const Readings& readings) const {
    const auto is_own_and_used = [](const Reading& each) {
      return each.allowance.key.starts_with("tenant:") && each.outcome.used != core::Cost{};
    };
    return !tenant_.empty() && policy().tenants.find(tenant_) == nullptr && !readings.store_failed &&
           answer_.refusals.rows.empty() && blocks_.empty() &&
           std::ranges::none_of(readings.known, is_own_and_used);
  }

  std::string_view kind() const {
    if (request_) return "request";
    if (network_) return "address";
    return tenant_.empty() ? "team" : "tenant";
  }

  json::object describe(const Readings& readings) const {
    json::object body = json_allowances(readings);
    body["target"] = json_text(target_);
    body["kind"] = kind();
    describe_client(body);
    body["summary"] = json_text(summary());
    body["request"] = nullptr;
    if (request_) {
      body["request"] = {{"id", json_text(target_)},
                         {"time", calendar::time_text(request_->last)},
                         {"status", request_->status},
                         {"cause", json_text(request_->cause)},
                         {"name", json_text(request_->name)},
                         {"key", json_text(telemetry::shown_key(request_->key, request_->is_account))},
                         {"node", json_text(request_->nodes.front())}};
    }
    body["refusals"] = json_refusals(answer_.refusals.rows);
    body["blocks"] = blocks_;
    // The reading itself may be the first to find that the store is away.
    json::array notes = json_store_notes(sources_.ledger.health());
    for (const json::value& note : notes_) notes.push_back(note);
    if (is_unseen_tenant(readings))
      notes.emplace_back("No tenant of this name is listed, or has anything in use. Check the spelling.");
    body["notes"] = std::move(notes);
    body["unanswered"] = json::value_from(answer_.unanswered);
    return body;
  }

  AllowanceSources sources_;
  bans::List& bans_;
  std::string target_;
  Respond respond_;

  std::string tenant_;
  std::string team_;
  std::optional<ip::Cidr> network_;
  std::optional<telemetry::Refusal> request_;
  Fleet::Answer answer_;
  json::array blocks_;
  json::array notes_;
};

}  // namespace

void serve_why(const AllowanceSources& sources, bans::List& bans, const ApiRequest& request,
               const Respond& respond) {
  request.allow_parameters({"target"});
  const std::string target = request.parameter("target").value_or("");
  if (target.empty() || target.size() > telemetry::RefusalLog::max_text_bytes)
    throw std::invalid_argument{
        "Give a target: tenant:NAME, team:NAME, an address, a network or a request id."};
  // It would be written to the store, as a question for the other nodes.
  if (sources.policy->tenants.find_by_key(policy::digest_of(target)))
    throw std::invalid_argument{"That is an API key, which is a secret. Ask about its tenant instead."};
  std::make_shared<Inquiry>(sources, bans, target, respond)->start();
}

void serve_refusals(Fleet& fleet, const ApiRequest& request, const Respond& respond) {
  request.allow_parameters({"search", "limit", "after"});
  const std::size_t start = read_numeric_cursor(options_of(request));
  const std::size_t end = start + read_page_size(options_of(request), 1000).value_or(50);
  // Each worker gives more than the page needs, since a row's rank may come only from adding them up.
  constexpr std::size_t spare = 200;
  fleet.ask(
      {.text = search_of(request), .most = end + spare}, [start, end, respond](const Fleet::Answer& answer) {
        const auto& rows = answer.refusals.rows;
        const auto at = [&](std::size_t place) {
          return rows.begin() + static_cast<std::ptrdiff_t>(std::min(place, rows.size()));
        };
        respond(json_response({{"refusals", json_refusals({at(start), at(end)})},
                               {"total", answer.refusals.total},
                               {"next", end < rows.size() ? json_text(std::to_string(end)) : json::value{}},
                               {"unanswered", json::value_from(answer.unanswered)}}));
      });
}

}  // namespace penstock::admin
