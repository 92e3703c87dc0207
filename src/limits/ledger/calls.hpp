#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "limits/ledger/usage.hpp"

namespace penstock::ledger {

inline constexpr core::Micros default_keep_calls = std::chrono::days{30};

/// One metered call, as it counts in the usage.
struct CallRecord {
  std::string id;
  core::Micros admitted_at{};  ///< Wall time.
  engine::Usage usage;
  std::int64_t sequence = 0;  ///< Larger for a call that was admitted later.
};

/// Where a call stands in a list, which begins with the largest.
struct CallPosition {
  auto operator<=>(const CallPosition&) const = default;

  std::int64_t nano_usd = 0;  ///< Zero unless the list is by cost.
  std::int64_t sequence = 0;
  std::string id;
};

struct CallQuery {
  CallPosition position_of(const CallRecord& call) const;

  Filter filter{};
  std::optional<core::Money> over{};        ///< Only calls that cost more than this.
  std::optional<std::string> request_id{};  ///< Penstock's or the provider's.
  bool dearest_first = false;               ///< Otherwise the latest first.
  std::optional<CallPosition> after{};      ///< That of the previous page's last call.
  std::size_t limit = 100;
};

/// Keeps one page of the calls that it is given in any order.
class CallPicker {
 public:
  explicit CallPicker(CallQuery query) : query_(std::move(query)) {}

  const CallQuery& query() const { return query_; }
  void add(CallRecord call);
  /// The page's last call, once the page is full. Otherwise null.
  const CallRecord* last() const;
  /// Call it once.
  std::vector<CallRecord> finish();

 private:
  CallQuery query_;
  std::map<CallPosition, CallRecord, std::greater<>> page_;
};

}  // namespace penstock::ledger
