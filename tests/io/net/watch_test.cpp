#include "io/net/watch.hpp"

#include <gmock/gmock.h>
#include <sys/eventfd.h>

#include <deque>
#include <vector>

#include "io/net/descriptor.hpp"
#include "io/net/loop.hpp"

namespace penstock::net {
namespace {

TEST(Watch, ManyReadySocketsAreServedInSmallBatchesAndBeforeOtherWork) {
  Loop loop;
  std::deque<Descriptor> descriptors;
  std::deque<Watch> watches;
  int reads = 0;
  std::vector<int> reads_at_flushes;
  int reads_at_other_work = 0;
  Deferred flush{loop, [&] { reads_at_flushes.push_back(reads); }};
  loop.post([&] {
    loop.post([&] {
      reads_at_other_work = reads;
      loop.stop();
    });
    for (int i = 0; i < 64; ++i) {
      const auto read = [&, i] {
        watches[i].clear_ready(Watch::readable);
        watches[i].want(0);
        ++reads;
        flush.schedule();
      };
      watches.emplace_back(loop, descriptors.emplace_back(::eventfd(1, EFD_CLOEXEC)), read)
          .want(Watch::readable);
    }
  });
  loop.run();

  ASSERT_THAT(reads_at_flushes, testing::SizeIs(testing::Ge(4U)));
  EXPECT_LE(reads_at_flushes.front(), 16);
  EXPECT_EQ(reads_at_other_work, 64);
}

}  // namespace
}  // namespace penstock::net
