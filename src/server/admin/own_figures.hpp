#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "server/admin/status.hpp"
#include "server/telemetry/telemetry.hpp"

namespace penstock::admin {

std::string host_name();

/// What this node knows of itself, on its main thread.
class OwnFigures {
 public:
  struct Sources {
    std::string name;  ///< For people.
    telemetry::Telemetry& telemetry;
    std::function<core::Micros()> wall_clock;
    std::function<ProcessStatus()> process_status;
    std::function<const policy::Policy&()> policy;
    /// Each worker's rows, unmerged.
    std::function<telemetry::Refusals(const telemetry::RefusalQuery&)> refusals;
  };

  explicit OwnFigures(Sources sources) : sources_(std::move(sources)), started_(now()) {}

  const std::string& name() const { return sources_.name; }
  core::Micros now() const { return sources_.wall_clock(); }
  core::Micros started() const { return started_; }
  const policy::Policy& policy() const { return sources_.policy(); }
  ProcessStatus process_status() const { return sources_.process_status(); }
  telemetry::Snapshot snapshot() const { return sources_.telemetry.snapshot(); }
  std::map<std::string, std::int64_t> responses_by_cause() const;
  telemetry::Refusals refusals(const telemetry::RefusalQuery& query) const;

  /// Call once a second.
  void sample();
  const telemetry::History& history() const { return history_; }
  core::Micros sampled_at() const { return sampled_at_; }

 private:
  Sources sources_;
  core::Micros started_;
  core::Micros sampled_at_{};
  telemetry::History history_;
};

}  // namespace penstock::admin
