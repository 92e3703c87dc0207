#include "server/bans/list.hpp"

#include <gtest/gtest.h>

#include <stdexcept>
#include <thread>

#include "policy/rules/key_writer.hpp"

namespace penstock::bans {
namespace {

using namespace std::chrono_literals;
using core::Cost;

constexpr core::Micros noon = 24h * 20'000;

ip::Address address(std::string_view text) {
  return *ip::Address::parse(text);
}

ip::Address nth_address(std::uint32_t n) {
  return ip::Address::v4(std::bit_cast<std::array<std::uint8_t, 4>>(n));
}

/// One refused charge under a limit of 100 with bans.
struct RefusedCharge {
  explicit RefusedCharge(std::string_view key) {
    limit.name = "login";
    limit.rule.capacity = Cost{100};
    limit.ban = {5min, 1h};
    charge = {.limit = &limit, .key = key};
  }
  engine::Verdict verdict() const {
    return {.allowed = false, .retry_after = 1s, .charges = {&charge, 1}, .outcomes = {&outcome, 1}};
  }

  policy::Limit limit;
  engine::Charge charge;
  engine::Outcome outcome{.allowed = false, .used = Cost{100}};
};

TEST(Target, HasOneSpelling) {
  for (const auto& [written, shown] : {std::pair{"203.0.113.7/32", "203.0.113.7"},
                                       {"ip:203.0.113.7", "203.0.113.7"},
                                       {"::ffff:203.0.113.7", "203.0.113.7"},
                                       {"203.0.113.7/24", "203.0.113.0/24"},
                                       {"2001:DB8::1", "2001:db8::/64"},
                                       {"2001:db8::1/128", "2001:db8::1/128"},
                                       {"tenant:a,b", "tenant:a,b"}}) {
    EXPECT_EQ(Target::parse(written).to_string(), shown);
    EXPECT_EQ(Target::parse(shown), Target::parse(written));
  }
  for (const char* wrong : {"", "acme", "tenant:", "203.0.113", "203.0.113.0/33"})
    EXPECT_THROW(Target::parse(wrong), std::invalid_argument) << wrong;
}

TEST(Target, IsReadFromAKeyOfOnePart) {
  policy::KeyWriter keys;
  keys.add_value("tenant", "a,b%c", false);
  EXPECT_EQ(Target::of_key(keys.view(keys.finish())), Target::parse("tenant:a,b%c"));
  keys.add_address(address("2001:db8::1"), 64);
  EXPECT_EQ(Target::of_key(keys.view(keys.finish())), Target::parse("2001:db8::/64"));
  for (const char* key : {"global", "header:x", "tenant:a,path:/", "ip:203.0.113.7,path:/"})
    EXPECT_EQ(Target::of_key(key), std::nullopt) << key;
}

TEST(Blocks, CoverTheirNetworkInTheirOwnFamily) {
  List list;
  for (const char* target : {"203.0.113.0/24", "198.51.100.7", "2001:db8::/32", "2002::1/128"})
    list.table(Kind::block).put({Target::parse(target)});
  for (const char* inside : {"203.0.113.255", "198.51.100.7", "2001:db8:ffff::1", "2002::1"})
    EXPECT_TRUE(list.find(address(inside), noon)) << inside;
  for (const char* outside : {"203.0.114.0", "198.51.100.8", "2001:db9::1", "2002::2"})
    EXPECT_FALSE(list.find(address(outside), noon)) << outside;
  list.table(Kind::block).put({Target::parse("::/0")});
  EXPECT_TRUE(list.find(address("2002::2"), noon));
  EXPECT_FALSE(list.find(address("203.0.114.0"), noon));
}

TEST(Bans, GrowAndStartAgainAfterADayWithoutOne) {
  List list;
  const RefusedCharge refused{"ip:203.0.113.7"};
  core::Micros now = noon;
  for (const auto& [pause, length] :
       {std::pair<core::Micros, core::Micros>{0s, 5min}, {0s, 1h}, {23h, 1h}, {24h, 5min}}) {
    now += pause;
    list.sweep(now);
    EXPECT_FALSE(list.has_addresses());
    for (int in_flight = 0; in_flight < 3; ++in_flight)
      EXPECT_EQ(list.ban_keys(refused.verdict(), true, now)->retry_after, length);
    now += length;
    EXPECT_TRUE(list.find(address("203.0.113.7"), now - 1us));
    EXPECT_FALSE(list.find(address("203.0.113.7"), now));
  }
  EXPECT_EQ(list.take_unstored(100).size(), 4);
}

TEST(Bans, AreNotEarnedByHoldsByShadowsOrByOneLargeRequest) {
  const auto earns = [](const auto& change) {
    RefusedCharge refused{"tenant:acme"};
    change(refused);
    return earns_ban(refused.verdict());
  };
  EXPECT_TRUE(earns([](RefusedCharge& /*refused*/) {}));
  EXPECT_FALSE(earns([](RefusedCharge& refused) { refused.outcome.held = Cost{1}; }));
  EXPECT_FALSE(earns([](RefusedCharge& refused) { refused.limit.shadow = true; }));
  EXPECT_FALSE(earns([](RefusedCharge& refused) { refused.charge.cost = Cost{101}; }));
  for (const int used : {20, 95}) {
    const auto long_prompt = [used](RefusedCharge& refused) {
      refused.limit.unit = engine::Unit::tokens;
      refused.charge.cost = Cost{90};
      refused.outcome.used = Cost{used};
    };
    EXPECT_EQ(earns(long_prompt), used == 95);
  }
}

TEST(Bans, AFullTableDropsEndedOnesFirstAndThenThoseThatEndSoonest) {
  Table table{640, ban_memory};
  const Target long_ban = Target::parse("tenant:acme");
  table.put({long_ban, noon, noon + 24h});
  for (std::uint32_t n = 0; n < 3000; ++n) table.put({{{nth_address(n)}}, noon, noon + 1min});
  EXPECT_EQ(table.networks() + table.tenants(), 640);
  table.sweep(noon + 1min);
  EXPECT_EQ(table.networks(), 0);
  for (std::uint32_t n = 3000; n < 3064; ++n) table.put({{{nth_address(n)}}, noon, noon + 2min});
  EXPECT_EQ(table.networks(), 64);
  EXPECT_TRUE(table.get(long_ban));
}

TEST(Bans, ThatWaitForTheStoreAreBounded) {
  List list;
  for (std::size_t n = 0; n < max_unstored_bans + 5; ++n) list.add_unstored({});
  EXPECT_EQ(list.counts().bans_not_stored, 5);
  EXPECT_EQ(list.take_unstored(2 * max_unstored_bans).size(), max_unstored_bans);
}

TEST(Bans, AreStartedOnceWhateverThreadsAskTogether) {
  List list;
  const auto ban_many = [&] {
    for (std::uint32_t n = 0; n < 300; ++n) {
      const std::string key = "ip:" + nth_address(n).to_string();
      list.ban_keys(RefusedCharge{key}.verdict(), true, noon);
      EXPECT_TRUE(list.find(nth_address(n), noon));
      if (n % 50 == 0) list.sweep(noon);
    }
  };
  std::thread other{ban_many};
  ban_many();
  other.join();
  EXPECT_EQ(list.counts().bans_started, 300);
}

TEST(Connections, OfABannedPeerAreClosedOnlyWhileItFloods) {
  List list;
  list.ban_keys(RefusedCharge{"ip:203.0.113.7"}.verdict(), true, noon);
  const auto kept_of_100 = [&](std::string_view peer, core::Micros now) {
    int kept = 0;
    for (int i = 0; i < 100; ++i) kept += list.closes_connection(address(peer), now) ? 0 : 1;
    return kept;
  };
  EXPECT_EQ(kept_of_100("203.0.113.8", noon), 100);
  EXPECT_EQ(kept_of_100("203.0.113.7", noon), 20);
  EXPECT_EQ(kept_of_100("203.0.113.7", noon + 3s), 3);
  list.spare(address("203.0.113.7"), noon + 3s);
  EXPECT_EQ(kept_of_100("203.0.113.7", noon + 1min), 100);
  EXPECT_EQ(kept_of_100("203.0.113.7", noon + 2min), 20);
  EXPECT_EQ(kept_of_100("203.0.113.7", noon + 5min), 100);
}

}  // namespace
}  // namespace penstock::bans
