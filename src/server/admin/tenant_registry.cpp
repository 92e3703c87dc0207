#include "server/admin/tenant_registry.hpp"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "base/calendar/dates.hpp"
#include "base/log/log.hpp"
#include "limits/engine/system_clock.hpp"
#include "server/admin/billing_days.hpp"
#include "server/admin/tenant_merge.hpp"

namespace penstock::admin {
namespace {

constexpr const char* key_use_kind = "key_use";
constexpr std::chrono::days key_use_lifetime{400};
constexpr std::size_t key_uses_per_write = 500;
/// A try fails only when another node's change comes first.
constexpr int max_tries = 20;
constexpr std::size_t max_queued_changes = 1000;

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

TenantRegistry::TenantRegistry(ledger::RecordMirror& mirror, PolicyPointer policy, OnSlowdown on_slowdown)
    : mirror_(mirror), on_slowdown_(std::move(on_slowdown)), accounts_{std::move(policy), &mirror} {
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
  return kind == Kind::team ? accounts_.configured_team(name) != nullptr
                            : accounts_.configured_tenant(name) != nullptr;
}

const std::string* TenantRegistry::problem_with(const Account& account) const {
  const auto found = accounts_.rejected().find(account);
  return found != accounts_.rejected().end() ? &found->second : nullptr;
}

std::vector<std::string> TenantRegistry::names(Kind kind, const policy::NameQuery& query) const {
  std::vector<std::string> in_force =
      kind == Kind::team ? policy().tenants.team_names(query) : policy().tenants.tenant_names(query);
  if (!query.search.empty() || !query.team.empty()) return in_force;
  return first_names_of(std::move(in_force), accounts_.dependent_names(kind, query.after, query.count),
                        query.count);
}

std::optional<std::string> TenantRegistry::last_use_of(const std::string& key_id) const {
  const ledger::Record* stored = mirror_.find(key_use_kind, key_id);
  return stored != nullptr ? stored->value : std::nullopt;
}

std::map<Account, std::string> TenantRegistry::misfits(std::span<const ledger::Record> records,
                                                       PolicyPointer unused) {
  AccountOverlay accounts{std::move(unused), nullptr};
  for (const ledger::Record& record : records) {
    for (const Kind kind : {Kind::team, Kind::tenant}) {
      if (record.value && record.kind == name_of(kind)) accounts.put({kind, record.name}, &record);
    }
  }
  return accounts.rejected();
}

void TenantRegistry::finish_reload() {
  AccountReload::Result next = reload_.value().finish();
  reload_.reset();
  unstored_uses_.merge(policy().tenants.take_key_uses());
  accounts_ = std::move(next.accounts);
  grants_.adopt(accounts_.policy());
  on_slowdown_(next.extension);
  note_billing_changes(next.earlier_billing_days, engine::system_now().wall, *this);
}

void TenantRegistry::load_records(Kind kind, std::span<const ledger::Record* const> changed) {
  thread_.verify();
  engine::ExpiryExtension extension;
  for (const ledger::Record* record : changed) {
    const Account account{kind, record->name};
    accounts_.put(account, record->value ? record : nullptr, &extension);
    if (reload_) reload_->note_change(account);
    if (const std::string* cause = problem_with(account))
      log::error("the run-time record of {} {} is left out, so it is not served: {}", name_of(kind),
                 record->name, *cause);
  }
  if (extension.tenants > core::Micros{} || extension.all > core::Micros{}) on_slowdown_(extension);
}

void TenantRegistry::restore_overtaken() {
  thread_.verify();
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

void TenantRegistry::change(const Account& account, Edit edit, Respond respond, Done done,
                            std::optional<ledger::RecordChange> also) {
  thread_.verify();
  if (change_count_ >= max_queued_changes) throw ApiError{429, "Too many changes are under way."};
  ++change_count_;
  std::deque<Change>& queue = changes_[account];
  queue.push_back({std::move(edit), std::move(respond), std::move(done), std::move(also)});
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
    const auto team = accounts_.configured_team(name);
    record.applied_to(team != nullptr ? *team : policy::Team{name}, policy());
  } else {
    const auto tenant = accounts_.configured_tenant(name);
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
  if (change.also) changes.push_back(*change.also);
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
