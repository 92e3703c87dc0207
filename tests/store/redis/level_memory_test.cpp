#include "store/redis/level_memory.hpp"

#include "stores.hpp"

namespace penstock::test {
namespace {

/// A node's memory of one key, and a store to put it back in.
struct RememberedLevel : testing::Test {
  void see(std::int64_t used, core::Micros seen_at) {
    const core::State state{.used = core::Cost{used}, .stamp = core::window_end(limit.rule, a_monday.wall)};
    memory.note(key, {.settle_token = {.after = state}}, seen_at);
  }
  /// Sends the operations after another node has made its reset again. Returns what the key has then used.
  std::int64_t used_after(std::vector<redis::KeyOperation> operations) {
    operations.insert(operations.begin(), redis::put_back_of(key, {}, {}, reset_at));
    for (const redis::KeyOperation& operation : operations) store.link.send(operation);
    store.run_until([this] { return store.link.idle(); });
    return Asked {
      store, {{&limit, "key"}}, a_monday, engine::Intent::peek
    } -> used.count();
  }

  const core::Micros reset_at = a_monday.wall - 10min;
  engine::Limit limit = make_limit("a", Algorithm::fixed_window, "10/day");
  ScriptStore store{options_for(Server::shared())};
  redis::KeyOperation key = redis::KeyOperation::on(redis::Operation::put_back, {&limit, "key"},
                                                    store.link.keys().location_of({&limit, "key"}),
                                                    {.charged_to = engine::ChargeId{}});
  redis::LevelMemory memory;
};

TEST_F(RememberedLevel, ThatAStoreShowedAfterGoingBackDoesNotUndoAReset) {
  see(10, a_monday.wall);
  EXPECT_EQ(used_after(memory.on_loss({}, a_monday.wall)), 0);
}

TEST_F(RememberedLevel, ThatWasSeenWhileTheStoreWasMendedDoesNotUndoAResetAtTheNextLoss) {
  memory.set_verified_until(redis::steady_time());
  memory.on_loss({}, a_monday.wall);
  see(10, a_monday.wall);
  memory.set_verified_until(core::never);
  EXPECT_EQ(used_after(memory.on_loss({}, a_monday.wall)), 0);
}

TEST_F(RememberedLevel, ThatWasOnlyFoundLeavesHalfOfTheRoomForKeysThatAreCharged) {
  const redis::KeyOperation first = key;
  for (std::size_t i = 0; i < redis::max_remembered_client_keys / 2; ++i) {
    ASSERT_TRUE(memory.has_room_to_spare(key));
    memory.note(key, {.settle_token = {.after = {.used = core::Cost{1}}}}, a_monday.wall);
    key.location.allowance = engine::AllowanceId{i};
  }
  EXPECT_FALSE(memory.has_room_to_spare(key));
  EXPECT_TRUE(memory.has_room_to_spare(first));
  see(7, a_monday.wall);
  EXPECT_EQ(memory.level_of(key.location, limit.rule, a_monday.wall), core::Cost{7});
}

TEST_F(RememberedLevel, ThatWasSpentSinceAResetIsPutBack) {
  see(4, a_monday.wall - 1min);
  memory.set_verified_until(core::never);
  see(10, a_monday.wall);
  memory.set_verified_until({});
  EXPECT_EQ(used_after(memory.on_loss({}, a_monday.wall)), 4);
}

TEST_F(RememberedLevel, FromBeforeAResetIsIgnoredIfItsReplyIsReadLate) {
  memory.note(key, {}, a_monday.wall, true);
  see(10, a_monday.wall - 1ms);
  EXPECT_EQ(memory.level_of(key.location, limit.rule, a_monday.wall), core::Cost{});
}

TEST_F(RememberedLevel, FromBeforeAResetStaysVoidForAsLongAsItWouldCount) {
  const core::Micros long_ago = a_monday.wall - 30h;
  for (const engine::Limit& each : {make_limit("a", Algorithm::token_bucket, "0/s", 10'000),
                                    make_limit("b", Algorithm::token_bucket, "1/min", 10'000)}) {
    limit = each;
    key = redis::KeyOperation::on(redis::Operation::put_back, {&limit, "key"},
                                  store.link.keys().location_of({&limit, "key"}),
                                  {.charged_to = engine::ChargeId{}});
    redis::LevelMemory of_resetter;
    redis::LevelMemory of_other;
    const core::State spent{.used = core::Cost{10'000}, .stamp = long_ago};
    of_other.note(key, {.settle_token = {.after = spent}}, long_ago);
    of_resetter.note(key, {}, long_ago + 1min, true);
    for (redis::LevelMemory* node : {&of_other, &of_resetter}) {
      node->set_verified_until(core::never);
      node->sweep(a_monday.wall);
      for (const redis::KeyOperation& operation : node->on_loss({}, a_monday.wall))
        store.link.send(operation);
    }
    store.run_until([this] { return store.link.idle(); });
    const Asked look{store, {{&limit, "key"}}, a_monday, engine::Intent::peek};
    EXPECT_EQ(look->used, core::Cost{}) << limit.name;
  }
}

TEST_F(RememberedLevel, IsPutBackThoughAHoldOfTheDayBeforeWasSettledLast) {
  see(3, a_monday.wall);
  key.edges = redis::calendar_edges(limit.rule, a_monday.wall - 24h);
  see(4, a_monday.wall);
  memory.set_verified_until(core::never);
  EXPECT_EQ(used_after(memory.on_loss({}, a_monday.wall)), 4);
}

}  // namespace
}  // namespace penstock::test
