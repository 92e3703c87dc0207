#pragma once

#include <list>
#include <string>
#include <vector>

#include "store/redis/batch.hpp"
#include "store/redis/node.hpp"

namespace penstock::redis {

/// The most script calls whose outcome one connection waits to learn.
inline constexpr std::size_t max_calls_in_doubt = 1000;

/// Finds out what a script call did when its reply was lost. The script leaves a copy of its reply under a
/// receipt's key. That key is used again only once its call's outcome is known, so a connection needs few.
/// If a Cluster refuses it, because some slot is moving, the call gets another: see `Receipt::Place`.
class Receipts {
 public:
  Receipts(resp::Client& client, const Node& node) : client_(client), node_(node) {}

  /// A receipt whose key is on the batch's server.
  Receipt take(const Batch& batch);
  /// For a batch that did not run, since the server refused its receipt.
  void replace_refused(Batch& batch);
  /// For a call whose outcome is known.
  void give_back(Receipt receipt);
  /// Calls each reader once the outcome is known, or known to be lost. The call cannot run after `deadline`.
  void look_up(Receipt receipt, resp::Clock::time_point deadline, std::vector<OnLateResults> readers);

  /// Call it a few times a second.
  void tick();
  bool idle() const { return doubts_.empty(); }

 private:
  struct Doubt {
    Receipt receipt;
    resp::Clock::time_point deadline;
    std::vector<OnLateResults> readers;
    std::uint64_t rollbacks = 0;  ///< The node's count when the reply was lost.
    bool is_being_read = false;
    bool is_resolved = false;
  };

  Receipt new_receipt(const KeyLocation& location, Receipt::Place place);
  /// A tag of some other slot of the same server, if one is soon found.
  std::string tag_beside(resp::Slot slot);
  void on_copy(Doubt& doubt, const std::string& copy, bool may_yet_run);

  resp::Client& client_;
  const Node& node_;
  std::vector<Receipt> free_;
  std::list<Doubt> doubts_;
  std::uint64_t last_serial_ = 0;
  std::uint64_t last_tag_ = 0;
  int calls_to_skip_usual_ = 0;
};

}  // namespace penstock::redis
