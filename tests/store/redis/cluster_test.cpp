#include <deque>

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

}  // namespace
}  // namespace penstock::test
