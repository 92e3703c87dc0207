# Alerting rules for Penstock's /metrics. Add this file to Prometheus's rule_files, and fit the
# thresholds to your traffic.
groups:
  - name: penstock
    rules:
      - alert: PenstockStoreFailing
        expr: penstock_store_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot use its {{ $labels.store }} store, so dollar limits refuse calls"

      - alert: PenstockStoreLostData
        expr: increase(penstock_store_rollbacks_total[1h]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The shared store went back in time, and {{ $labels.instance }} put back what it knew"

      - alert: PenstockRequestsFailing
        expr: |
          sum by (route, cause) (rate(penstock_responses_total{cause=~"upstream_timeout|upstream_error|store|not_ready|busy|internal"}[5m]))
            / ignoring (cause) group_left sum by (route) (rate(penstock_responses_total[5m])) > 0.02
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.route }} fail with {{ $labels.cause }}"

      - alert: PenstockShedding
        expr: |
          sum by (route) (rate(penstock_responses_total{cause=~"shed|queue"}[5m]))
            / sum by (route) (rate(penstock_responses_total[5m])) > 0.05
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "The upstream of {{ $labels.route }} has no room for {{ $value | humanizePercentage }} of its requests"

      - alert: PenstockServerOut
        expr: min by (upstream, server) (penstock_upstream_server_healthy) == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.server }} of {{ $labels.upstream }} is failing, and is left out"

      - alert: PenstockTurnsProxyAway
        expr: sum by (kind) (rate(penstock_peer_problems_total{kind=~"token|grpc_call|envoy_domain|forward_auth|proxy_header"}[5m])) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "A proxy's calls fail ({{ $labels.kind }}), so it may be admitting everything; the log has the cause"

      - alert: PenstockLimitRefusesMany
        expr: |
          sum by (limit) (rate(penstock_limit_requests_total{result="refused"}[5m]))
            / sum by (limit) (rate(penstock_limit_requests_total[5m])) > 0.2
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.limit }} refuses {{ $value | humanizePercentage }} of its requests"

      - alert: PenstockBudgetNearlySpent
        expr: sum(increase(penstock_limit_nearly_spent_total{limit="budget"}[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "A tenant has under a tenth of its budget left; the console shows which"

      - alert: PenstockSpendingFast
        expr: sum(increase(penstock_llm_spend_usd_total[1h])) > 100
        labels: {severity: ticket}
        annotations:
          summary: "LLM calls cost ${{ $value | humanize }} in the last hour"

      - alert: PenstockQueueStaysLong
        expr: sum by (limit) (penstock_limit_waiting_requests) > 100
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} requests are waiting for {{ $labels.limit }}"

      - alert: PenstockOutOfKeys
        expr: rate(penstock_key_evictions_total[10m]) + rate(penstock_key_overflows_total[10m]) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is at max_keys"

      - alert: PenstockAlertsUndelivered
        expr: penstock_alerts_undelivered > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The webhook is not taking budget alerts; the log of {{ $labels.instance }} or another node says why"

      - alert: PenstockInternalError
        expr: increase(penstock_internal_errors_total[1h]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} caught a bug in itself; its log has a line to report"

      - alert: PenstockReloadRefused
        expr: penstock_config_last_reload_successful == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} refused its config file, and would not start again with it"
