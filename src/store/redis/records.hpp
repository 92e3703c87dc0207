#pragma once

#include <string>
#include <vector>

#include "limits/ledger/ledger.hpp"
#include "store/redis/key_operation.hpp"
#include "store/redis/ledger_keys.hpp"

// How calls and usage are kept in the ledger. A field that is missing at the end of a value reads as empty.
namespace penstock::redis {

class Link;

/// The name of the set of tenants that have usage on a day. With `:TENANT` it hashes that tenant's rows.
std::string usage_of_day(std::chrono::sys_days day);

/// What sets a row apart from its tenant's others.
std::string pack_row_name(const ledger::UsageRow& row);
std::string pack_sums(const engine::Usage& usage);
ledger::UsageRow unpack_row(std::string tenant, std::string_view name, std::string_view sums);

std::string pack_call_record(Micros admitted_at, const engine::Usage& usage);
/// Its id is kept beside it.
ledger::CallRecord unpack_call_record(std::string_view bytes);

/// `wall` is about now: a calendar's windows are packed as they are then.
void pack_operation(Packer& out, const KeyOperation& operation, Micros wall);
KeyOperation unpack_operation(Unpacker& in);
/// Whether the operation is for a fixed window that is over by `wall`.
bool window_has_ended(const KeyOperation& operation, Micros wall);

/// The ledger's entry for a metered call that still needs something done. It is written before the call is
/// charged, and changed before the call is settled, so that whatever a dead node left can be found.
struct UnsettledCall {
  enum class Stage : std::uint8_t {
    open,          ///< In flight. If its node is dead, it is an orphaned hold.
    unknown_fate,  ///< Ended, as an orphaned hold.
    booked,        ///< In the usage. Only its settlements are left.
    deciding,      ///< Admitted only if the store has one of the holds that `refunds` name.
  };

  std::string node;
  Micros held_at{};
  engine::Usage usage;
  std::vector<KeyOperation> refunds{};  ///< What gives its dollars back.
  Stage stage = Stage::open;
  std::vector<KeyOperation> settlements{};  ///< Those that the store may not have had. Each applies once.

  /// Whether it is too old to be released: two months have passed, and no limit would take a refund.
  bool is_past_release(Micros wall) const;

  std::string pack() const;
  static UnsettledCall unpack(std::string_view bytes);
  static UnsettledCall unpack_format_1(std::string_view bytes);
};

/// One call of calls.lua.
class CallsJob {
 public:
  static const resp::Script& script();

  CallsJob(const LedgerKeys& names, std::vector<std::string> arguments);

  void add(std::string argument) { arguments_.push_back(std::move(argument)); }
  void add_key(std::string key) { keys_.push_back(std::move(key)); }
  /// Adds what the script's `add_usage` reads.
  void add_row(const ledger::UsageRow& row);
  /// Adds what the script's `book` reads. `record` is from `pack_call_record`.
  void add_call(const std::string& record);

  std::string command() const { return script_command(script(), keys_, arguments_); }
  void run(Link& link, resp::OnReply on_reply) const;

 private:
  const LedgerKeys& names_;
  std::vector<std::string> keys_;
  std::vector<std::string> arguments_;
};

}  // namespace penstock::redis
