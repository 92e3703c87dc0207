#include "policy/rules/tenants.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "base/text/ascii.hpp"

namespace penstock::policy {
namespace {

constexpr core::Micros key_use_interval = std::chrono::hours{1};
/// Less of a key or of its id would match the keys of too many tenants to be of use.
constexpr std::size_t shortest_key_search = 4;
constexpr std::size_t most_keys_matched = 1000;

std::uint64_t index_hash(std::string_view name) {
  return NameHash{}(name);
}

std::uint64_t index_hash(const SecretDigest& digest) {
  std::uint64_t hash = 0;
  std::memcpy(&hash, digest.data(), sizeof hash);
  return hash;
}

auto has_name(std::string_view name) {
  return [name](const auto& entry) { return entry.name == name; };
}

auto has_digest(const SecretDigest& digest) {
  return [&digest](const ApiKey& key) { return key.digest == digest; };
}

}  // namespace

Tenants::Reader::Reader(const Tenants& tenants)
    : tenants_(tenants),
      by_name_(tenants.tenant_index_),
      teams_(tenants.team_index_),
      keys_(tenants.key_index_) {}

const Tenant* Tenants::Reader::find(std::string_view name) {
  return by_name_.find(index_hash(name), has_name(name));
}

const Team* Tenants::Reader::find_team(std::string_view name) {
  return name.empty() ? nullptr : teams_.find(index_hash(name), has_name(name));
}

const ApiKey* Tenants::Reader::find_key(const SecretDigest& digest) {
  return keys_.find(index_hash(digest), has_digest(digest));
}

void Tenants::Reader::note_use(const ApiKey& key, core::Micros wall) {
  const std::atomic_ref<std::int64_t> next_report{key.next_report};
  if (!key.reports_use || wall.count() < next_report.load(std::memory_order_relaxed)) return;
  next_report.store((wall + key_use_interval).count(), std::memory_order_relaxed);
  const std::lock_guard lock{tenants_.uses_mutex_};
  tenants_.key_uses_[key.id] = wall;
}

void Tenants::put(Tenant tenant) {
  const auto made = std::make_shared<Tenant>(std::move(tenant));
  for (ApiKey& key : made->keys) key.tenant = made.get();
  put_shared(made);
}

void Tenants::put_shared(const std::shared_ptr<const Tenant>& tenant) {
  const std::shared_ptr<const Tenant> earlier = find_shared(tenant->name);
  if (earlier == tenant) return;
  // The new entries replace the old ones before any is removed, so a key that stays never stops working.
  key_count_ += tenant->keys.size();
  for (const ApiKey& key : tenant->keys)
    key_index_.set(index_hash(key.digest), has_digest(key.digest),
                   std::shared_ptr<const ApiKey>{tenant, &key});
  tenant_index_.set(index_hash(tenant->name), has_name(tenant->name), tenant);
  earlier ? retire(*earlier) : tenant_names_.insert(tenant->name);
  if (!tenant->team.empty()) members_[tenant->team].insert(tenant->name);
  is_empty_ = false;
}

void Tenants::copy_tenants_from(const Tenants& other) {
  tenant_index_.copy_from(other.tenant_index_);
  key_index_.copy_from(other.key_index_);
  tenant_names_ = other.tenant_names_;
  members_ = other.members_;
  key_count_ = other.key_count_.load();
  is_empty_ = other.is_empty();
}

void Tenants::remove(std::string_view name) {
  const std::shared_ptr<const Tenant> found = find_shared(name);
  if (!found) return;
  retire(*found);
  tenant_index_.set(index_hash(name), has_name(name), nullptr);
  tenant_names_.erase(name);
  is_empty_ = tenant_count() == 0;
}

void Tenants::retire(const Tenant& tenant) {
  for (const ApiKey& key : tenant.keys)
    key_index_.set(index_hash(key.digest), [&](const ApiKey& indexed) { return &indexed == &key; }, nullptr);
  key_count_ -= tenant.keys.size();
  const auto members = members_.find(tenant.team);
  if (members == members_.end()) return;
  members->second.erase(tenant.name);
  if (members->second.size() == 0) members_.erase(members);
}

void Tenants::put_team(Team team) {
  const auto made = std::make_shared<const Team>(std::move(team));
  team_index_.set(index_hash(made->name), has_name(made->name), made);
  teams_[made->name] = made;
  team_names_.insert(made->name);
}

void Tenants::remove_team(std::string_view name) {
  const auto found = teams_.find(name);
  if (found == teams_.end()) return;
  team_index_.set(index_hash(name), has_name(name), nullptr);
  team_names_.erase(name);
  teams_.erase(found);
}

std::shared_ptr<const Tenant> Tenants::find_shared(std::string_view name) const {
  return tenant_index_.find(index_hash(name), has_name(name));
}

const Team* Tenants::find_team(std::string_view name) const {
  const auto found = teams_.find(name);
  return found != teams_.end() ? found->second.get() : nullptr;
}

std::shared_ptr<const ApiKey> Tenants::find_by_key(const SecretDigest& digest) const {
  return key_index_.find(index_hash(digest), has_digest(digest));
}

std::size_t Tenants::member_count(std::string_view team) const {
  const auto found = members_.find(team);
  return found != members_.end() ? found->second.size() : 0;
}

std::vector<std::string> Tenants::tenant_names(const NameQuery& query) const {
  const auto members = members_.find(query.team);
  if (!query.team.empty() && members == members_.end()) return {};
  const NameList& names = query.team.empty() ? tenant_names_ : members->second;
  std::vector<std::string> found = names.containing(query.search, query.after, query.count);
  if (query.search.size() < shortest_key_search) return found;

  for (const Tenant* owner : owners_of_keys(text::to_lower(query.search))) {
    if (owner->name > query.after && (query.team.empty() || owner->team == query.team))
      found.push_back(owner->name);
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  found.resize(std::min(found.size(), query.count));
  return found;
}

std::vector<const Tenant*> Tenants::owners_of_keys(const std::string& start) const {
  std::vector<const Tenant*> owners;
  const bool may_be_id = start.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!may_be_id && !start.starts_with(api_key_prefix)) return owners;
  // Such searches are rare, so reading every key costs less than keeping them in order.
  key_index_.for_each([&](const ApiKey& key) {
    if (owners.size() < most_keys_matched && (may_be_id ? key.id : key.starts_with).starts_with(start))
      owners.push_back(key.tenant);
  });
  return owners;
}

std::vector<std::string> Tenants::team_names(const NameQuery& query) const {
  return team_names_.containing(query.search, query.after, query.count);
}

std::vector<std::reference_wrapper<const Tenant>> Tenants::page(std::string_view after,
                                                                std::size_t count) const {
  std::vector<std::reference_wrapper<const Tenant>> listed;
  for (const std::string& name : tenant_names_.containing({}, after, count)) listed.emplace_back(*find(name));
  return listed;
}

std::vector<std::reference_wrapper<const Team>> Tenants::teams() const {
  std::vector<std::reference_wrapper<const Team>> listed;
  listed.reserve(teams_.size());
  for (const auto& [name, team] : teams_) listed.emplace_back(*team);
  return listed;
}

std::shared_ptr<const Limit> Tenants::resize(const Limit& limit, std::optional<core::Rate> rate,
                                             std::optional<core::Cost> capacity) {
  const core::Rate pace = rate.value_or(limit.rule.rate);
  auto& made = sizes_[{&limit, pace.amount, pace.period, pace.span, capacity}];
  if (!made) made = std::make_shared<Limit>(limit.resized(rate, capacity));
  return made;
}

std::map<std::string, core::Micros> Tenants::take_key_uses() {
  const std::lock_guard lock{uses_mutex_};
  return std::exchange(key_uses_, {});
}

}  // namespace penstock::policy
