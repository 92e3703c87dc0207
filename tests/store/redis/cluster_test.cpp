#include <deque>
#include <memory>

#include "stores.hpp"

namespace penstock::test {
namespace {

/// A request of one charge, which is sent without waiting for the others.
struct Concurrent final : engine::StoreRequest {
  Concurrent(const engine::Limit& limit, std::string name, int& counter)
      : key(std::move(name)), charge{&limit, key}, completed(counter) {
    charges = {&charge, 1};
    outcomes = {&outcome, 1};
  }
  void on_complete() override { ++completed; }

  std::string key;
  engine::Charge charge;
  engine::Outcome outcome;
  int& completed;
};

/// Asks for each of twenty keys in one iteration of the loop. Returns how many were admitted.
int admitted_together(ScriptStore& store, const engine::Limit& limit) {
  constexpr int keys = 20;
  int completed = 0;
  std::deque<Concurrent> requests;
  for (int i = 0; i < keys; ++i) {
    store.lua_store.decide(requests.emplace_back(limit, std::to_string(i), completed), a_monday);
  }
  EXPECT_TRUE(store.run_until([&] { return completed == keys; }));
  return static_cast<int>(
      std::ranges::count_if(requests, [](const Concurrent& each) { return each.outcome.taken; }));
}

TEST(InACluster, KeysOfManySlotsShareAScriptCall) {
  const Server& server = Server::shared_cluster();
  ScriptStore store{options_for(server)};
  for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::sliding_log}) {
    const auto limit = make_limit("a", algorithm, "2/h");
    EXPECT_EQ(admitted_together(store, limit), 20);
    const std::int64_t before = server.script_calls();
    EXPECT_EQ(admitted_together(store, limit), 20);
    EXPECT_EQ(admitted_together(store, limit), 0);
    EXPECT_EQ(server.script_calls() - before, 2);
  }
}

TEST(InACluster, AKeyThatTheServerRefusesIsDecidedApartAndChargedOnce) {
  const Server& server = Server::shared_cluster();
  const redis::Options options = options_for(server);
  ScriptStore store{options};
  const auto limit = make_limit("a", Algorithm::token_bucket, "2/h");
  EXPECT_TRUE((Asked{store, {{&limit, "7"}}, a_monday}.allowed()));
  // A key of another type fails a shared call's read, as one of another server does.
  const std::string name = server.keys(options.prefix + ":v1:*").at(0);
  server.ask({"DEL", name});
  server.ask({"RPUSH", name, "x"});

  const std::int64_t before = server.script_calls();
  EXPECT_EQ(admitted_together(store, limit), 20);
  EXPECT_EQ(server.script_calls() - before, 3) << "the one that bounced, the key's own, and the others'";
  EXPECT_EQ(admitted_together(store, limit), 20);
  EXPECT_EQ(admitted_together(store, limit), 0);
}

/// A Cluster of two, whose first server has every slot and has begun to give away that of the key "moving".
/// The store's usual receipt was in that slot, and has gone ahead.
class MovingSlot : public testing::Test {
 protected:
  void SetUp() override {
    from.ask({"CLUSTER", "ADDSLOTSRANGE", "0", "16383"});
    from.ask({"CLUSTER", "MEET", "127.0.0.1", to.port(), to.ask({"CONFIG", "GET", "cluster-port"})[1].text});
    const auto knows = [](const Server& one, const Server& other) {
      return one.ask({"CLUSTER", "INFO"}).text.starts_with("cluster_state:ok") &&
             one.ask({"CLUSTER", "NODES"}).text.find(id_of(other)) != std::string::npos;
    };
    ASSERT_TRUE(ScriptStore{options_for(Server::shared())}.run_until(
        [&] { return knows(from, to) && knows(to, from); }));
    store = std::make_unique<ScriptStore>(options_for(from));
    ASSERT_EQ(take("moving")->used, core::Cost{1});
    slot = std::to_string(store->link.keys().location_of({&limit, "moving"}).slot());
    ASSERT_EQ(to.ask({"CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(from)}).text, "OK");
    ASSERT_EQ(from.ask({"CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(to)}).text, "OK");
    move_key("*:receipt:*");
  }

  static std::string id_of(const Server& server) { return server.ask({"CLUSTER", "MYID"}).text; }
  static std::size_t copies_on(const Server& server) { return server.keys("*:receipt:*").size(); }
  void move_key(const std::string& pattern) const {
    EXPECT_EQ(from.ask({"MIGRATE", "127.0.0.1", to.port(), from.keys(pattern).at(0), "0", "20000"}).text,
              "OK");
  }
  Asked take(std::string_view key, engine::Intent intent = engine::Intent::charge) {
    return {*store, {{&limit, key}}, a_monday, intent};
  }

  Server from{Server::cluster_arguments()};
  Server to{Server::cluster_arguments()};
  engine::Limit limit = make_limit("a", Algorithm::token_bucket, "10/min");
  std::unique_ptr<ScriptStore> store;
  std::string slot;
};

TEST_F(MovingSlot, ACostWhoseReplyIsLostIsGivenBack) {
  EXPECT_EQ(take("staying")->used, core::Cost{1});
  const std::int64_t before = from.script_calls();
  store->link.ask(resp::command({"CLIENT", "REPLY", "OFF"}), [](const resp::Reply& /*none*/) {});
  int completed = 0;
  Concurrent lost{limit, "staying", completed};
  store->lua_store.decide(lost, a_monday);
  ASSERT_TRUE(store->run_until([&] { return from.script_calls() > before; }));
  from.ask({"CLIENT", "KILL", "TYPE", "normal"});
  ASSERT_TRUE(store->run_until([&] { return completed == 1; }));
  EXPECT_TRUE(lost.unavailable);

  const auto uses = [&](std::int64_t cost) {
    const Asked seen = take("staying", engine::Intent::peek);
    return !seen.unavailable && seen->used == core::Cost{cost};
  };
  EXPECT_TRUE(store->run_until([&] { return uses(2); }));
  EXPECT_TRUE(store->run_until([&] {
    store->lua_store.holds().tick();
    return uses(1);
  }));
  EXPECT_TRUE(store->run_until([&] { return copies_on(from) == 0; })) << "a copy for one call is removed";
}

TEST_F(MovingSlot, ItsOwnKeysAreDecidedWithACopyOnEitherServer) {
  // The copies stay, to be counted.
  for (const Server* server : {&from, &to}) server->ask({"ACL", "SETUSER", "default", "-unlink"});
  EXPECT_EQ(take("moving")->used, core::Cost{2});
  EXPECT_EQ(copies_on(from), 1);
  move_key("*:v1:*");
  EXPECT_EQ(take("moving")->used, core::Cost{3});
  EXPECT_EQ(copies_on(to), 2) << "the usual one, and this call's";
}

TEST_F(MovingSlot, ACallWithNoPlaceForItsCopyWaitsForTheMove) {
  const redis::KeyLocation location = store->link.keys().location_of({&limit, "moving"});
  from.ask({"ACL", "SETUSER", "default", "resetkeys",
            "~*" + std::string{location.tag.data(), location.tag.size()} + "*"});
  to.ask({"ACL", "SETUSER", "default", "-unlink"});
  int completed = 0;
  Concurrent waiting{limit, "moving", completed};
  store->lua_store.decide(waiting, a_monday);
  ASSERT_TRUE(store->run_until([&] {
    const std::string errors = from.ask({"INFO", "errorstats"}).text;
    return completed > 0 || errors.find("TRYAGAIN") != std::string::npos ||
           errors.find("_ASK") != std::string::npos;
  }));
  EXPECT_EQ(completed, 0);

  move_key("*:v1:*");
  for (const Server* server : {&to, &from}) server->ask({"CLUSTER", "SETSLOT", slot, "NODE", id_of(to)});
  ASSERT_TRUE(store->run_until([&] { return completed == 1; }));
  EXPECT_EQ(waiting.outcome.used, core::Cost{2});
  EXPECT_EQ(copies_on(to), 2) << "the usual one, and this call's";
}

}  // namespace
}  // namespace penstock::test
