#pragma once

#include <functional>

#include "limits/engine/deferred_queue.hpp"
#include "limits/engine/prefetch_batcher.hpp"
#include "store/sqlite/data_dir.hpp"

namespace penstock::store::local {

/// One worker's store when there is no shared one. Every decision is made in the process's memory store, and
/// those that must survive a restart are also recorded in the data folder. A request that changes a durable
/// limit's dollars, or settles a metered call, is pending until the end of the loop iteration, when one write
/// commits them all. One that `may_defer` may be pending too; the rest complete at once.
class LocalStore final : public engine::Store {
 public:
  /// `request_flush` asks the worker's loop for one call of `flush` before it next waits.
  LocalStore(sqlite::DataDir& data, const std::function<void()>& request_flush);

  engine::Completion decide(engine::StoreRequest& request, core::Instant now) override;
  engine::Completion settle(engine::StoreRequest& request, core::Instant now) override;

  /// Commits, and completes the pending requests.
  void flush();
  /// From now on `successor` decides and settles, since it has the counts. Nothing may be pending.
  void forward_to(engine::Store& successor) { successor_ = &successor; }

 private:
  struct Uncommitted {
    engine::StoreRequest* request;
    sqlite::Event event;
  };

  engine::Completion complete_after_commit(sqlite::DatabaseWriter& writer, Uncommitted change,
                                           core::Instant now);
  void take_back(engine::StoreRequest& request);

  sqlite::DataDir& data_;
  engine::MemoryStore& memory_;
  engine::Store* successor_ = nullptr;
  engine::PrefetchBatcher batcher_;
  sqlite::DatabaseWriter::Mark mark_{};  ///< Of the first of `uncommitted_`.
  engine::DeferredQueue<Uncommitted> uncommitted_;
};

}  // namespace penstock::store::local
