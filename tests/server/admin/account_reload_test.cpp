#include "server/admin/account_reload.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <random>

#include "policy/config/config.hpp"
#include "server/admin/tenant_record.hpp"
#include "store/sqlite/ledger.hpp"

namespace penstock::admin {
namespace {

std::shared_ptr<const policy::Policy> policy_with(std::string_view rest) {
  return config::parse(fmt::format("{{{}}}", rest)).policy;
}

constexpr std::string_view two_plans =
    "limits: {a: {rate: 9/day}, b: {rate: 5/day}}, plans: {free: [a], pro: [b]}";

class ReloadedAccounts : public testing::Test {
 protected:
  /// Stores a tenant's record, or deletes it.
  Account store(const std::string& name, std::optional<TenantRecord> record) {
    if (record) record->keys.push_back({.sha256 = policy::to_hex(policy::digest_of("key of " + name))});
    ++version_;
    mirror.preload({{.kind = "tenant",
                     .name = name,
                     .value = record ? std::optional{record->write()} : std::nullopt,
                     .version = version_,
                     .position = version_}});
    running.put({AccountKind::tenant, name}, mirror.find("tenant", name));
    return {AccountKind::tenant, name};
  }

  /// Returns how many steps it took.
  int finish(AccountReload& reload) {
    int steps = 1;
    while (!reload.advance()) ++steps;
    running = reload.finish().accounts;
    return steps;
  }

  int reload_with(std::string_view config) {
    AccountReload reload{running, policy_with(config), mirror};
    return finish(reload);
  }

  static std::string describe(const policy::Policy& policy) {
    std::string text = fmt::format("{} in ads\n", policy.tenants.member_count("ads"));
    for (const policy::Tenant& tenant : policy.tenants.all()) {
      text += tenant.name + ' ' + tenant.team;
      for (const policy::Limit* limit : policy.limits_of(tenant))
        text += fmt::format(" {}={}", limit->name, limit->rule.capacity.count());
      for (const policy::ApiKey& key : tenant.keys)
        text += policy.tenants.find_by_key(key.digest).get() == &key ? " key" : " lost";
      text += '\n';
    }
    return text;
  }

 private:
  engine::MemoryStore memory_{64};
  store::sqlite::DataDir unopened_{{}, memory_};
  store::sqlite::Ledger ledger_{unopened_, [](const auto& /*task*/) {}};
  std::int64_t version_ = 0;

 public:
  ledger::RecordMirror mirror{ledger_, [] { return core::Micros{}; }};
  AccountOverlay running{policy_with(two_plans), &mirror};
};

TEST_F(ReloadedAccounts, TenantsWithOnlyAPlanAddNoWork) {
  const int among_none = reload_with(two_plans);
  for (int i = 0; i < 200; ++i) store(std::to_string(i), TenantRecord{.made_here = true, .plan = "pro"});
  const policy::Tenant* before = running.policy()->tenants.find("7");
  EXPECT_EQ(reload_with("limits: {c: {rate: 3/day}}, plans: {free: [], pro: [c], more: []}"), among_none);
  ASSERT_EQ(running.policy()->tenants.find("7"), before);
  EXPECT_EQ(running.policy()->limits_of(*before).at(0)->name, "c");
  EXPECT_GT(reload_with("plans: {pro: []}"), among_none + 4);
}

TEST_F(ReloadedAccounts, AChangeMeanwhileThatDoesNotFitRefusesTheConfigAndLeavesTheRunningOneWhole) {
  store("ann", TenantRecord{.made_here = true, .plan = "free"});
  AccountReload reload{running, policy_with("plans: {free: []}, tenants: {ann: {}, cy: {}}"), mirror};
  for (int step = 0; step < 3; ++step) ASSERT_FALSE(reload.advance());
  reload.note_change(store("bob", TenantRecord{.made_here = true, .plan = "pro"}));
  EXPECT_THROW(finish(reload), std::invalid_argument);
  EXPECT_EQ(describe(*running.policy()), "0 in ads\nann  a=9 key\nbob  b=5 key\n");
}

TEST_F(ReloadedAccounts, KeysAreKeptLongerForATenantThatTheConfigSlows) {
  reload_with(fmt::format("{}, tenants: {{ann: {{plan: free}}}}", two_plans));
  AccountReload reload{
      running,
      policy_with(
          fmt::format("{}, tenants: {{ann: {{plan: free, limits: [{{a: {{rate: 3/day}}}}]}}}}", two_plans)),
      mirror};
  while (!reload.advance()) {
  }
  const engine::ExpiryExtension extension = reload.finish().extension;
  EXPECT_EQ(std::max(extension.tenants, extension.all), std::chrono::days{3});
}

TEST_F(ReloadedAccounts, EqualThoseOfAStartWhateverChangesMeanwhile) {
  const std::array configs{
      two_plans,
      std::string_view{
          "limits: {b: {rate: 6/day}, a: {rate: 8/day}}, plans: {pro: [a], free: [b]}, teams: {ads: {}}, "
          "tenants: {t1: {plan: pro, team: ads, keys: [first-key-0123456789]}, t30: {limits: [a]}}"},
      std::string_view{
          "limits: {c: {rate: 1/day}, a: {rate: 7/day}}, plans: {pro: [c], more: [], free: [a]}, "
          "tenants: {t2: {plan: more, keys: [first-key-0123456789]}, t30: {plan: free}}"}};
  constexpr unsigned name_count = 80;
  std::mt19937 random{1};
  const auto change_one = [&] {
    TenantRecord record{.made_here = random() % 8 != 0, .plan = random() % 2 == 0 ? "free" : "pro"};
    if (random() % 4 == 0) record.team = "ads";
    if (random() % 8 == 0) record.limits = R"([{"a":{"rate":"77/day"}}])";
    const std::string name = fmt::format("t{}", random() % name_count);
    return store(name, random() % 5 == 0 ? std::nullopt : std::optional{record});
  };
  for (unsigned i = 0; i < name_count; ++i) change_one();
  for (int round = 0; round < 12; ++round) {
    const std::string_view config = configs.at(random() % configs.size());
    AccountReload reload{running, policy_with(config), mirror};
    for (int step = 0; step < 5 && !reload.advance(); ++step) {
      for (int i = 0; i < 3; ++i) reload.note_change(change_one());
    }
    finish(reload);

    AccountOverlay started{policy_with(config), &mirror};
    for (unsigned i = 0; i < name_count; ++i) {
      const std::string name = fmt::format("t{}", i);
      started.put({AccountKind::tenant, name}, mirror.find("tenant", name));
    }
    ASSERT_EQ(describe(*running.policy()), describe(*started.policy()));
  }
}

}  // namespace
}  // namespace penstock::admin
