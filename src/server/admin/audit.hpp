#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "limits/ledger/record_mirror.hpp"
#include "server/admin/api_request.hpp"

namespace penstock::admin {

/// The changes that were made through the admin API, on any node. Its entries are numbered, and lie in a ring
/// of run-time records. For the mirror's thread. It must be owned by a shared pointer.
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

  /// What to respond to `request` through. If the request changes something, the response waits until its
  /// entry is stored, or the store has failed. A deletion that the list shows to be a repeat succeeds.
  Respond recording(const ApiRequest& request, std::string address, Respond respond);
  /// `GET /v1/audit`
  void serve(const ApiRequest& request, const Respond& respond);
  /// Stores the entries that are waiting. Call it now and then.
  void flush();

 private:
  /// A record's value is its number, a space, and then this: `RESOURCE METHOD JSON`, where the first is a
  /// digest of the request's path and query.
  struct Unstored {
    std::string text;
    std::function<void()> release;  ///< Sends the response. Empty once it has.
    std::int64_t tried_as = 0;      ///< Its number in the last write, which may have succeeded with no reply.
  };

  std::string slot_of(std::int64_t number) const { return std::to_string(number % capacity_); }
  std::int64_t number_in_slot_of(std::int64_t number) const;
  /// What follows the number in that entry, if the list still has it.
  std::optional<std::string_view> text_of(std::int64_t number) const;
  void find_last(bool in_every_slot);
  bool was_deleted(const std::string& resource);

  void add(std::string text, std::function<void()> release);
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
  bool is_writing_ = false;
  bool is_failing_ = false;
};

}  // namespace penstock::admin
