#pragma once

#include "server/admin/status.hpp"
#include "server/telemetry/response_counts.hpp"

namespace penstock::admin {

/// `GET /metrics`, in Prometheus's text format.
Response metrics_response(const ProcessStatus& process_status, const telemetry::Snapshot& snapshot,
                          const telemetry::ResponseTotals& responses, const policy::Policy& policy);

}  // namespace penstock::admin
