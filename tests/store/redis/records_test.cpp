#include <gmock/gmock.h>

#include "limits/ledger/record_mirror.hpp"
#include "stores.hpp"

namespace penstock::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A node that follows the tenants.
class RecordReader {
 public:
  explicit RecordReader(const redis::Options& options) : node(options) {
    mirror.follow("tenant", [this](auto changed) {
      for (const ledger::Record* record : changed)
        told_.push_back(record->name + " " + record->value.value_or("gone"));
    });
    refresh();
  }

  /// What the follower has been told since the last call.
  std::vector<std::string> refresh() {
    node.run_until([&] { return wait<bool>([&](auto reply) { mirror.refresh(reply); }).error.empty(); });
    std::ranges::sort(told_);
    return std::exchange(told_, {});
  }
  ledger::ChangeResult change(const std::vector<ledger::RecordChange>& changes) {
    const auto start = [&](auto reply) { mirror.change(changes, ledger::Durability::replicated, reply); };
    ledger::ChangeResult result = wait<ledger::ChangeResult>(start).value;
    told_.clear();
    return result;
  }
  bool set(const std::string& name, std::optional<std::string> value) {
    return change({{"tenant", name, std::move(value)}}).stored;
  }

  template <class Value, class Start>
  ledger::Result<Value> wait(Start start) {
    std::optional<ledger::Result<Value>> result;
    start([&](ledger::Result<Value> given) { result = std::move(given); });
    node.run_until([&] { return result.has_value(); });
    return result.value();
  }

  WholeNode node;
  core::Micros clock_shift{};
  ledger::RecordMirror mirror{node.store.ledger(),
                              [this] { return engine::system_now().wall + clock_shift; }};

 private:
  std::vector<std::string> told_;
};

class FleetRecords : public testing::Test {
 protected:
  std::vector<std::string> as_a_new_node_sees_them() {
    RecordReader fresh{options};
    std::vector<std::string> lines;
    for (const char* name : {"a", "b", "c"}) {
      if (const ledger::Record* record = fresh.mirror.find("tenant", name))
        lines.push_back(record->name + " " + *record->value);
    }
    return lines;
  }
  void restart_from_snapshot() {
    server.kill();
    server.start();
  }
  /// As a node of release 0.1.0 changes a tenant.
  void change_in_format_1(const std::string& name, const std::string& value) {
    value.empty() ? server.ask({"HDEL", old_tenants, name}) : server.ask({"HSET", old_tenants, name, value});
    server.ask({"INCR", old_tenants + "-version"});
  }

  Server server;
  redis::Options options = options_for(server);
  std::string old_tenants = redis::LedgerKeys{options.prefix}.in_format_1("tenants");
  RecordReader one{options};
  RecordReader two{options};
};

TEST_F(FleetRecords, ANodeIsToldOnlyOfWhatChanged) {
  std::vector<ledger::RecordChange> many;
  many.reserve(2 * ledger::records_per_page);
  for (std::size_t i = 0; i < 2 * ledger::records_per_page; ++i)
    many.push_back({"tenant", std::to_string(i), "v"});
  ASSERT_TRUE(one.change(many).stored);
  EXPECT_EQ(two.refresh().size(), many.size());
  one.set("7", "new");
  one.set("8", {});
  EXPECT_THAT(two.refresh(), ElementsAre("7 new", "8 gone"));
  EXPECT_THAT(two.refresh(), IsEmpty());
}

TEST_F(FleetRecords, ChangesFromAnOldVersionAreAllRefused) {
  one.set("a", "first");
  const std::int64_t first = one.mirror.version_of("tenant", "a");
  EXPECT_FALSE(two.change({{"tenant", "b", "new"}, {"tenant", "a", "stale", core::never, 0}}).stored);
  const ledger::ChangeResult result = two.change({{"tenant", "a", "second", core::never, first}});
  EXPECT_TRUE(result.stored);
  EXPECT_EQ(result.replicated, false);
  EXPECT_FALSE(one.change({{"tenant", "a", "stale", core::never, first}}).stored);
  EXPECT_THAT(as_a_new_node_sees_them(), ElementsAre("a second"));
}

TEST_F(FleetRecords, AnExpiredRecordDoesNotGiveWayToItsOlderVersion) {
  one.set("a", "for good");
  server.ask({"SAVE"});
  one.change({{"tenant", "a", "brief", engine::system_now().wall + 1h}});
  one.clock_shift = 2h;
  EXPECT_THAT(one.refresh(), ElementsAre("a gone"));
  restart_from_snapshot();
  one.refresh();
  EXPECT_THAT(as_a_new_node_sees_them(), IsEmpty());
}

TEST_F(FleetRecords, WhatARollbackLostIsPutBackEvenIfTheStoreHasMovedOn) {
  one.set("a", "with a key");
  one.set("b", "doomed");
  server.ask({"SAVE"});
  one.set("a", "revoked");
  one.set("b", {});
  restart_from_snapshot();
  two.refresh();
  for (const char* value : {"1", "2", "3"}) ASSERT_TRUE(two.set("c", value));

  EXPECT_THAT(one.refresh(), ElementsAre("c 3"));
  EXPECT_EQ(one.node.store.ledger().health().rollbacks, 1);
  EXPECT_THAT(two.refresh(), ElementsAre("a revoked", "b gone"));
  EXPECT_THAT(as_a_new_node_sees_them(), ElementsAre("a revoked", "c 3"));
}

TEST_F(FleetRecords, AnEmptiedStoreGetsTheNewestVersionThatAnyNodeKnows) {
  one.set("a", "old");
  two.refresh();
  one.set("a", "new");
  server.ask({"FLUSHALL"});
  EXPECT_FALSE(two.set("b", "too early"));
  two.refresh();
  one.refresh();
  EXPECT_THAT(as_a_new_node_sees_them(), ElementsAre("a new"));
}

TEST_F(FleetRecords, AnAcceptedRollbackIsFollowedOnce) {
  one.set("a", "old");
  server.ask({"SAVE"});
  one.set("a", "new");
  one.set("b", "new");
  two.wait<bool>([&](auto reply) { two.node.store.ledger().records().accept_loss(reply); });
  one.refresh();
  restart_from_snapshot();
  EXPECT_THAT(one.refresh(), ElementsAre("a old", "b gone"));
  EXPECT_THAT(as_a_new_node_sees_them(), ElementsAre("a old"));
}

TEST_F(FleetRecords, TenantsPassBothWaysBetweenFormatsDuringAnUpgrade) {
  for (const char* name : {"a", "b"}) change_in_format_1(name, "old");
  EXPECT_THAT(one.refresh(), ElementsAre("a old", "b old"));
  one.set("a", "new");
  EXPECT_EQ(server.ask({"HGET", old_tenants, "a"}).text, "new");
  EXPECT_EQ(server.ask({"GET", old_tenants + "-version"}).text, "3");
  change_in_format_1("b", "");
  EXPECT_THAT(two.refresh(), ElementsAre("a new", "b gone"));

  server.ask({"HSET", redis::LedgerKeys{options.prefix}("records:state"), "close_at", "1"});
  one.refresh();
  EXPECT_EQ(server.ask({"GET", old_tenants + "-version"}).code(), "WRONGTYPE");
  EXPECT_TRUE(one.set("c", "new"));
  EXPECT_THAT(as_a_new_node_sees_them(), ElementsAre("a new", "c new"));
}

TEST_F(FleetRecords, ANodeOfFormat1ChangesNoTenantWhileThereIsOneThatItCannotRead) {
  // Such a node reads the count as a number, and its script compares that with the stored text.
  const auto old_node_may_change = [&] {
    const std::string count = server.ask({"GET", old_tenants + "-version"}).text;
    return std::to_string(std::stoll(count)) == count;
  };
  one.set("a", R"({"format":1})");
  EXPECT_TRUE(old_node_may_change());
  one.set("a", R"({"format":2})");
  one.set("b", R"({"format":1})");
  EXPECT_FALSE(old_node_may_change());
  one.set("a", std::nullopt);
  EXPECT_TRUE(old_node_may_change());
}

TEST_F(FleetRecords, ARevocationInFormat1OutlastsARollbackToBeforeTheUpgrade) {
  change_in_format_1("a", "with a key");
  server.ask({"SAVE"});
  change_in_format_1("a", "revoked");
  one.refresh();
  restart_from_snapshot();
  one.refresh();
  EXPECT_THAT(as_a_new_node_sees_them(), ElementsAre("a revoked"));
}

TEST_F(FleetRecords, TheKeysOfFormat1MayBeDeletedAfterAnUpgrade) {
  change_in_format_1("a", "old");
  one.refresh();
  server.ask({"DEL", old_tenants, old_tenants + "-version"});
  EXPECT_TRUE(one.set("b", "new"));
  EXPECT_THAT(as_a_new_node_sees_them(), ElementsAre("a old", "b new"));
}

TEST_F(FleetRecords, AFullStoreIsStillFollowed) {
  one.set("a", "revoked");
  server.ask({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_THAT(two.refresh(), ElementsAre("a revoked"));
}

}  // namespace
}  // namespace penstock::test
