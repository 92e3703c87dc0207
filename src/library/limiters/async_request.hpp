#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "library/limiters/callback_thread.hpp"
#include "library/limiters/open_request.hpp"
#include "limits/engine/threaded_store.hpp"

namespace penstock::detail {

/// Lets an engine on the callback thread use a store that would block it.
class NonBlockingStore : public engine::Store {
 public:
  engine::Completion decide(engine::StoreRequest& request, core::Instant now) final;
  /// Done at once, on any thread. The store takes a copy, and finishes it before it closes.
  engine::Completion settle(engine::StoreRequest& request, core::Instant now) final;

 protected:
  /// `owner` keeps the store alive.
  NonBlockingStore(std::shared_ptr<const void> owner, engine::Store& store)
      : owner_(std::move(owner)), store_(store), threaded_(dynamic_cast<engine::ThreadedStore*>(&store)) {}

  /// Called on the callback thread, to complete a decision.
  virtual void on_store_done(engine::StoreRequest& request) = 0;

 private:
  std::shared_ptr<const void> owner_;
  engine::Store& store_;
  engine::ThreadedStore* threaded_;
};

/// A request that the callback thread drives. It owns itself until it has ended.
class AsyncRequest final : NonBlockingStore,
                           public OpenRequest,
                           public std::enable_shared_from_this<AsyncRequest> {
 public:
  struct Ask {
    std::vector<engine::Charge> charges;  ///< Those with no key get `key`.
    std::string key;
    engine::AcquireOptions options;
    std::stop_token stop;
    /// Called once, on the callback thread. It takes over the request, and must have it `end`.
    std::function<void(OpenRequest&)> on_decided;
  };

  /// `owner` keeps the store and `shared` alive.
  AsyncRequest(std::shared_ptr<const void> owner, engine::Store& store, const Shared& shared, Ask ask);

  void start();
  void end() override;

 private:
  void poll_soon() override;
  void on_store_done(engine::StoreRequest& request) override;
  std::function<void()> poll_task();
  /// After the engine has run: waits for its next poll, or hands the decided request over.
  void proceed();

  Ask ask_;
  std::shared_ptr<AsyncRequest> self_;
  bool is_handed_over_ = false;  ///< Only for the callback thread.
  std::optional<CallbackThread::TaskId> timer_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace penstock::detail
