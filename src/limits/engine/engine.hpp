#pragma once

#include <memory>
#include <span>

#include "limits/engine/permit.hpp"

namespace penstock::engine {

class PermitPool;
class WaitLines;

/// Gives an engine the time, and calls `Engine::poll` when asked: an event loop, a blocked thread or a
/// virtual clock.
class Driver {
 public:
  virtual ~Driver() = default;
  virtual Instant now() = 0;
  /// Asks for one `Engine::poll` at this steady time or soon after, in place of any earlier request.
  virtual void poll_at(Micros steady) = 0;
  /// Asks for one `Engine::poll` soon. Called from any thread, so it must only signal.
  virtual void poll_soon() = 0;
};

/// Sees each request's final verdict on a charge, on the engine's thread.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_verdict(const Verdict& verdict) = 0;
  /// A request began (+1) or ceased (-1) to wait in this limit's line, or to be held by its leaky bucket.
  virtual void on_queue(const Limit& /*limit*/, int /*change*/) {}
  /// A metered call is being settled.
  virtual void on_usage(const Usage& /*usage*/) {}
};

/// Sees what may change how much keys have spent, on the engine's thread.
class SpendWatcher {
 public:
  virtual ~SpendWatcher() = default;
  /// The final verdict on a request that asked to be charged.
  virtual void on_verdict(const Verdict& verdict) = 0;
  /// The store has replaced the holds among these charges with their final costs.
  virtual void on_settled(std::span<const Charge> charges) = 0;
};

/// How a request wants its charges handled.
struct AcquireOptions {
  Intent intent = Intent::charge;
  /// Wait in line for up to this long in place of a refusal; may be `core::never`.
  Micros max_wait{};
  /// Without a `max_wait`: how long to wait while only other calls' holds of tokens or dollars are in the
  /// way.
  Micros max_wait_for_holds{};
  /// Stay pending during a leaky bucket's delay. If false, the caller must wait out `Verdict::delay`.
  bool serve_delay = true;
  /// The store may defer the decision to the end of the loop iteration, to batch it.
  bool may_defer = false;
  /// A `peek` that is refused ends the request, so the observer is told of it as of a refused charge.
  bool reports_refusal = false;
  /// For a metered call: what to record if it is never settled. Copied.
  const Usage* usage = nullptr;
  /// Keeps the charges' limits alive until the store has finished, which may be after the permit is
  /// destroyed.
  std::shared_ptr<const void> pin;
};

/// Turns charges into permits, on one thread. Engines that share limits share a `WaitLines`. It must outlive
/// its permits, and its store must complete no request after it is destroyed.
class Engine {
 public:
  Engine(Store& store, WaitLines& lines, Driver& driver, Observer* observer = nullptr);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Copies the charges and their keys, and allocates nothing once warm. If the permit is pending,
  /// `listener.on_decided` is called when it no longer is. Throws what `check_charges` throws.
  [[nodiscard]] Permit acquire(std::span<const Charge> charges, AcquireOptions options,
                               PermitListener& listener);

  /// Retries the waiting permits whose timer is due or that have reached the front of their line.
  void poll();

  /// Hands the engine and its permits over to the calling thread. At first they belong to the one that made
  /// it.
  void adopt_thread();

  /// Null, as at first, for none.
  void set_watcher(SpendWatcher* watcher);

  Instant now() const;
  /// Whether no permit is open and no store request is pending: a draining server waits for this.
  bool idle() const;

 private:
  std::unique_ptr<PermitPool> pool_;
};

}  // namespace penstock::engine
