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

std::string key_owner_line(const std::string& start, const Tenant& tenant) {
  return start + ' ' + tenant.name;
}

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
  put_in_force(made);
}

void Tenants::share(const Tenants& other, std::string_view name) {
  if (const auto found = other.tenants_.find(name); found != other.tenants_.end())
    put_in_force(found->second);
}

void Tenants::put_in_force(const std::shared_ptr<const Tenant>& made) {
  // The new entries replace the old ones before any is removed, so a key that stays never stops working.
  key_count_ += made->keys.size();
  for (const ApiKey& key : made->keys)
    key_index_.set(index_hash(key.digest), has_digest(key.digest), std::shared_ptr<const ApiKey>{made, &key});
  tenant_index_.set(index_hash(made->name), has_name(made->name), made);
  if (const auto earlier = std::exchange(tenants_[made->name], made)) retire(*earlier);
  tenant_names_.insert(made->name);
  if (!made->team.empty()) members_[made->team].insert(made->name);
  for (const ApiKey& key : made->keys) {
    key_owners_.insert(key_owner_line(key.id, *made));
    if (!key.starts_with.empty()) key_owners_.insert(key_owner_line(key.starts_with, *made));
  }
  is_empty_ = false;
}

void Tenants::remove(std::string_view name) {
  const auto found = tenants_.find(name);
  if (found == tenants_.end()) return;
  retire(*found->second);
  tenant_index_.set(index_hash(name), has_name(name), nullptr);
  tenant_names_.erase(name);
  tenants_.erase(found);
  is_empty_ = tenants_.empty();
}

void Tenants::retire(const Tenant& tenant) {
  for (const ApiKey& key : tenant.keys) {
    key_index_.set(index_hash(key.digest), [&](const ApiKey& indexed) { return &indexed == &key; }, nullptr);
    key_owners_.erase(key_owner_line(key.id, tenant));
    key_owners_.erase(key_owner_line(key.starts_with, tenant));
  }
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

const Tenant* Tenants::find(std::string_view name) const {
  const auto found = tenants_.find(name);
  return found != tenants_.end() ? found->second.get() : nullptr;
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

  for (const std::string& line : key_owners_.starting_with(text::to_lower(query.search), most_keys_matched)) {
    const Tenant* owner = find(std::string_view{line}.substr(line.find(' ') + 1));
    if (owner != nullptr && owner->name > query.after && (query.team.empty() || owner->team == query.team))
      found.push_back(owner->name);
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  found.resize(std::min(found.size(), query.count));
  return found;
}

std::vector<std::string> Tenants::team_names(const NameQuery& query) const {
  return team_names_.containing(query.search, query.after, query.count);
}

std::vector<std::reference_wrapper<const Tenant>> Tenants::page(std::string_view after,
                                                                std::size_t count) const {
  std::vector<std::reference_wrapper<const Tenant>> listed;
  for (auto next = tenants_.upper_bound(after); next != tenants_.end() && listed.size() < count; ++next)
    listed.emplace_back(*next->second);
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
