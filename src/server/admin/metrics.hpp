#pragma once

#include "server/admin/status.hpp"
#include "server/alerts/counts.hpp"
#include "server/telemetry/response_counts.hpp"

namespace penstock::admin {

/// `GET /metrics`, in Prometheus's text format.
Response metrics_response(const ProcessStatus& process_status, const telemetry::Snapshot& snapshot,
                          const telemetry::ResponseTotals& responses, const alerts::Counts& alert_counts,
                          const policy::Policy& policy);

}  // namespace penstock::admin
