#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "io/resp/connection.hpp"
#include "limits/sharing/fallback.hpp"
#include "store/journal/spool.hpp"
#include "store/redis/level_memory.hpp"
#include "store/redis/settings.hpp"

namespace penstock::redis {

/// How recently a node must have been heard from to be counted.
inline constexpr std::chrono::seconds node_counted_for{3};

/// How long after `penstock store accept` a loss of data is taken to be on purpose.
inline constexpr std::chrono::minutes acceptance_lasts{10};

inline core::Micros steady_time() {
  return std::chrono::duration_cast<core::Micros>(resp::Clock::now().time_since_epoch());
}

enum class SpoolKind { calls, costs };

/// One process as a member of the fleet: what its loops share. Safe across threads.
class Node {
 public:
  /// Without a `data_dir`, what the store does not take waits only in memory.
  explicit Node(Settings settings, std::size_t max_local_keys = engine::default_max_keys,
                const std::filesystem::path& data_dir = {});

  const Settings& settings() const { return settings_; }
  /// It has a dash, unlike the id of a node of format 1.
  const std::string& id() const { return id_; }
  sharing::LocalShare& local() { return local_; }
  LevelMemory& levels() { return levels_; }

  /// `writer` is a name that no other spool has.
  store::Spool new_spool(SpoolKind kind, const std::string& writer) const;
  std::vector<store::Spool> take_abandoned_spools(SpoolKind kind) const;

  /// The first failure of an outage is logged.
  void failed(const std::string& cause);
  /// A heartbeat found `nodes` nodes. It ends an outage, unless something failed just before.
  void on_heartbeat(std::int64_t nodes);
  /// Empty unless the node is degraded.
  std::string problem() const;

  /// Whether the store has been checked for a rollback since it last failed.
  bool is_verified_since_failure() const;

  /// Logs a setting of the store that can lose data, unless it is known.
  void warn(const std::string& warning);
  /// Forgets the warnings that were last given before this steady time.
  void forget_old_warnings(core::Micros before);
  std::vector<std::string> warnings() const;

  /// The store says that an operator accepts a loss of data until this wall time.
  void accept_loss_until(core::Micros wall);
  /// Call it on finding that the store has lost data. It logs and counts that, once for all who find the same
  /// loss, and returns false if the loss was accepted.
  bool must_undo_loss();
  std::uint64_t rollbacks() const { return rollbacks_; }

  void keep_calls_for(core::Micros span) { keep_calls_ = span; }
  /// `core::never` unless it has been set, so that a program that only reads deletes nothing.
  core::Micros keep_calls() const { return keep_calls_; }

  void note_lost_usage() { has_lost_usage_ = true; }
  /// Whether some usage is neither in the store nor on disk, and never will be.
  bool has_lost_usage() const { return has_lost_usage_; }

  /// Whether a heartbeat is due; if so, the caller is to send it.
  bool take_heartbeat_duty();
  /// Returns whether it is the first.
  bool loop_joined() { return ++loops_ == 1; }
  /// Returns whether it was the last.
  bool loop_left() { return --loops_ == 0; }

 private:
  std::string spool_prefix(SpoolKind kind) const;

  const Settings settings_;
  const std::string id_;
  sharing::LocalShare local_;
  LevelMemory levels_;
  const std::filesystem::path spools_;
  std::atomic<int> loops_;
  std::atomic<bool> has_lost_usage_;
  std::atomic<core::Micros> keep_calls_{core::never};

  mutable std::mutex mutex_;
  std::string problem_;
  std::map<std::string, core::Micros> warnings_;
  resp::Clock::time_point failed_at_;
  resp::Clock::time_point next_heartbeat_;

  std::atomic<std::uint64_t> rollbacks_;
  resp::Clock::time_point same_loss_until_;
  bool loss_is_accepted_ = false;
  core::Micros accepted_until_{};
  bool acceptance_is_used_ = false;
};

/// A number that no other node or loop has, and not zero.
std::uint64_t unique_number();

}  // namespace penstock::redis
