#include "server/admin/allowances.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/log/log.hpp"
#include "base/text/ascii.hpp"
#include "server/admin/allowance_view.hpp"
#include "server/bans/target.hpp"
#include "server/telemetry/masked.hpp"

namespace penstock::admin {
namespace {

using FactKind = policy::Fact::Kind;

constexpr std::size_t max_refused_keys = 20;
/// The key may exist, but cannot be found. With 404, a reset would pass for a repeat of an earlier one.
constexpr int cannot_know_status = 422;

/// Whether a key that is written as Penstock shows it has the parts that the limit counts by.
bool has_parts_of(const policy::Limit& limit, std::string_view key) {
  return std::ranges::all_of(limit.key, [&](const policy::Fact& fact) {
    std::string_view value = text::take_until(key, ',');
    return text::take_until(value, ':') == (fact.kind == FactKind::caller ? "tenant" : fact.kind_name());
  });
}

/// Whether requests can have this key. One that fails may still have been made by a check.
bool can_be_real(const policy::Policy& policy, const policy::Limit& limit, std::string_view key) {
  if (!has_parts_of(limit, key)) return false;
  if (limit.key.size() != 1) return true;
  const std::string_view value = key.substr(key.find(':') + 1);
  switch (limit.key.front().kind) {
    case FactKind::plan:
      return policy.find_plan(value) != nullptr;
    case FactKind::team:
      return policy.identity.team || policy.tenants.find_team(value) != nullptr;
    case FactKind::tenant:
    case FactKind::caller:
      return policy.identity.tenant || policy.tenants.is_empty() || policy.tenants.find(value) != nullptr;
    default:
      return true;
  }
}

/// One request to show or to reset, from its parameters to its response.
class AllowanceRequest : public std::enable_shared_from_this<AllowanceRequest> {
 public:
  AllowanceRequest(AllowanceSources sources, const ApiRequest& request, Respond respond)
      : sources_(std::move(sources)),
        respond_(std::move(respond)),
        resets_(request.method == "DELETE"),
        is_shown_(request.parameter("shown_key").has_value()),
        key_(request.parameter(is_shown_ ? "shown_key" : "key").value_or("")),
        limit_name_(request.parameter("limit").value_or("")),
        plan_(request.parameter("plan").value_or("")),
        key_id_(request.parameter("api_key").value_or("")),
        limit_(policy().find_limit(limit_name_)) {}

  void start() {
    check_parameters();
    if (is_shown_ && key_.find(telemetry::mask_mark) != std::string::npos) unmask_key();
    find_subject();
    require_known_limits(policy(), subject_);
    if (!query_) return read({});
    if (policy::allowances_of(policy(), subject_).unknown.empty() && !policy().identity.plan) return read({});
    sources_.fleet.ask(*query_, [self = shared_from_this()](const Fleet::Answer& answer) {
      respond_on_error(self->respond_, [&] { self->read(answer.refusals); });
    });
  }

 private:
  const policy::Policy& policy() const { return *sources_.policy; }
  bool counts(FactKind kind) const { return limit_ == nullptr || limit_->is_keyed_by(kind); }

  void check_parameters() const {
    if (resets_ && limit_name_.empty())
      throw std::invalid_argument{
          "Name the one limit to reset, since a plan may have limits that others share."};
    if (!limit_name_.empty() && limit_ == nullptr)
      throw std::invalid_argument{fmt::format("There is no limit called \"{}\".", limit_name_)};
    if (resets_ && limit_->rule.algorithm == core::Algorithm::balance)
      throw std::invalid_argument{
          "To reset a balance would give back all that was ever spent. Make a grant."};
    if (key_.empty() && (limit_ == nullptr || !limit_->key.empty()))
      throw std::invalid_argument{
          "Give a key: a tenant, a team, an address, or a value that the limit counts by."};
  }

  void unmask_key() {
    std::set<std::string> keys;
    const telemetry::RefusalQuery search{.text = text::to_lower(key_), .most = max_refused_keys};
    for (const telemetry::Refusal& row : sources_.fleet.own().refusals(search).rows) {
      if (telemetry::masked(row.key) == key_ && (limit_ == nullptr || row.name == limit_name_))
        keys.insert(row.key);
    }
    if (keys.size() != 1) {
      throw ApiError{
          cannot_know_status,
          fmt::format("That key is masked, and this node has lately refused {} like it. Give it whole.",
                      keys.empty() ? "none" : "several")};
    }
    key_ = *keys.begin();
  }

  /// Leaves `query_` empty if the key names no tenant, team or address.
  void find_subject() {
    using Kind = telemetry::RefusalQuery::Kind;
    subject_ = {.key_id = key_id_, .plan = plan_, .limit = limit_name_};
    std::string_view value = key_;
    const std::string_view kind = is_shown_ ? text::take_until(value, ':') : "";
    if (is_shown_ && value.find_first_of(",%") != std::string_view::npos) return;
    const auto may_be = [&](std::string_view wanted) { return !is_shown_ || kind == wanted; };
    const bool is_tenant = may_be("tenant") && policy().tenants.find(value) != nullptr;
    const bool is_team =
        policy().tenants.find_team(value) != nullptr || (is_shown_ && policy().identity.team);
    const auto address = ip::Cidr::parse(value);
    if (!is_tenant && may_be("team") && is_team && counts(FactKind::team)) {
      subject_.team = value;
      query_ = {Kind::team, std::string{value}};
    } else if (!is_tenant && may_be("ip") && address) {
      subject_.address = address->network;
      query_ = {Kind::network, bans::Target::parse(value).network.to_string()};
    } else if (is_tenant || (may_be("tenant") && may_be_unlisted_tenant())) {
      subject_.tenant = value;
      query_ = {Kind::tenant, std::string{value}};
    }
  }

  /// Tenants that a token or a proxy names need not be listed anywhere.
  bool may_be_unlisted_tenant() const {
    return (policy().identity.tenant || !plan_.empty()) && !key_.empty() &&
           (is_shown_ || counts(FactKind::tenant) || counts(FactKind::caller));
  }

  void require_api_key() const {
    const policy::Tenant* tenant = policy().tenants.find(subject_.tenant);
    if (!key_id_.empty() &&
        (tenant == nullptr || std::ranges::count(tenant->keys, key_id_, &policy::ApiKey::id) == 0))
      throw ApiError{404, "That tenant has no API key with that id."};
  }

  void read(const telemetry::Refusals& refusals) {
    require_api_key();
    if (!query_ && limit_ == nullptr) {
      throw ApiError{
          404, fmt::format("There is no tenant or team called \"{}\". For any other key, name the limit.",
                           telemetry::masked(key_))};
    }
    const bool is_global = limit_ != nullptr && limit_->key.empty();
    if (resets_ && is_global && !query_ && !key_.empty() && key_ != "global")
      throw ApiError{
          404, fmt::format("The limit \"{}\" has one allowance for all; its key is global.", limit_name_)};
    policy::Allowances found;
    if (query_ || is_global) found = allowances_with_refusals(sources_.policy, subject_, refusals);
    if (limit_ != nullptr && !is_global && (!query_ || !found.unknown.empty())) add_key_as_written(found);
    if (const auto reader = sources_.reader.lock()) {
      reader->read(sources_.policy, std::move(found), [self = shared_from_this()](const Readings& readings) {
        respond_on_error(self->respond_, [&] { self->on_read(readings); });
      });
    }
  }

  void add_key_as_written(policy::Allowances& found) {
    auto allowance =
        policy::allowance_at(sources_.policy, {.plan = plan_, .limit = limit_name_}, key_, is_shown_);
    if (!allowance) return;
    if (query_ || !can_be_real(policy(), *limit_, allowance->key)) doubtful_key_ = allowance->key;
    found.add(std::move(*allowance));
  }

  void on_read(Readings readings) {
    if (readings.store_failed) throw ApiError{503, "The store is unavailable."};
    std::erase_if(readings.known, [&](const Reading& each) {
      return each.allowance.key == doubtful_key_ && each.outcome.used == core::Cost{};
    });
    if (limit_ != nullptr && readings.known.empty()) throw no_such_allowance(readings);
    if (!resets_) return respond_(show(readings));

    policy::Allowances used;
    for (const Reading& each : readings.known) used.add(each.allowance);
    const auto on_reset = [self = shared_from_this(), readings](const Readings& after) {
      if (after.store_failed) return self->respond_(problem(503, "The store is unavailable."));
      log::info("a key's allowance under {} was reset", self->limit_name_);
      self->respond_(with_change(self->show(after), self->change_between(readings, after)));
    };
    if (const auto reader = sources_.reader.lock()) reader->reset(sources_.policy, std::move(used), on_reset);
  }

  ApiError no_such_allowance(const Readings& readings) const {
    const std::string reason = readings.unknown.empty()
                                   ? fmt::format("It counts by {}.", policy::describe_key(limit_->key))
                                   : readings.unknown.front().reason;
    return {readings.unknown.empty() ? 404 : cannot_know_status,
            fmt::format("The limit \"{}\" has no allowance that \"{}\" is known to have. {} `penstock why` "
                        "shows the keys that were refused; give one with --shown, or as shown_key.",
                        limit_name_, telemetry::masked(key_), reason)};
  }

  Response show(const Readings& readings) const {
    json::object body = json_allowances(readings);
    body["notes"] = json_store_notes(sources_.ledger.health());
    return json_response(body);
  }

  Change change_between(const Readings& before, const Readings& after) const {
    const auto used_by_key = [](const Readings& readings) {
      json::object used;
      for (const auto& [allowance, outcome] : readings.known) {
        used[text::printable(telemetry::shown_key(allowance.key, allowance.is_account))] =
            json_amount(*allowance.limit, outcome.used);
      }
      return json::serialize(json::object{{"used", std::move(used)}});
    };
    const policy::Allowance& first = before.known.front().allowance;
    return {"reset " + limit_name_,
            subject_.tenant.empty() ? telemetry::shown_key(first.key, first.is_account)
                                    : fmt::format("tenant:{}", subject_.tenant),
            used_by_key(before), used_by_key(after)};
  }

  AllowanceSources sources_;
  Respond respond_;
  bool resets_;
  bool is_shown_;
  std::string key_;
  std::string limit_name_;
  std::string plan_;
  std::string key_id_;
  const policy::Limit* limit_;  ///< Null for all of a subject's.

  policy::Subject subject_;  ///< Its views are of the strings above.
  std::optional<telemetry::RefusalQuery> query_;
  std::string doubtful_key_;  ///< Is taken for a mistake unless something has been used under it.
};

}  // namespace

void serve_allowance(const AllowanceSources& sources, const ApiRequest& request, const Respond& respond) {
  request.allow_parameters({"limit", "key", "shown_key", "plan", "api_key"});
  std::make_shared<AllowanceRequest>(sources, request, respond)->start();
}

policy::Allowances allowances_with_refusals(const std::shared_ptr<const policy::Policy>& policy,
                                            policy::Subject subject, const telemetry::Refusals& refusals) {
  const auto latest = std::ranges::max_element(refusals.rows, {}, [](const telemetry::Refusal& row) {
    return std::pair{!row.plan.empty() || !row.team.empty(), row.last};
  });
  if (latest != refusals.rows.end() && !subject.tenant.empty()) {
    const policy::Tenant* entry = policy->tenants.find(subject.tenant);
    const bool plan_is_claimed = policy->identity.plan && (entry == nullptr || !entry->plan);
    if (plan_is_claimed && subject.plan.empty() && policy->find_plan(latest->plan) != nullptr)
      subject.plan = latest->plan;
    if (policy->identity.team && subject.team.empty()) subject.team = latest->team;
  }
  policy::Allowances found = policy::allowances_of(*policy, subject);
  const std::string_view only = subject.limit;
  const std::size_t most = found.known.size() + max_refused_keys;
  for (const telemetry::Refusal& row : refusals.rows) {
    const policy::Limit* limit =
        row.cause == telemetry::cause::limit ? policy->find_limit(row.name) : nullptr;
    const bool is_whole = row.key.size() < telemetry::RefusalLog::max_text_bytes &&
                          row.key.find(telemetry::mask_mark) == std::string::npos;
    if (limit == nullptr || !is_whole || (!only.empty() && only != row.name) || found.known.size() == most)
      continue;
    // A tenant that has changed its plan or its team has left the old one's allowance behind.
    const auto is_same_limit = [&](const auto& each) { return each.limit->index == limit->index; };
    if (std::ranges::any_of(found.known, is_same_limit) && std::ranges::none_of(found.unknown, is_same_limit))
      continue;
    subject.limit = row.name;
    if (auto allowance = policy::allowance_at(policy, subject, row.key, true)) {
      allowance->is_account = row.is_account;
      found.add(std::move(*allowance));
    }
  }
  return found;
}

void require_known_limits(const policy::Policy& policy, const policy::Subject& subject) {
  if (policy.awaits_tenants) throw ApiError{503, "This node has not yet read the tenants from its store."};
  const policy::Tenant* tenant = policy.tenants.find(subject.tenant);
  const policy::Team* team =
      policy.tenants.find_team(tenant != nullptr ? std::string_view{tenant->team} : subject.team);
  if ((tenant != nullptr && tenant->has_unusable_changes) ||
      (team != nullptr && team->has_unusable_changes)) {
    throw ApiError{
        503,
        "Its plan or limits were set at run time and are not in the config, so its requests get 503. "
        "Set them again."};
  }
}

}  // namespace penstock::admin
