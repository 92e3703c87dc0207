#pragma once

#include <string>
#include <vector>

#include "server/admin/json.hpp"
#include "server/admin/own_figures.hpp"

// The figures that each node publishes, and their sum. For this folder's sources only.
namespace penstock::admin {

json::object json_counts(const telemetry::Counts& counts);
/// `counts` with how many were admitted and refused in each recent second.
json::object with_each_second(json::object counts, const telemetry::Series& series);
json::array json_upstreams(const ProcessStatus& process_status);
json::object node_report(const OwnFigures& own);

class FleetView {
 public:
  explicit FleetView(const OwnFigures& own);

  /// Adds another node's report. One that cannot be read is left out, and a silent node's figures are too.
  void add(std::string_view report, core::Micros heard_at, bool is_silent);
  /// The body of `GET /v1/fleet`.
  json::object sum() const;

 private:
  void add_node(const json::object& report, core::Micros heard_at, bool is_silent);
  /// How many seconds the report's series end before this node's.
  std::int64_t lag_of(const json::object& report) const;
  json::array sum_limits() const;
  json::array sum_upstreams() const;

  const OwnFigures& own_;
  json::array nodes_;
  std::vector<json::object> reports_;
  telemetry::Refusals refusals_;
};

}  // namespace penstock::admin
