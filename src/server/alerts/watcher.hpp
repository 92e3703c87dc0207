#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "limits/engine/engine.hpp"
#include "policy/config/alerts.hpp"

namespace penstock::alerts {

/// A key that may have reached a threshold. Only the store can say, since it knows all nodes' spending.
struct Candidate {
  engine::Limit limit;  ///< At its size for the key, when a request last met it.
  core::Cost budget{};  ///< See `Standing::budget`.
  bool is_account = false;
  bool has_holds = false;
  core::Cost at_most{};  ///< The most that it can have spent, as far as this node knows.
  core::Cost refused{};  ///< The most that a refused request needed.
};

/// By limit and key.
using Candidates = std::map<std::pair<engine::AllowanceId, std::string>, Candidate>;

/// Takes candidates from any thread to the one that checks them.
class Inbox {
 public:
  /// `wake` is called when the first candidate comes, on that thread.
  explicit Inbox(std::function<void()> wake) : wake_(std::move(wake)) {}

  /// Does nothing if there are too many. The key's next request brings it again.
  void add(const engine::Charge& charge, core::Cost at_most, core::Cost refused);
  Candidates take();
  bool is_empty() const;

 private:
  std::function<void()> wake_;
  mutable std::mutex mutex_;
  Candidates candidates_;
};

/// Picks out candidates under one config, on every worker's thread.
class Watcher final : public engine::SpendWatcher {
 public:
  Watcher(std::shared_ptr<const config::Alerts> settings, Inbox& inbox)
      : settings_(std::move(settings)), inbox_(inbox) {}

  void on_verdict(const engine::Verdict& verdict) override;
  void on_settled(std::span<const engine::Charge> charges) override;

 private:
  std::shared_ptr<const config::Alerts> settings_;
  Inbox& inbox_;
};

}  // namespace penstock::alerts
