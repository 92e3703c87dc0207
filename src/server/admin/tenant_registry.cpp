#include "server/admin/tenant_registry.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/calendar/dates.hpp"
#include "base/log/log.hpp"
#include "limits/engine/system_clock.hpp"
#include "policy/rules/slower_accounts.hpp"
#include "server/admin/billing_days.hpp"
#include "server/admin/tenant_merge.hpp"

namespace penstock::admin {
namespace {

using AccountKind = TenantRegistry::Kind;

constexpr const char* key_use_kind = "key_use";
constexpr std::chrono::days key_use_lifetime{400};
constexpr std::size_t key_uses_per_write = 500;
/// A try fails only when another node's change comes first.
constexpr int max_tries = 20;
constexpr std::size_t max_queued_changes = 1000;

/// The config's entry, which is the one in force unless a record has been laid over it.
template <class Entry>
const Entry* configured_entry(const std::map<std::string, std::unique_ptr<Entry>>& saved,
                              const std::string& name, const Entry* in_force) {
  const auto found = saved.find(name);
  return found != saved.end() ? found->second.get() : in_force;
}

/// The entry that should be in force, if any. A record that cannot be used is left out, and `problem` says
/// why.
template <class Entry>
std::optional<Entry> merged_entry(std::map<std::string, std::unique_ptr<Entry>>& saved,
                                  const std::string& name, const Entry* in_force,
                                  const ledger::Record* stored, const policy::Policy& policy,
                                  std::string& problem) {
  const auto [place, is_first] = saved.try_emplace(name);
  if (is_first && in_force != nullptr) place->second = std::make_unique<Entry>(*in_force);
  auto configured = place->second ? std::optional{*place->second} : std::nullopt;
  if (stored == nullptr) {
    saved.erase(place);
    return configured;
  }
  try {
    const TenantRecord record = TenantRecord::read(*stored->value);
    if (configured || record.made_here) return record.applied_to(configured.value_or(Entry{name}), policy);
  } catch (const std::invalid_argument& error) {
    problem = error.what();
    if (!configured) configured = Entry{name};
    configured->has_unusable_changes = true;
  }
  return configured;
}

template <class Entry>
void add_names_after(const std::map<std::string, Entry>& entries, const std::string& after, std::size_t count,
                     std::set<std::string>& names) {
  for (auto next = entries.upper_bound(after); next != entries.end() && count > 0; ++next, --count)
    names.insert(next->first);
}

/// Whether a tenant made at run time can go into the next policy as it is, which spares a reload from reading
/// its record again and from holding it twice.
bool means_the_same(const std::string& name, const policy::Policy& now, const policy::Policy& next) {
  const policy::Tenant* tenant = now.tenants.find(name);
  if (tenant == nullptr || tenant->has_unusable_changes || next.tenants.find(name) != nullptr) return false;
  const auto has_no_limits = [](const auto& owner) { return owner.limits.empty(); };
  const std::optional<std::size_t> plan = tenant->plan;
  return has_no_limits(*tenant) && std::ranges::all_of(tenant->keys, has_no_limits) &&
         (!plan || (*plan < next.plans.size() && next.plans[*plan].name == now.plans[*plan].name));
}

std::vector<ledger::RecordChange> revocations_between(const std::optional<TenantRecord>& before,
                                                      const std::optional<TenantRecord>& after,
                                                      const std::string& tenant) {
  std::vector<ledger::RecordChange> revocations;
  if (!before) return revocations;
  for (const KeyRecord& key : before->keys) {
    if (!after || std::ranges::find(after->keys, key.sha256, &KeyRecord::sha256) == after->keys.end())
      revocations.push_back({.kind = revoked_key_kind, .name = key.id(), .value = tenant});
  }
  return revocations;
}

}  // namespace

const char* name_of(TenantRegistry::Kind kind) {
  return kind == AccountKind::team ? "team" : "tenant";
}

TenantRegistry::TenantRegistry(ledger::RecordMirror& mirror, PolicyPointer policy, OnSlowdown on_slowdown)
    : mirror_(mirror), on_slowdown_(std::move(on_slowdown)), merged_{std::move(policy), &mirror} {
  mirror.follow(revoked_key_kind, [this](std::span<const ledger::Record* const> changed) {
    std::set<const ledger::Record*> tenants;
    for (const ledger::Record* revoked : changed)
      tenants.insert(mirror_.find(name_of(Kind::tenant), revoked->value.value_or("")));
    tenants.erase(nullptr);
    load_records(Kind::tenant, std::vector<const ledger::Record*>{tenants.begin(), tenants.end()});
  });
  for (const Kind kind : {Kind::team, Kind::tenant}) {
    mirror.follow(name_of(kind), [this, kind](auto changed) { load_records(kind, changed); });
    mirror.keep_overtaken(name_of(kind));
  }
}

std::optional<TenantRecord> TenantRegistry::find(const Account& account) const {
  const ledger::Record* stored = mirror_.find(name_of(account.first), account.second);
  if (stored == nullptr) return std::nullopt;
  try {
    TenantRecord record = TenantRecord::read(*stored->value);
    std::erase_if(record.keys,
                  [&](const KeyRecord& key) { return mirror_.find(revoked_key_kind, key.id()) != nullptr; });
    return record;
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

bool TenantRegistry::has_record(const Account& account) const {
  return mirror_.find(name_of(account.first), account.second) != nullptr;
}

bool TenantRegistry::is_configured(const Account& account) const {
  const auto& [kind, name] = account;
  return kind == Kind::team
             ? configured_entry(merged_.configured_teams, name, policy().tenants.find_team(name)) != nullptr
             : configured_entry(merged_.configured_tenants, name, policy().tenants.find(name)) != nullptr;
}

const std::string* TenantRegistry::problem_with(const Account& account) const {
  const auto found = merged_.rejected.find(account);
  return found != merged_.rejected.end() ? &found->second : nullptr;
}

std::vector<std::string> TenantRegistry::names(Kind kind, const policy::NameQuery& query) const {
  std::vector<std::string> in_force =
      kind == Kind::team ? policy().tenants.team_names(query) : policy().tenants.tenant_names(query);
  if (!query.search.empty() || !query.team.empty()) return in_force;
  std::set<std::string> found{in_force.begin(), in_force.end()};
  kind == Kind::team ? add_names_after(merged_.configured_teams, query.after, query.count, found)
                     : add_names_after(merged_.configured_tenants, query.after, query.count, found);
  std::vector<std::string> first{found.begin(), found.end()};
  if (first.size() > query.count) first.resize(query.count);
  return first;
}

std::optional<std::string> TenantRegistry::last_use_of(const std::string& key_id) const {
  const ledger::Record* stored = mirror_.find(key_use_kind, key_id);
  return stored != nullptr ? stored->value : std::nullopt;
}

void TenantRegistry::merge(const Account& account, const ledger::Record* stored, Merged& merged,
                           engine::ExpiryExtension& extension) {
  const auto& [kind, name] = account;
  const policy::Policy& rules = *merged.policy;
  std::string cause;
  if (kind == Kind::team) {
    const policy::Team* before = rules.tenants.find_team(name);
    auto team = merged_entry(merged.configured_teams, name, before, stored, rules, cause);
    policy::note_team_change(rules, before, team ? &*team : nullptr, extension);
    team ? rules.tenants.put_team(std::move(*team)) : rules.tenants.remove_team(name);
  } else {
    const policy::Tenant* before = rules.tenants.find(name);
    auto tenant = merged_entry(merged.configured_tenants, name, before, stored, rules, cause);
    if (tenant && merged.revocations != nullptr) {
      std::erase_if(tenant->keys, [&](const policy::ApiKey& key) {
        return key.reports_use && merged.revocations->find(revoked_key_kind, key.id) != nullptr;
      });
    }
    if (tenant) policy::note_tenant_change(rules, before, *tenant, extension);
    tenant ? rules.tenants.put(std::move(*tenant)) : rules.tenants.remove(name);
  }
  merged.rejected.erase(account);
  if (!cause.empty()) merged.rejected.emplace(account, std::move(cause));
}

TenantRegistry::Merged TenantRegistry::merge_into(PolicyPointer next) const {
  Merged merged{std::move(next), &mirror_};
  grants_.merge_into(*merged.policy);
  engine::ExpiryExtension unused;  // A reload compares the two policies whole.
  for (const auto& [name, entry] : merged_.configured_teams)
    merge({Kind::team, name}, mirror_.find(name_of(Kind::team), name), merged, unused);
  for (const auto& [name, entry] : merged_.configured_tenants) {
    if (!entry && means_the_same(name, policy(), *merged.policy)) {
      merged.policy->tenants.share(policy().tenants, name);
      merged.configured_tenants.emplace_hint(merged.configured_tenants.end(), name, nullptr);
    } else {
      merge({Kind::tenant, name}, mirror_.find(name_of(Kind::tenant), name), merged, unused);
    }
  }
  for (const auto& [account, cause] : merged.rejected) {
    if (merged_.rejected.contains(account)) continue;
    throw std::invalid_argument{
        fmt::format("{} {} was changed at run time and does not fit this config; change it first: {}",
                    name_of(account.first), account.second, cause)};
  }
  return merged;
}

std::map<TenantRegistry::Account, std::string> TenantRegistry::misfits(
    std::span<const ledger::Record> records, PolicyPointer unused) {
  Merged merged{std::move(unused)};
  engine::ExpiryExtension extension;
  for (const ledger::Record& record : records) {
    for (const Kind kind : {Kind::team, Kind::tenant}) {
      if (record.value && record.kind == name_of(kind))
        merge({kind, record.name}, &record, merged, extension);
    }
  }
  return std::move(merged.rejected);
}

void TenantRegistry::adopt(Merged merged) {
  unstored_uses_.merge(policy().tenants.take_key_uses());
  const PolicyPointer before = merged_.policy;
  merged_ = std::move(merged);
  grants_.adopt(merged_.policy);
  note_billing_changes(*before, engine::system_now().wall, *this);
}

void TenantRegistry::load_records(Kind kind, std::span<const ledger::Record* const> changed) {
  thread_.verify();
  engine::ExpiryExtension extension;
  for (const ledger::Record* record : changed) {
    const Account account{kind, record->name};
    merge(account, record->value ? record : nullptr, merged_, extension);
    if (const std::string* cause = problem_with(account))
      log::error("the run-time record of {} {} is left out, so it is not served: {}", name_of(kind),
                 record->name, *cause);
  }
  if (extension.tenants > core::Micros{} || extension.all > core::Micros{}) on_slowdown_(extension);
}

void TenantRegistry::restore_overtaken() {
  for (ledger::Record& lost : mirror_.take_overtaken()) overtaken_.push_back(std::move(lost));
  for (const ledger::Record& lost : std::exchange(overtaken_, {})) {
    const std::optional<ledger::RecordChange> restoring = change_that_restores(lost, mirror_);
    if (!restoring) continue;
    mirror_.change({*restoring}, ledger::Durability::stored,
                   [this, lost](const ledger::Result<ledger::ChangeResult>& result) {
                     if (!result.value.stored) overtaken_.push_back(lost);
                   });
  }
}

void TenantRegistry::store_key_uses() {
  thread_.verify();
  restore_overtaken();
  for (const auto& [id, wall] : policy().tenants.take_key_uses()) unstored_uses_[id] = wall;
  if (storing_uses_ || unstored_uses_.empty()) return;
  const auto batch = std::make_shared<std::map<std::string, core::Micros>>();
  std::vector<ledger::RecordChange> changes;
  while (!unstored_uses_.empty() && changes.size() < key_uses_per_write) {
    const auto& [id, wall] = *batch->insert(unstored_uses_.extract(unstored_uses_.begin())).position;
    changes.push_back({.kind = key_use_kind,
                       .name = id,
                       .value = calendar::time_text(wall),
                       .expires = wall + key_use_lifetime});
  }
  storing_uses_ = true;
  mirror_.change(std::move(changes), ledger::Durability::stored,
                 [this, batch](const ledger::Result<ledger::ChangeResult>& result) {
                   storing_uses_ = false;
                   if (!result.error.empty() || !result.value.stored) unstored_uses_.merge(*batch);
                 });
}

void TenantRegistry::change(const Account& account, Edit edit, Respond respond, Done done) {
  thread_.verify();
  if (change_count_ >= max_queued_changes) throw ApiError{429, "Too many changes are under way."};
  ++change_count_;
  std::deque<Change>& queue = changes_[account];
  queue.push_back({std::move(edit), std::move(respond), std::move(done)});
  if (queue.size() == 1) try_first_change(account);
}

void TenantRegistry::try_first_change(const Account& account) {
  const Respond fail = [this, account](const Response& response) {
    changes_.at(account).front().respond(response);
    go_to_next_change(account);
  };
  refresh(then<bool>(fail, [this, account, fail](bool /*refreshed*/) { store_first_change(account, fail); }));
}

void TenantRegistry::check_record(const Account& account, const TenantRecord& record) const {
  const auto& [kind, name] = account;
  if (kind == Kind::team) {
    const auto* team = configured_entry(merged_.configured_teams, name, policy().tenants.find_team(name));
    record.applied_to(team != nullptr ? *team : policy::Team{name}, policy());
  } else {
    const auto* tenant = configured_entry(merged_.configured_tenants, name, policy().tenants.find(name));
    record.applied_to(tenant != nullptr ? *tenant : policy::Tenant{name}, policy());
  }
}

void TenantRegistry::store_first_change(const Account& account, const Respond& fail) {
  Change& change = changes_.at(account).front();
  if (++change.tries > max_tries) throw ApiError{503, "Other nodes keep changing this; try again."};
  const std::optional<TenantRecord> current = find(account);
  std::optional<TenantRecord> record = current;
  change.edit(record);
  // A key can be revoked even from an invalid record. Otherwise fixing the record would revive the key.
  const bool revokes = record && current && record->keys.size() < current->keys.size() &&
                       record->made_here == current->made_here;
  if (record && !revokes) check_record(account, *record);

  const auto on_stored = [this, account](const ledger::ChangeResult& result) {
    if (!result.stored) return try_first_change(account);
    const Change& made = changes_.at(account).front();
    respond_on_error(made.respond, [&] { made.done(result.replicated); });
    go_to_next_change(account);
  };
  const char* kind = name_of(account.first);
  std::vector<ledger::RecordChange> changes = revocations_between(current, record, account.second);
  const core::Micros now = std::max(engine::system_now().wall, core::Micros{mirror_.last_position() + 1});
  std::optional<std::string> text;
  if (record) text = with_change_times(record->write(), mirror_.find(kind, account.second), now);
  changes.push_back({.kind = kind,
                     .name = account.second,
                     .value = std::move(text),
                     .based_on = mirror_.version_of(kind, account.second)});
  mirror_.change(std::move(changes), ledger::Durability::replicated,
                 then<ledger::ChangeResult>(fail, on_stored));
}

void TenantRegistry::go_to_next_change(const Account& account) {
  const auto queue = changes_.find(account);
  if (!check::invariant(queue != changes_.end(), "a tenant change ends once")) return;
  --change_count_;
  queue->second.pop_front();
  if (!queue->second.empty()) return try_first_change(account);
  changes_.erase(queue);
}

}  // namespace penstock::admin
