#include <atomic>
#include <thread>

#include "policy/config/accounts.hpp"
#include "policy/rules/slower_accounts.hpp"
#include "policy/rules/slower_limits.hpp"
#include "policy_harness.hpp"

namespace penstock::policy {
namespace {

constexpr std::string_view plans_config = R"(
trusted_proxies: [10.0.0.1]
identity: {tenant: "header:X-Tenant", plan: "header:X-Plan", default_plan: free, failed_sign_ins: [strangers]}
limits:
  credits: {rate: 100/day}
  tpm: {rate: 1000/min, unit: tokens}
  extra: {rate: 1/s, capacity: 5, unless: {ip: 198.51.100.0/24}}
  strangers: {rate: 2/min, key: ip}
  team: {rate: 1/s, key: "header:X-Team"}
  all: {rate: 9/s, key: global}
  shaped: {algorithm: leaky_bucket, rate: 1/s}
  also-shaped: {algorithm: leaky_bucket, rate: 1/s}
plans:
  free: [credits, tpm]
  pro: [{credits: {rate: 300/day}}, tpm]
tenants:
  acme: {plan: free, keys: [acme-key]}
  big: {plan: pro, keys: ["sha256:BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD"], limits: [{extra: {rate: 2/s}}]}
routes:
  - {path: /export, auth: true, limits: [{credits: {cost: 50}}]}
  - {path: /open, limits: [credits, team]}
  - {path: /, auth: true}
)";

class Tenancy : public testing::Test {
 protected:
  static TestRequest authenticated(std::string_view tenant, std::string_view plan,
                                   std::string target = "/export") {
    return {
        .target = std::move(target), .peer = "10.0.0.1", .headers = {{"X-Tenant", tenant}, {"X-Plan", plan}}};
  }

  std::vector<std::string> checked(std::vector<std::string_view> limits, Check check,
                                   const std::vector<Field>& facts = {}) {
    check.limits = limits;
    check.facts = facts;
    const Match& match = harness.evaluator.check(check);
    return match.status == Status::ok ? charges_of(match) : std::vector{std::string{match.problem}};
  }

  PolicyHarness harness{plans_config};
};

TEST_F(Tenancy, AKeyComesInAnyOfThreeHeaders) {
  for (const Field header :
       {Field{"Authorization", "bearer acme-key"}, {"X-Api-Key", "acme-key"}, {"api-key", "acme-key"}}) {
    EXPECT_THAT(harness.charges({.headers = {header}}),
                ElementsAre("credits tenant:acme", "tpm tenant:acme x0"));
  }
  EXPECT_EQ(harness.evaluate({.headers = {{"Authorization", "Bearer unused"}, {"x-api-key", "abc"}}}).tenant,
            "big");
  EXPECT_EQ(harness.status({.headers = {{"x-api-key", "abc"}, {"x-api-key", "acme-key"}}}),
            Status::bad_request);
}

TEST_F(Tenancy, AFailedSignInIsChargedToItsAddress) {
  const Match& match = harness.evaluate({.headers = {{"x-api-key", "wrong"}}});
  EXPECT_EQ(match.status, Status::unauthorized);
  EXPECT_THAT(charges_of(match), ElementsAre("strangers ip:192.0.2.1"));
}

TEST_F(Tenancy, OnlyATrustedProxyCanNameATenant) {
  EXPECT_EQ(harness.evaluate(authenticated("zeta", "pro")).tenant, "zeta");
  EXPECT_EQ(harness.status({.headers = {{"X-Tenant", "zeta"}}}), Status::unauthorized);
}

TEST_F(Tenancy, TheConfiguredPlanComesBeforeTheClaimedAndTheDefault) {
  EXPECT_EQ(harness.evaluate(authenticated("acme", "pro")).plan->name, "free");
  EXPECT_EQ(harness.evaluate(authenticated("zeta", "pro")).plan->name, "pro");
  EXPECT_EQ(harness.evaluate(authenticated("zeta", "gold")).plan->name, "free");
}

TEST_F(Tenancy, AnUnknownPlanWithNoDefaultIsNotUnlimited) {
  PolicyHarness strict{R"(
trusted_proxies: [10.0.0.1]
identity: {tenant: "header:X-Tenant", plan: "header:X-Plan"}
plans: {pro: []}
tenants: {listed: {}}
routes: [{auth: true}]
)"};
  EXPECT_EQ(strict.status(authenticated("zeta", "pro")), Status::ok);
  EXPECT_EQ(strict.status(authenticated("zeta", "gold")), Status::forbidden);
  EXPECT_EQ(strict.status(authenticated("listed", "gold")), Status::forbidden);
}

TEST_F(Tenancy, ChangingPlanKeepsWhatWasUsed) {
  EXPECT_THAT(harness.charges(authenticated("zeta", "free")),
              ElementsAre("credits tenant:zeta x50", "tpm tenant:zeta x0"));
  EXPECT_EQ(harness.admitted(9, authenticated("zeta", "free")), 2);
  EXPECT_EQ(harness.admitted(9, authenticated("zeta", "pro")), 4);
}

TEST(Grants, TheNextWindowKnowsWhatWasGrantedInTheLast) {
  PolicyHarness harness{R"(
limits: {daily: {algorithm: fixed_window, rate: 100/day, key: global}}
routes: [{path: /, limits: [daily]}]
)"};
  const Policy& policy = *harness.evaluator.policy();
  const engine::AllowanceId daily = policy.find_limit("daily")->id;
  const core::WindowGrant grant{core::Cost{20}, std::chrono::days{3}};

  policy.credits.put({daily, "global", {{grant.until, grant.amount}}});
  const engine::Limit& granted = *harness.evaluate({}).charges.front().limit;
  EXPECT_EQ(granted.rule.capacity, core::Cost{120});
  EXPECT_EQ(granted.after_lapse->rule.capacity, core::Cost{100});
  EXPECT_EQ(granted.after_lapse->rule.lapsed_grant, grant);

  policy.credits.put({.allowance = daily, .key = "global", .lapsed = grant});
  EXPECT_EQ(harness.evaluate({}).charges.front().limit, granted.after_lapse);
}

TEST_F(Tenancy, WithoutAuthAPlanGivesSizesButAddsNoLimits) {
  const Match& match = harness.evaluate(authenticated("zeta", "pro", "/open"));
  EXPECT_THAT(charges_of(match), ElementsAre("credits tenant:zeta", "team ip:10.0.0.1"));
  EXPECT_EQ(match.charges[0].limit->rule.capacity, core::Cost{300});
}

TEST_F(Tenancy, ATenantsOwnLimitsJoinItsPlans) {
  const Match& match = harness.evaluate({.headers = {{"x-api-key", "abc"}}});
  EXPECT_THAT(charges_of(match), ElementsAre("credits tenant:big", "tpm tenant:big x0", "extra tenant:big"));
  EXPECT_EQ(match.charges[2].limit->rule.rate.amount, core::Cost{2});
  EXPECT_EQ(match.charges[2].limit->rule.capacity, core::Cost{5});
  EXPECT_EQ(harness.charges({.peer = "198.51.100.1", .headers = {{"x-api-key", "abc"}}}).size(), 2U);
}

TEST_F(Tenancy, ACheckReachesTheSameAllowanceAsARequest) {
  EXPECT_THAT(checked({"credits", "all"}, {.key = "acme"}), ElementsAre("credits tenant:acme", "all global"));
  EXPECT_THAT(checked({"credits"}, {.key = "zeta"}), ElementsAre("credits tenant:zeta"));
  EXPECT_THAT(checked({"credits", "strangers"}, {.key = "::ffff:192.0.2.1"}),
              ElementsAre("credits ip:192.0.2.1", "strangers ip:192.0.2.1"));
  EXPECT_THAT(checked({"team", "strangers"}, {.key = "blue"}),
              ElementsAre("team header:blue", "strangers key:blue"));
  EXPECT_THAT(checked({"team", "credits"}, {}, {{"header:x-TEAM", "blue"}, {"ip", "2001:db8::1"}}),
              ElementsAre("team header:blue", "credits ip:2001:db8::/64"));
  EXPECT_THAT(checked({"team", "credits"}, {.key = "blue"}, {{"tenant", "acme"}}),
              ElementsAre("team header:blue", "credits tenant:acme"));
  EXPECT_THAT(checked({"team"}, {.key = "ip:192.0.2.1", .key_is_shown = true}),
              ElementsAre("team ip:192.0.2.1"));
}

TEST_F(Tenancy, ACheckTakesItsPlansLimitsAndItsTenantsSizes) {
  EXPECT_THAT(checked({}, {.plan = "pro", .key = "u", .cost = core::Cost{7}}),
              ElementsAre("credits tenant:u x7", "tpm tenant:u x7"));
  EXPECT_EQ(checked({}, {.key = "big"}).size(), 3U);
  const std::vector<std::string_view> names{"credits", "credits"};
  for (const Check& check :
       {Check{.limits = names, .key = "big"}, {.limits = names, .key = "tenant:big", .key_is_shown = true}}) {
    const Match& match = harness.evaluator.check(check);
    ASSERT_EQ(match.charges.size(), 1U);
    EXPECT_EQ(match.charges[0].limit->rule.capacity, core::Cost{300});
  }
}

TEST_F(Tenancy, ACheckHonoursTheConditionsThatItHasFactsFor) {
  EXPECT_THAT(checked({"extra"}, {.key = "198.51.100.7"}), IsEmpty());
  EXPECT_THAT(checked({"extra"}, {.key = "u"}, {{"ip", "198.51.100.7"}}), IsEmpty());
  EXPECT_THAT(checked({"extra"}, {.key = "u"}), ElementsAre("extra tenant:u"));
}

TEST_F(Tenancy, AMalformedCheckSaysWhy) {
  EXPECT_THAT(checked({"nope"}, {.key = "u"}).at(0), HasSubstr("no limit called \"nope\""));
  EXPECT_THAT(checked({}, {.plan = "gold", .key = "u"}).at(0), HasSubstr("no plan called"));
  EXPECT_THAT(checked({}, {.key = "u"}).at(0), HasSubstr("Name the limits"));
  EXPECT_THAT(checked({"team"}, {}).at(0), HasSubstr("counts by header:x-team"));
  EXPECT_THAT(checked({"team"}, {.key = ""}).at(0), HasSubstr("empty"));
  EXPECT_THAT(checked({"team"}, {.key = "u", .cost = core::Cost{-1}}).at(0), HasSubstr("negative"));
  EXPECT_THAT(checked({"team"}, {}, {{"ip", "here"}}).at(0), HasSubstr("not an address"));
  EXPECT_THAT(checked({"team"}, {}, {{"person", "u"}}).at(0), HasSubstr("not a fact"));
  EXPECT_THAT(checked({"team"}, {}, {{"host", "a"}, {"HOST", "b"}}).at(0), HasSubstr("more than once"));
  EXPECT_THAT(checked({"shaped", "also-shaped"}, {.key = "u"}).at(0), HasSubstr("one leaky_bucket"));
}

TEST_F(Tenancy, AChangedTenantIsSeenByTheNextRequest) {
  const Policy& policy = *harness.evaluator.policy();
  const auto tenant_with = [&](const char* key) {
    return std::string{harness.evaluate({.headers = {{"x-api-key", key}}}).tenant};
  };
  EXPECT_EQ(tenant_with("acme-key"), "acme");
  Tenant acme = *policy.tenants.find("acme");
  config::change_tenant(policy, R"({"acme": {"plan": "pro"}})", acme);
  acme.keys = {{.digest = digest_of("new-key")}};
  policy.tenants.put(acme);
  EXPECT_EQ(tenant_with("acme-key"), "");
  EXPECT_EQ(tenant_with("new-key"), "acme");
  EXPECT_EQ(policy.limits_of(*policy.tenants.find("acme")).at(0)->rule.capacity, core::Cost{300});
  EXPECT_THROW(config::change_tenant(policy, "acme: {limits: [shaped, also-shaped]}", acme), config::Error);
  policy.tenants.remove("acme");
  EXPECT_EQ(tenant_with("new-key"), "");
}

TEST(Tenants, AKeyThatStaysIsFoundWhileItsTenantKeepsChanging) {
  Tenants tenants;
  const SecretDigest kept = digest_of("kept");
  const auto change = [&](int round) {
    const std::string name = std::to_string(round);
    tenants.put({.name = "acme", .team = name, .keys = {{.digest = kept}, {.digest = digest_of(name)}}});
    tenants.put({.name = name});
  };
  change(0);
  std::atomic<bool> done{false};
  int misses = 0;
  std::thread other{[&] {
    Tenants::Reader reader{tenants};
    while (!done) {
      const ApiKey* key = reader.find_key(kept);
      if (key == nullptr || key->tenant->name != "acme" || reader.find("acme") == nullptr) ++misses;
    }
  }};
  for (int round = 1; round <= 3000; ++round) change(round);
  done = true;
  other.join();
  EXPECT_EQ(misses, 0);
  Tenants::Reader reader{tenants};
  for (int round = 0; round <= 3000; ++round) {
    ASSERT_NE(reader.find(std::to_string(round)), nullptr);
    ASSERT_EQ(reader.find_key(digest_of(std::to_string(round))) != nullptr, round == 3000);
  }
}

TEST(Slowdown, IsSeenInALimitAPlanOrATenant) {
  using namespace std::chrono_literals;
  const auto extension_after = [](std::string_view part, std::string_view replacement) {
    std::string changed{plans_config};
    changed.replace(changed.find(part), part.size(), replacement);
    const auto before = config::parse(plans_config).policy;
    const auto after = config::parse(changed).policy;
    auto extension = expiry_extension_between(*before, *after);
    note_reloaded_tenant(*before, *after, "big", extension);
    return std::vector{extension.tenants, extension.all};
  };
  EXPECT_THAT(extension_after("2/min", "3/min"), ElementsAre(0h, 0h));
  EXPECT_THAT(extension_after("2/min", "1/h"), ElementsAre(0h, 2h));
  EXPECT_THAT(extension_after("300/day", "150/day"), ElementsAre(48h, 48h));
  EXPECT_THAT(extension_after("big: {plan: pro", "big: {plan: free"), ElementsAre(72h, 0h));
}

}  // namespace
}  // namespace penstock::policy
