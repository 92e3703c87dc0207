#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "store/redis/link.hpp"

namespace penstock::redis {

/// A hold that a call may have been given.
struct ExpectedHold {
  std::string call;
  KeyOperation refund;
};

struct ChargedCalls {
  std::set<std::string> charged;  ///< The store has one of their holds, expired or not.
  std::set<std::string> unknown;  ///< The server of one of their holds failed.
};

/// It writes nothing, and asks in small pages.
void find_charged_calls(Link& link, std::vector<ExpectedHold> holds,
                        std::function<void(const ChargedCalls&)> reply);

}  // namespace penstock::redis
