#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "limits/core/priority.hpp"
#include "policy/rules/credentials.hpp"
#include "policy/rules/limit.hpp"
#include "policy/rules/live_index.hpp"
#include "policy/rules/model_access.hpp"
#include "policy/rules/name_list.hpp"
#include "policy/rules/name_map.hpp"

namespace penstock::policy {

struct Plan {
  std::string name;
  std::vector<AssignedLimit> limits;
  int weight = 1;  ///< Its tenants' share of a busy upstream.
  core::Priority priority = core::Priority::normal;
  ModelList models{};
};

struct Team {
  std::string name;
  std::vector<AssignedLimit> limits{};  ///< They apply to each member, and win over its plan's sizes.
  bool has_unusable_changes = false;    ///< As for a tenant.
};

struct Tenant;

/// Starts each key that is made at run time.
inline constexpr std::string_view api_key_prefix = "psk_";

struct ApiKey {
  /// Names a key without revealing it.
  static std::string id_of(const SecretDigest& key) { return to_hex(key).substr(0, 12); }

  SecretDigest digest{};
  std::string id = id_of(digest);
  core::Micros expires = core::never;
  ModelList models{};
  std::vector<AssignedLimit> limits{};  ///< Each is keyed by `api_key`.
  bool reports_use = false;             ///< See `Tenants::take_key_uses`.
  std::string starts_with{};            ///< The first characters of the key, if they are known.

  // Kept by `Tenants`.
  const Tenant* tenant = nullptr;
  mutable std::int64_t next_report = 0;
};

struct Tenant {
  unsigned billing_day() const { return billing ? billing->day : 1; }

  std::string name;
  std::optional<std::size_t> plan{};    ///< Its index in `Policy::plans`.
  std::vector<AssignedLimit> limits{};  ///< Added to the plan's, or in place of them.
  std::string team{};                   ///< Empty if it has none.
  std::vector<ApiKey> keys{};
  /// Its run-time changes do not fit the config. Serving it without them could lift a cap.
  bool has_unusable_changes = false;
  std::shared_ptr<const core::BillingDays> billing{};  ///< Null for calendar months.
};

/// Which names to list, in their order.
struct NameQuery {
  /// A part of a name, in any letter case. For tenants, also the start of a key or of its id.
  std::string search{};
  std::string team{};  ///< For tenants: only this team's members.
  std::string after{};
  std::size_t count = 0;
};

/// The tenants and teams that a policy knows by name. The thread that made the policy may change them one at
/// a time while it is in use. Other threads use a `Reader`, `is_empty`, `has_keys` and `find_by_key`, and
/// nothing else.
class Tenants {
 public:
  /// What each of its methods finds lasts until that method is called again.
  class Reader {
   public:
    explicit Reader(const Tenants& tenants);

    const Tenant* find(std::string_view name);
    const Team* find_team(std::string_view name);
    const ApiKey* find_key(const SecretDigest& digest);
    void note_use(const ApiKey& key, core::Micros wall);

   private:
    const Tenants& tenants_;
    LiveIndex<Tenant>::Reader by_name_;
    LiveIndex<Team>::Reader teams_;
    LiveIndex<ApiKey>::Reader keys_;
  };

  /// Adds the tenant, or replaces the one of that name with all of its keys.
  void put(Tenant tenant);
  /// Puts back a tenant that `find_shared` gave.
  void put_shared(const std::shared_ptr<const Tenant>& tenant);
  /// For a policy that is not yet in use: takes the tenants of `other` in place of its own, without copying
  /// each. Any whose plan or limits mean something else here must then be replaced. Teams stay.
  void copy_tenants_from(const Tenants& other);
  void remove(std::string_view name);
  void put_team(Team team);
  void remove_team(std::string_view name);

  /// It lasts until that tenant or team is changed.
  const Tenant* find(std::string_view name) const { return find_shared(name).get(); }
  const Team* find_team(std::string_view name) const;
  std::shared_ptr<const Tenant> find_shared(std::string_view name) const;
  std::shared_ptr<const ApiKey> find_by_key(const SecretDigest& digest) const;
  bool is_empty() const { return is_empty_.load(std::memory_order_relaxed); }
  bool has_keys() const { return key_count_.load(std::memory_order_relaxed) > 0; }
  std::size_t member_count(std::string_view team) const;
  std::size_t tenant_count() const { return tenant_names_.size(); }
  std::size_t team_count() const { return teams_.size(); }
  std::vector<std::string> tenant_names(const NameQuery& query) const;
  std::vector<std::string> team_names(const NameQuery& query) const;

  /// Quicker than `all`, and in no order.
  template <class Visit>
  void for_each(Visit visit) const {
    tenant_index_.for_each(visit);
  }
  /// In the order of their names.
  std::vector<std::reference_wrapper<const Tenant>> all() const { return page({}, tenant_count()); }
  std::vector<std::reference_wrapper<const Tenant>> page(std::string_view after, std::size_t count) const;
  std::vector<std::reference_wrapper<const Team>> teams() const;

  /// `limit.resized(rate, capacity)`, made once for each size. It lasts as long as the policy, since a charge
  /// may point to it after its tenant has changed.
  std::shared_ptr<const Limit> resize(const Limit& limit, std::optional<core::Rate> rate,
                                      std::optional<core::Cost> capacity);

  /// When keys with `reports_use` were used, by id. Each key is reported at most once an hour.
  std::map<std::string, core::Micros> take_key_uses();

 private:
  using Size =
      std::tuple<const Limit*, core::Cost, core::Micros, core::CalendarSpan, std::optional<core::Cost>>;

  /// The tenants of some of the keys that start so, or whose ids do.
  std::vector<const Tenant*> owners_of_keys(const std::string& start) const;
  /// Undoes what is left of a tenant that has been replaced or removed.
  void retire(const Tenant& tenant);

  std::map<std::string, std::shared_ptr<const Team>, std::less<>> teams_;
  NameList tenant_names_;
  NameList team_names_;
  std::map<std::string, NameList, std::less<>> members_;
  std::map<Size, std::shared_ptr<const Limit>> sizes_;
  LiveIndex<Tenant> tenant_index_;
  LiveIndex<Team> team_index_;
  LiveIndex<ApiKey> key_index_;
  std::atomic<std::size_t> key_count_{0};
  std::atomic<bool> is_empty_{true};
  mutable std::mutex uses_mutex_;
  mutable std::map<std::string, core::Micros> key_uses_;
};

}  // namespace penstock::policy
