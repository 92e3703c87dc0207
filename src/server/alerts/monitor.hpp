#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/alerts/event.hpp"
#include "server/alerts/outbox.hpp"
#include "server/alerts/watcher.hpp"

namespace penstock::alerts {

/// A node's alerts. Off the workers' threads, it asks the store what each candidate has spent, and makes an
/// event for each threshold that has none yet. It compares the amount spent with each threshold, and does not
/// watch for the moment of crossing. So an alert that a crash or an outage interrupts is made at the key's
/// next request, or when `review` names it.
class Monitor {
 public:
  struct Granted {
    Cost total;
    Cost latest;  ///< Of the grants that added to it.
  };

  struct Parts {
    net::Loop& loop;
    engine::Engine& engine;
    ledger::RecordMirror& records;
    /// Hides whatever looks like a credential in a key.
    std::function<std::string(std::string_view key)> mask;
    std::function<Granted(engine::AllowanceId balance, const std::string& key)> granted_to;
  };

  explicit Monitor(Parts parts);

  /// `settings` may be null. The earlier `watcher` lasts until the call after this one.
  void use(std::shared_ptr<const config::Alerts> settings);
  /// For the workers' engines. Null while no limit has alerts.
  engine::SpendWatcher* watcher() { return watcher_.get(); }
  /// Makes any event that is due for the key of `charge`, which has used `at_most`.
  void review(engine::Charge charge, Cost at_most);
  /// The key of `charge` has been reset: lets each of its thresholds alert again in this window, on every
  /// node.
  void note_reset(const engine::Charge& charge);
  /// Whether a stop should wait a moment.
  bool is_busy() const;
  Counts counts() const { return outbox_.counts(); }

 private:
  struct Lookup final : engine::PermitListener {
    void on_decided() override { std::exchange(finish, {})(); }

    engine::Permit permit;
    std::function<void()> finish;
  };

  void run_round();
  void update_size(const std::string& key, Candidate& candidate) const;
  void look_up(const std::string& key, const Candidate& candidate);
  /// Returns whether to look again later.
  bool judge(const std::string& key, const Candidate& candidate, const engine::Outcome& outcome);
  Standing standing_of(const std::string& key, const Candidate& candidate, Cost spent) const;
  std::string last_reset_of(const Standing& standing) const;
  /// The thresholds that are reached and have no event.
  std::vector<int> unreported(const Standing& standing) const;

  Parts parts_;
  Outbox outbox_;
  std::shared_ptr<const config::Alerts> settings_;
  Inbox inbox_;
  std::unique_ptr<Watcher> watcher_;
  std::unique_ptr<Watcher> earlier_watcher_;
  Candidates due_;
  Candidates later_;
  std::list<Lookup> lookups_;
  net::Timer next_round_;
  net::Timer second_look_;
};

}  // namespace penstock::alerts
