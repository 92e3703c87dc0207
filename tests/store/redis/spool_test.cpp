#include "store/journal/spool.hpp"

#include <fmt/format.h>

#include "stores.hpp"

namespace penstock::test {
namespace {

struct OnDisk : testing::Test {
  ~OnDisk() override { std::filesystem::remove_all(folder); }

  std::uintmax_t bytes_on_disk() const {
    std::uintmax_t bytes = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator{folder})
      bytes += entry.is_regular_file() ? entry.file_size() : 0;
    return bytes;
  }

  const std::filesystem::path folder = testing::TempDir() + fmt::format("spool-{}", redis::unique_number());
  const std::filesystem::path unsent = folder / "unsent";
  const redis::Options options = options_for(Server::shared());
  ScriptStore store{options};
};

TEST_F(OnDisk, ASpoolTakesNoMoreThanItsBoundUntilAPartIsDelivered) {
  store::Spool spool{unsent, "a", {.part_bytes = 200, .total_bytes = 1000}};
  const auto add = [&] {
    spool.append(std::string(96, 'x'));
    return spool.commit();
  };
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(add());
  EXPECT_FALSE(add());
  const std::vector<std::int64_t> parts = spool.close_parts();
  ASSERT_EQ(parts.size(), 5);
  EXPECT_EQ(spool.read(parts[0]).size(), 2);
  spool.remove(parts[0]);
  EXPECT_TRUE(add());
}

TEST_F(OnDisk, CallsInManyPartsAreAllDeliveredThoughSomeAreThereTwiceAndOutOfOrder) {
  store::Spool spool{unsent, "a", {.part_bytes = 300}};
  for (const int first : {21, 1}) {
    for (int number = first; number <= 40; ++number) {
      std::string event;
      redis::Packer{event}.number(number).text(std::to_string(number)).text("entry").text("");
      spool.append(event);
      ASSERT_TRUE(spool.commit());
    }
  }
  redis::CallOutbox outbox{store.loop, store.link, std::move(spool)};
  outbox.deliver_spool();
  ASSERT_TRUE(store.run_until([&] {
    outbox.tick();
    return outbox.idle();
  }));
  EXPECT_EQ(Server::shared().ask({"HLEN", redis::LedgerKeys{options.prefix}("calls")}).integer, 40);
  EXPECT_EQ(bytes_on_disk(), 0);
}

TEST_F(OnDisk, WhatAKeyOwesIsThereAtOnceAndOutdatedRecordsGo) {
  const auto node = std::make_shared<redis::Node>(redis::settings_of(options), 1, folder);
  redis::Link link{store.loop, node};
  const auto limit = make_limit("a", Algorithm::fixed_window, "1000000/day");
  {
    redis::OutageCosts costs{link};
    for (int owed = 1; owed <= 10'100; ++owed) costs.set(1, {&limit, "key", core::Cost{owed}}, a_monday.wall);
    costs.tick();
    costs.set(1, {&limit, "key", core::Cost{7}}, a_monday.wall);
    EXPECT_LT(bytes_on_disk(), 1000);
  }
  std::vector<store::Spool> left = node->take_abandoned_spools(redis::SpoolKind::costs);
  ASSERT_EQ(left.size(), 1);
  const std::vector<redis::KeyOperation> charges = redis::OutageCosts::charges_in(left[0], a_monday.wall);
  ASSERT_EQ(charges.size(), 1);
  EXPECT_EQ(charges[0].change, core::Cost{7});
}

}  // namespace
}  // namespace penstock::test
