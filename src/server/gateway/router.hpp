#pragma once

#include <functional>
#include <memory>

#include "server/gateway/context.hpp"
#include "server/gateway/parse_turn.hpp"

namespace penstock::gateway {

/// Evaluates the policy for one request, and notes the result in its context. A large body is inflated,
/// parsed and evaluated on another thread, so that the worker's other requests do not wait for it.
class Router {
 public:
  /// Gets the match, which lasts for this call, or null if the work failed with an exception.
  using Done = std::function<void(const policy::Match*)>;

  explicit Router(Context& context) : context_(context) {}

  /// On this thread. The match lasts until the worker's evaluator is next used.
  const policy::Match& route();

  /// Calls `on_turn` when the client's earlier large bodies are done with.
  void await_turn(net::Task on_turn);
  bool has_turn() const { return turn_ != nullptr; }
  /// Only after `await_turn`. The context has no body until `done` is called.
  void route_in_background(Done done);
  /// Gives up the turn. No callback comes after this.
  void stop();

  /// Whether the request is for a path that `WorkerState::intercept` serves.
  bool is_for_intercept() const;

 private:
  struct Job;

  const policy::Match& note(const policy::Match& found);

  Context& context_;
  std::shared_ptr<ParseTurn> turn_;
  std::shared_ptr<Job> job_;
};

}  // namespace penstock::gateway
