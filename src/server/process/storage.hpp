#pragma once

#include <atomic>
#include <memory>

#include "io/net/loop.hpp"
#include "limits/ledger/shared_holds.hpp"
#include "policy/config/config.hpp"
#include "store/sqlite/data_dir.hpp"

namespace penstock::redis {
class Node;
}

namespace penstock::process {

/// One worker's handle on the store and the ledger.
class WorkerStore {
 public:
  virtual ~WorkerStore() = default;
  virtual engine::Store& store() = 0;
  virtual ledger::Ledger& ledger() = 0;
  /// Null unless the store is shared.
  virtual ledger::SharedHolds* shared_holds() { return nullptr; }
  /// Extends the expiry of stored keys whose limits now refill more slowly. One worker does it for all.
  virtual void extend_expiries(const engine::DurationsByAllowance& spans) = 0;
  /// The same for a start. A data folder has done it on opening.
  virtual void extend_expiries_if_slower(const engine::RulesByAllowance& /*rules*/) {}
  /// Each begins its work when first asked, and returns true once that has succeeded or failed.
  virtual bool connected() { return true; }
  virtual bool closed() { return true; }
  // For an upgrade, which moves the counts unless the store is shared.
  /// Completes every pending request.
  virtual void flush() {}
  virtual void forward_to(engine::Store& /*successor*/) {}
};

/// Where the process keeps what keys have used. Only this knows which store that is.
class Storage {
 public:
  /// Throws std::runtime_error if the config needs its `data_dir`, and that cannot be used.
  explicit Storage(const config::Config& config);
  /// Leaves `data_dir` alone until `prepare`, since another process may still have it.
  struct Unprepared {};
  Storage(const config::Config& config, Unprepared /*tag*/);

  /// Makes ready what a new config needs, or throws as above.
  void prepare(const config::Config& config);
  /// The records in a `data_dir` that another process still has. None if this config would not open it.
  std::vector<ledger::Record> copy_records(const config::Config& config) const;
  /// Called on the worker's thread, where the result is also destroyed.
  std::unique_ptr<WorkerStore> open(net::Loop& loop);
  /// Frees idle keys and logs evictions. Called once a second, on the main thread.
  void sweep();
  /// Call it when the workers' stores have closed. Returns false, having logged it, if some data was lost.
  bool close();

  /// With a shared store, what this node decides with during an outage.
  engine::MemoryStore& memory();
  store::sqlite::DataDir& data_dir() { return data_dir_; }

 private:
  bool needs_data_dir(const config::Config& config) const;
  void trim_heap(std::size_t keys);

  engine::MemoryStore memory_;
  engine::MemoryStore::Counts reported_;
  std::size_t peak_keys_ = 0;  ///< Since memory was last given back.
  std::atomic<core::Micros> keep_calls_;
  store::sqlite::DataDir data_dir_;
  std::shared_ptr<redis::Node> node_;  ///< Null without a shared store.
};

// These read the config's store, beside any server that is using it. They throw std::runtime_error.
ledger::UsageReport read_stored_usage(const config::Config& config, const ledger::UsageQuery& query);
std::vector<ledger::CallRecord> read_stored_calls(const config::Config& config,
                                                  const ledger::CallQuery& query);

}  // namespace penstock::process
