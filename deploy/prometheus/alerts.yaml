# Critical means that results have stopped, or are missing records for good.
# After a change, run: promtool test rules alerts.test.yaml
groups:
  - name: levada
    rules:
      # A job whose nodes are all gone has no series left, so this remembers each job for a day.
      - alert: LevadaJobDown
        expr: group by (app) (last_over_time(levada_ready[1d])) unless on (app) (levada_ready == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No node of {{ $labels.app }} is ready. Read the nodes' logs, and check Kafka.

      - alert: LevadaNodeDown
        expr: up{job="levada"} == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The node {{ $labels.instance }} cannot be scraped. It is down, or the token is wrong.

      - alert: LevadaNodeNotReady
        expr: levada_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The node {{ $labels.instance }} of {{ $labels.app }} is not ready. Its /readyz says why.

      # Lag stands still while Kafka cannot be reached, so an alert on lag alone would miss an outage.
      - alert: LevadaTaskStalled
        expr: max by (app, stage) (levada_task_stalled_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A task of {{ $labels.app }} in the stage {{ $labels.stage }} makes no progress. Run levada status.

      - alert: LevadaTasksFailing
        expr: sum by (app, stage) (increase(levada_task_restarts_total[10m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Tasks of {{ $labels.app }} in the stage {{ $labels.stage }} keep failing. The web page has the cause.

      # A job that works off a backlog has a large lag too, but one that shrinks. Set the threshold to suit your input.
      - alert: LevadaFallingBehind
        expr: |
          sum by (app) (levada_task_lag_offsets) > 100000
          and sum by (app) (levada_task_lag_offsets) >= sum by (app) (levada_task_lag_offsets offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The job {{ $labels.app }} is far behind its input, and is not catching up.

      - alert: LevadaRestoreBehind
        expr: max by (app, stage) (levada_task_restore_lag_offsets) > 100000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A standby or a restoring task of {{ $labels.app }} in the stage {{ $labels.stage }} stays far behind its changelog.

      - alert: LevadaRecordsSkipped
        expr: sum by (app, stage) (increase(levada_records_skipped_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Records of {{ $labels.app }} failed in the stage {{ $labels.stage }} and were skipped. The logs have the cause.

      - alert: LevadaDeadLetters
        expr: sum by (app, stage) (increase(levada_records_dead_lettered_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records of {{ $labels.app }} failed in the stage {{ $labels.stage }}. Fix the cause, then run levada redrive.

      - alert: LevadaRecordsLate
        expr: sum by (app, stage) (increase(levada_records_late_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records of {{ $labels.app }} reached the stage {{ $labels.stage }} too late to count.
