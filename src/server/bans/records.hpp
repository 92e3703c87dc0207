#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "limits/ledger/record_mirror.hpp"
#include "server/bans/list.hpp"

namespace penstock::bans {

/// Keeps a `List` and the store's records in step, so that bans and blocks last and reach every node. For the
/// mirror's thread.
class Records {
 public:
  /// The most bans in one write. With one write at a time, it bounds what a flood of bans costs the store.
  static constexpr std::size_t bans_per_write = 250;

  Records(ledger::RecordMirror& mirror, List& list);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;

  List& list() { return list_; }
  /// Reads what other nodes have changed.
  void refresh(ledger::Reply<bool> reply) { mirror_.refresh(std::move(reply)); }

  // Each of these stores `also` in the same write.
  /// Adds a block, or replaces the target's. It is in force here before the reply.
  void block(const Entry& entry, ledger::RecordChange also, ledger::Reply<ledger::ChangeResult> reply);
  /// Ends the target's block and its ban, and forgets its earlier bans.
  void lift(const Target& target, ledger::RecordChange also, ledger::Reply<ledger::ChangeResult> reply);

  /// Writes some of the bans that began on this node, unless the last write is still under way.
  void store_new_bans();
  bool is_writing() const { return is_writing_; }

  /// For a process that has passed its store to another: the bans that are not stored yet, each as text for
  /// that one's `adopt`.
  std::vector<std::string> take_new_bans();
  /// Treats the ban as one that began here. Throws std::invalid_argument.
  void adopt(std::string_view text);

 private:
  void follow(Kind kind, std::span<const ledger::Record* const> changed);
  std::vector<Entry> take_bans_to_store();

  ledger::RecordMirror& mirror_;
  List& list_;
  std::unordered_set<const ledger::Record*> stored_bans_;
  bool is_writing_ = false;
};

}  // namespace penstock::bans
