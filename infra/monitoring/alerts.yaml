# Prometheus rules. Budgets alert by webhook instead: see docs/alerts.md.
groups:
  - name: tollgate
    rules:
      - alert: TollgateLogDown
        expr: tollgate_log_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} gets no answer from some partition's decider"
          description: Calls of that partition's tenants follow onLogDown. Check Kafka and the deciders.
      - alert: TollgatePartitionHalted
        expr: tollgate_halted_partitions > 0
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.role }} has halted {{ $value }} partitions"
          description: It skips nothing by itself. The log of the process names the record.
      - alert: TollgateTopicDrift
        expr: max by (topic) (tollgate_topic_problems) > 0
        labels: { severity: critical }
        annotations:
          summary: "The topic {{ $labels.topic }} differs from what the log needs"
          description: Kafka may delete history, and no process can start. tollgate doctor gives the fix.
      - alert: TollgateTopicsUnchecked
        expr: tollgate_topic_check_up == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot read its topics' settings"
          description: Drift would go unseen, and no process can start. Check the DescribeConfigs permission.
      - alert: TollgateRequestsFailing
        expr: sum(rate(tollgate_requests_total{outcome="failed"}[5m])) / sum(rate(tollgate_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail, after failover"
          description: tollgate_failures_total has the error codes.
      - alert: TollgateLedgerDown
        expr: tollgate_ledger_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the ledger"
          description: Calls flow and caps hold. Reports and caches wait for PostgreSQL.
      - alert: TollgateLedgerBehind
        expr: sum(max by (partition) (tollgate_projector_lag_records)) > 50000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The ledger is {{ $value }} records behind the log"
          description: Check that a projector is running, or add one.
      - alert: TollgateDeciderBehind
        expr: tollgate_decider_lag_records > 5000
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Partition {{ $labels.partition }} has {{ $value }} undecided commands"
          description: Its tenants' calls wait. Add deciders.
      - alert: TollgateBreakerOpen
        expr: min by (provider) (tollgate_breaker_state{state="closed"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The breaker of {{ $labels.provider }} is not closed"
          description: Its calls go to the next target, where there is one.
      - alert: TollgateModelBreakerOpen
        expr: min by (provider, provider_model) (tollgate_model_breaker_state{state="closed"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The breaker of {{ $labels.provider_model }} at {{ $labels.provider }} is not closed"
          description: Its calls go to the next target, where there is one.
      - alert: TollgateChargesEstimated
        expr: sum by (provider) (rate(tollgate_estimated_cost_usd_total[30m])) / sum by (provider) (rate(tollgate_cost_usd_total[30m])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the cost at {{ $labels.provider }} is estimated"
          description: Its answers lack usage, or its streams break or are abandoned.
      - alert: TollgateSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(tollgate_overhead_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The gateway adds {{ $value | humanizeDuration }} at the 99th percentile"
          description: Check the CPU of the ingresses, and the latency of the log.
      - alert: TollgateJobStuck
        expr: max(tollgate_oldest_job_age_seconds) > 2 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A batch or a background response has been open for {{ $value | humanizeDuration }}"
          description: It keeps its money held, and holds completeThrough back. Look for "a job failed" in the log.
