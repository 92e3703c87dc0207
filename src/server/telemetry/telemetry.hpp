#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "limits/engine/engine.hpp"
#include "limits/engine/spin_lock.hpp"
#include "server/telemetry/refusal_log.hpp"
#include "server/telemetry/response_counts.hpp"
#include "server/telemetry/snapshot.hpp"

namespace penstock::telemetry {

/// Past so many limits or models on one worker, the rest are counted together under `other_name`.
inline constexpr std::size_t max_limits = 1000;
inline constexpr std::size_t max_models = 100;
inline constexpr std::string_view other_name = "(other)";

/// Counts what one worker's engine decides. Only a reader ever contends for its lock.
class Recorder final : public engine::Observer {
 public:
  void on_verdict(const engine::Verdict& verdict) override;
  void on_queue(const engine::Limit& limit, int change) override;
  void on_usage(const engine::Usage& usage) override;

  /// From any thread.
  void add_to(Snapshot& snapshot);
  /// Only for the worker's own thread.
  RefusalLog& refusals() { return refusals_; }

 private:
  struct Named {
    std::string name;
    Counts counts;
  };

  Counts& counts_of(const engine::Limit& limit);

  engine::SpinLock lock_;
  Counts requests_;
  std::unordered_map<engine::AllowanceId, Named> limits_;
  std::unordered_map<std::string, engine::Usage> models_;
  RefusalLog refusals_;
};

/// One process's recorders. Safe across threads.
class Telemetry {
 public:
  /// Each of these lasts as long as this object.
  Recorder& add_recorder();
  ResponseCounts& add_response_counts();

  Snapshot snapshot();
  ResponseTotals responses();

 private:
  std::mutex mutex_;
  std::list<Recorder> recorders_;
  std::list<ResponseCounts> response_counts_;
};

}  // namespace penstock::telemetry
