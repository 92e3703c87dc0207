#pragma once

#include <penstock/client.hpp>

#include "limits/core/quantity.hpp"
#include "llm/prices.hpp"

namespace penstock::client {

/// A client's options, and what only the commands set.
struct Settings {
  ClientOptions options;
  llm::PriceList prices = llm::PriceList::builtin();  ///< Besides those of `options`.
  /// Each call holds its worst case, so that all of them together cannot cost more than this.
  std::optional<core::Money> budget{};

  std::optional<std::int64_t> requests_per_minute() const;
  std::optional<std::int64_t> tokens_per_minute() const;
};

/// One call and its callbacks. The callbacks come on the session's thread and must not throw.
struct Job {
  RawRequest request{};
  /// Called once, last. On failure the reply is also the error's.
  ReplyCallback on_done;
  std::function<void(std::string_view text)> on_text{};
  /// Under a budget, before the call leaves. Returning false cancels it.
  std::function<bool(core::Money most)> on_hold{};
};

/// Makes paced calls to one provider on a thread of its own. Safe across threads.
class Session {
 public:
  /// Throws std::invalid_argument for a wrong setting.
  explicit Session(Settings settings);
  /// Cancels the jobs that are still open.
  ~Session();

  void start(Job job);
  /// Runs `task` on the session's thread.
  void post(std::function<void()> task);
  /// Throws std::logic_error on the session's thread, where a wait for a job would never end.
  void expect_other_thread() const;
  /// Waits for the reply, giving its text to `on_text` on this thread as it comes. Throws `ClientError`.
  Reply stream(RawRequest request, const std::function<void(std::string_view)>& on_text);
  /// Cancels the jobs that the provider does not have yet.
  void withdraw_waiting();

  const Settings& settings() const { return settings_; }
  ClientStatistics statistics() const;

 private:
  class State;

  Settings settings_;
  std::unique_ptr<State> state_;
};

}  // namespace penstock::client
