#include <future>
#include <penstock/redis.hpp>

#include "io/runtime/loop_thread.hpp"
#include "limits/engine/system_clock.hpp"
#include "limits/engine/threaded_store.hpp"
#include "store/redis/loop_store.hpp"

namespace penstock::redis {
namespace {

/// A `LoopStore` on a thread of its own. Calls that arrive together share a script.
class StoreOnThread final : public engine::ThreadedStore {
 public:
  explicit StoreOnThread(const Options& options) : node_(std::make_shared<Node>(settings_of(options))) {
    thread_.call([this] { on_loop_ = std::make_unique<OnLoop>(thread_.loop(), node_); });
    wait_for([this](net::Task done) { thread_.call([&] { on_loop_->store.when_ready(std::move(done)); }); });
  }
  StoreOnThread(const StoreOnThread&) = delete;
  StoreOnThread& operator=(const StoreOnThread&) = delete;
  ~StoreOnThread() override {
    wait_for([this](net::Task done) { thread_.call([&] { on_loop_->store.close(std::move(done)); }); });
    thread_.call([this] { on_loop_.reset(); });
  }

  engine::Completion decide(engine::StoreRequest& request, core::Instant /*now*/) override {
    return ask(request, &engine::Store::decide);
  }
  engine::Completion settle(engine::StoreRequest& request, core::Instant /*now*/) override {
    return ask(request, &engine::Store::settle);
  }

  // The caller's clock may be a virtual one, which leases must not be timed by.
  void start(engine::StoreRequest& request, Operation operation, net::Task done) override {
    thread_.loop().post([this, &request, operation, done = std::move(done)]() mutable {
      auto* const proxy = new Proxy{request, std::move(done)};
      if ((on_loop_->store.*operation)(*proxy, engine::system_now()) == engine::Completion::done)
        proxy->on_complete();
    });
  }

  void extend_expiry(const engine::ExpiryExtension& extension) override {
    thread_.loop().post(
        [this, extension] { on_loop_->store.expiry_extender().extend_expiry(extension.by_allowance); });
  }

 private:
  struct OnLoop {
    OnLoop(net::Loop& loop, const std::shared_ptr<Node>& node)
        : store(loop, node), sweep_timer(loop, [this, node] {
            node->local().store.sweep(engine::system_now());
            sweep_timer.start(std::chrono::seconds{1});
          }) {
      sweep_timer.start(std::chrono::seconds{1});
    }

    LoopStore store;
    net::Timer sweep_timer;
  };

  /// Takes a request's completion, which would otherwise come on the wrong thread. It then deletes itself.
  struct Proxy final : engine::StoreRequest {
    Proxy(engine::StoreRequest& request, net::Task then)
        : StoreRequest(request), original(request), done(std::move(then)) {}

    void on_complete() override {
      const std::unique_ptr<Proxy> self{this};
      original.unavailable = unavailable;
      original.settle_state = settle_state;
      done();
    }

    engine::StoreRequest& original;
    net::Task done;
  };

  engine::Completion ask(engine::StoreRequest& request, Operation operation) {
    wait_for([&](net::Task done) { start(request, operation, std::move(done)); });
    return engine::Completion::done;
  }

  /// Waits until the task that `begin` is given has been called.
  template <class Begin>
  static void wait_for(Begin begin) {
    const auto finished = std::make_shared<std::promise<void>>();
    const std::future<void> future = finished->get_future();
    begin([finished] { finished->set_value(); });
    future.wait();
  }

  std::shared_ptr<Node> node_;
  runtime::LoopThread thread_;
  std::unique_ptr<OnLoop> on_loop_;
};

}  // namespace

SharedStore connect(const Options& options) {
  return std::make_shared<StoreOnThread>(options);
}

SharedStore connect(const std::string& url) {
  return connect(Options{.url = url});
}

}  // namespace penstock::redis
