#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "limits/ledger/record_mirror.hpp"
#include "server/admin/api_request.hpp"

namespace penstock::admin {

/// The changes that were made through the admin API, on any node. Its entries are numbered, and lie in a ring
/// of run-time records. For the mirror's thread. It must be owned by a shared pointer.
///
/// An entry is written after its change, whose result it shows. So that a crash between the two loses
/// nothing, the change's own write has a draft, which the entry's deletes. A draft that is left becomes an
/// entry.
class AuditList : public std::enable_shared_from_this<AuditList> {
 public:
  static constexpr std::int64_t max_entries = 10'000;
  /// The most that wait for a store that has failed.
  static constexpr std::size_t max_unstored = 1000;
  /// Longer old or new values are cut to this.
  static constexpr std::size_t max_value_bytes = 4096;

  AuditList(ledger::RecordMirror& mirror, std::string node, std::function<core::Micros()> wall_clock,
            std::int64_t capacity = max_entries)
      : mirror_(mirror), node_(std::move(node)), wall_clock_(std::move(wall_clock)), capacity_(capacity) {}

  struct Recording {
    Respond respond;
    DraftEntry draft{};  ///< Empty for a GET.
  };

  /// What to respond to `request` through. If the request changes something, the response waits until its
  /// entry is stored, or the store has failed. A deletion that the list shows to be a repeat succeeds.
  Recording recording(const ApiRequest& request, std::string address, Respond respond);
  /// `GET /v1/audit`
  void serve(const ApiRequest& request, const Respond& respond);
  /// Lists the drafts that any node has left behind, and stores the entries that are waiting. Call it now and
  /// then.
  void catch_up();

 private:
  /// A record's value is its number, a space, and then this: `RESOURCE METHOD JSON`, where the first is a
  /// digest of the request's path and query.
  struct Unstored {
    std::string text;
    std::function<void()> release;  ///< Sends the response. Empty once it has.
    std::int64_t tried_as = 0;      ///< Its number in the last write, which may have succeeded with no reply.
    std::string draft{};            ///< The name of its draft, if it has one.
    std::optional<std::int64_t> left_as{};  ///< The draft's version, if this entry is made of it.
  };

  std::string slot_of(std::int64_t number) const { return std::to_string(number % capacity_); }
  std::int64_t number_in_slot_of(std::int64_t number) const;
  /// What follows the number in that entry, if the list still has it.
  std::optional<std::string_view> text_of(std::int64_t number) const;
  void find_last(bool in_every_slot);
  bool was_deleted(const std::string& resource);

  std::string open_draft();
  void add(Unstored entry);
  void flush();
  void write(int tries_left);
  void write_after_refresh(int tries_left);
  void end_write(std::size_t stored, const std::string& error);
  Response page(const ApiRequest& request, const std::string& error);

  ledger::RecordMirror& mirror_;
  std::string node_;
  std::function<core::Micros()> wall_clock_;
  std::int64_t capacity_;
  std::optional<std::int64_t> last_;  ///< The newest entry's number, once the ring has been searched.
  std::deque<Unstored> unstored_;
  /// Begins the names of new drafts. Names are used again, since a store remembers each deleted record.
  std::string draft_series_;
  std::set<std::string> open_drafts_;  ///< Those of requests under way here, and of `unstored_`.
  std::optional<std::set<std::string>> stored_drafts_;  ///< Any node's, once they are followed.
  bool is_writing_ = false;
  bool is_failing_ = false;
};

}  // namespace penstock::admin
