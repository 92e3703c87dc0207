#pragma once

#include <cstdint>

namespace penstock::alerts {

struct Counts {
  std::uint64_t undelivered = 0;  ///< Now, of all nodes. The rest are this node's, since its start.
  std::uint64_t delivered = 0;
  std::uint64_t failed = 0;
  std::uint64_t dropped = 0;
};

}  // namespace penstock::alerts
