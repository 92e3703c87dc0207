#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/pool/free_list.hpp"
#include "library/limiters/open_request.hpp"

namespace penstock::detail {

void sleep_for(Clock* clock, core::Micros span);

/// A request that the caller's thread drives, sleeping between polls.
class BlockingRequest final : public OpenRequest {
 public:
  /// Requests that have ended, kept for reuse. Safe across threads.
  class Spares {
   public:
    /// It comes back at its `end`.
    BlockingRequest* take(engine::Store& store, const Shared& shared);

   private:
    friend BlockingRequest;
    engine::SpinLock lock_;
    pool::FreeList<std::unique_ptr<BlockingRequest>> requests_;
  };

  BlockingRequest(engine::Store& store, const Shared& shared, Spares& spares)
      : OpenRequest(store, shared), spares_(spares) {}

  /// Blocks until the permit is decided or `stop` withdraws it.
  void acquire(std::span<const engine::Charge> charges, engine::AcquireOptions options,
               const std::stop_token& stop);
  void end() override;

 private:
  void poll_soon() override;
  void sleep();

  Spares& spares_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
};

}  // namespace penstock::detail
