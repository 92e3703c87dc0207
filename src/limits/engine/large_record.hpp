#pragma once

#include <memory>
#include <optional>

#include "base/pool/free_list.hpp"
#include "limits/engine/key_record.hpp"

namespace penstock::engine {

/// A key's record when it does not fit in a slot: it has a log, open holds or very large amounts.
struct LargeRecord {
  core::State state;
  Cost held;
  core::CostLog log;
  std::optional<core::Rate> rate;  ///< Of its last decision. Unknown for a key from another process.
};

/// Keeps a few large records for reuse, so that a hold allocates nothing.
class LargeRecordPool {
 public:
  LargeRecord* take() {
    std::unique_ptr<LargeRecord> large = spare_.take();
    return large ? large.release() : new LargeRecord;
  }

  void give_back(LargeRecord* large) {
    std::unique_ptr<LargeRecord> owned{large};
    if (spare_.size() >= max_spare || owned->log.bytes() > max_spare_log_bytes) return;
    owned->log.drop_through(core::never);
    spare_.put(std::move(owned));
  }

 private:
  static constexpr std::size_t max_spare = 128;
  static constexpr std::size_t max_spare_log_bytes = 256;

  pool::FreeList<std::unique_ptr<LargeRecord>> spare_;
};

}  // namespace penstock::engine
